//! What the rules about the inside of kernels share. They read the probes' counts, and their
//! savings are shares of a kernel's time.

pub mod access;

use itertools::Itertools;

use super::pricing::Standing;
use super::rule::{Answer, Rule};
use super::{Evidence, Finding, Subject};
use crate::cost::Scale;
use crate::graph::Graph;
use crate::kernel::{Kernel, Metrics};
use crate::source::Location;
use crate::trace::Setup;

/// Problems that waste less of their kernel than this are not worth a reader's time.
const MIN_SHARE: f64 = 0.01;
/// One that wastes less than this of its process's kernel time is minor.
const MIN_SHARE_OF_KERNELS: f64 = 0.002;

/// What a rule reports about one line of a kernel.
pub struct Problem {
    pub location: Option<Location>,
    pub title: String,
    pub evidence: String,
    pub advice: &'static str,
    pub wasted_cycles: f64,
}

/// Answers for the rule `R` by running `find` on each kernel that was probed.
pub fn check_each<R: Rule>(
    all: &Evidence,
    find: impl Fn(&Kernel, &Metrics) -> Vec<Problem>,
) -> Answer {
    if all.kernels.is_empty() {
        return Answer::NotApplicable;
    }
    let mut findings = Vec::new();
    let times = all.kernels.iter().filter_map(|it| Some((it.process, it.timing?.total_ns)));
    let kernels_ns = times.into_grouping_map().reduce(|a, _, b| a.saturating_add(b));
    for kernel in all.kernels {
        let Some(metrics) = &kernel.metrics else { continue };
        let scale = Scale::new(kernel, metrics);
        for problem in find(kernel, metrics) {
            let Problem { location, title, evidence, advice, wasted_cycles } = problem;
            if scale.share(wasted_cycles) >= MIN_SHARE {
                let (name, short_name) = (kernel.name.clone(), kernel.short_name.clone());
                let subject = Subject::Kernel { name, short_name };
                let saving_ns = scale.time_ns(wasted_cycles);
                let is_small =
                    |ns| (ns as f64) < MIN_SHARE_OF_KERNELS * kernels_ns[&kernel.process] as f64;
                let finding = Finding {
                    location,
                    saving_ns,
                    gpu_saving_ns: saving_ns,
                    minor: saving_ns.is_some_and(is_small),
                    estimated: metrics.estimated,
                    wasted_cycles,
                    standing: Standing::Independent,
                    ..Finding::new::<R>(kernel.process, subject, title, evidence, advice)
                };
                findings.push(replayed(
                    finding,
                    all.graph(kernel.process),
                    kernel,
                    scale.share(wasted_cycles),
                ));
            }
        }
    }
    Answer::new(findings, why_uncounted(all.kernels, R::METRICS))
}

/// The fix takes this share off each of the kernel's launches.
fn replayed(finding: Finding, graph: Option<&Graph>, kernel: &Kernel, share: f64) -> Finding {
    let Some(graph) = graph.filter(|_| finding.saving_ns.is_some()) else { return finding };
    let is_own = |setup: &Setup| graph.trace.name_of(setup.name).demangled == kernel.name;
    finding.priced(graph, graph.scale_kernels(|setup| is_own(setup).then_some(1.0 - share)))
}

fn why_uncounted(kernels: &[Kernel], needed: &[&str]) -> Option<&'static str> {
    let mut counted = kernels.iter().filter_map(|kernel| kernel.metrics.as_ref()).peekable();
    if counted.peek().is_none() {
        return Some("no kernel was probed");
    }
    let has_all = counted.any(|it| needed.iter().all(|metric| it.totals.get(metric).is_some()));
    (!has_all).then_some("the chosen probes do not count that")
}
