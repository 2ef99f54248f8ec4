//! What the rules about the inside of kernels share. They read the probes' counts, and their
//! savings are shares of a kernel's time.

pub mod access;

use super::rule::{Answer, Rule};
use super::{Evidence, Finding, Subject};
use crate::cost::Scale;
use crate::kernel::{Kernel, Metrics};
use crate::source::Location;

/// Problems that waste less of their kernel than this are not worth a reader's time.
const MIN_SHARE: f64 = 0.01;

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
    evidence: &Evidence,
    find: impl Fn(&Kernel, &Metrics) -> Vec<Problem>,
) -> Answer {
    if evidence.kernels.is_empty() {
        return Answer::NotApplicable;
    }
    let mut findings = Vec::new();
    for kernel in evidence.kernels {
        let Some(metrics) = &kernel.metrics else { continue };
        let scale = Scale::new(kernel, metrics);
        for problem in find(kernel, metrics) {
            let Problem { location, title, evidence, advice, wasted_cycles } = problem;
            if scale.share(wasted_cycles) >= MIN_SHARE {
                let (name, short_name) = (kernel.name.clone(), kernel.short_name.clone());
                let subject = Subject::Kernel { name, short_name };
                findings.push(Finding {
                    location,
                    saving_ns: scale.time_ns(wasted_cycles),
                    estimated: metrics.estimated,
                    wasted_cycles,
                    ..Finding::new::<R>(kernel.process, subject, title, evidence, advice)
                });
            }
        }
    }
    Answer::new(findings, why_uncounted(evidence.kernels, R::METRICS))
}

fn why_uncounted(kernels: &[Kernel], needed: &[&str]) -> Option<&'static str> {
    let mut counted = kernels.iter().filter_map(|kernel| kernel.metrics.as_ref()).peekable();
    if counted.peek().is_none() {
        return Some("no kernel was probed");
    }
    let has_all = counted.any(|it| needed.iter().all(|metric| it.totals.get(metric).is_some()));
    (!has_all).then_some("the chosen probes do not count that")
}
