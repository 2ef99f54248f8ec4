//! What to change, where, and what it would save. Each kind of finding is one file.

mod access;
mod bank_conflict;
pub mod checks;
mod copies;
mod divergence;
mod slow_rank;
mod timeline;
mod uncoalesced;

use serde::Serialize;
use warplens_record::Manifest;

use crate::cost::Scale;
use crate::kernel::{Kernel, Metrics};
use crate::motion::Sources;
use crate::source::Location;
use crate::trace::Trace;

type Rule = fn(&Kernel, &Metrics) -> Vec<Problem>;

const RULES: &[(&str, Rule)] = &[
    ("uncoalesced", uncoalesced::find),
    ("bank_conflict", bank_conflict::find),
    ("divergence", divergence::find),
];

/// Problems that waste less of their kernel than this are not worth a reader's time.
const MIN_SHARE: f64 = 0.01;

/// What a rule reports about one kernel.
struct Problem {
    location: Option<Location>,
    title: String,
    evidence: String,
    advice: &'static str,
    wasted_cycles: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub process: u32,
    pub kernel: Option<String>,
    #[serde(skip)]
    pub short_kernel: String,
    /// The variable, task or rank that it is about.
    pub variable: Option<String>,
    pub location: Option<Location>,
    pub other_locations: Vec<Location>,
    /// Of a call that has no location, such as `app+0x11d3`.
    pub address: Option<String>,
    /// Such as "Uncoalesced load".
    pub title: String,
    /// Such as "32 sectors per request, 4 would do".
    pub evidence: String,
    pub advice: String,
    /// Always an estimate; absent if the kernel was not timed.
    pub saving_ns: Option<u64>,
    /// Whether the counts behind `evidence` were extrapolated.
    pub estimated: bool,
    #[serde(skip)]
    wasted_cycles: f64,
}

/// Largest saving first; those without times follow, ranked by their counts.
pub(crate) fn find(
    kernels: &[Kernel],
    traces: &[Trace],
    sources: &Sources,
    manifest: Option<&Manifest>,
) -> Vec<Finding> {
    let (wall_ns, exit) = (manifest.and_then(|it| it.wall_ns), manifest.and_then(|it| it.exit));
    let mut findings: Vec<_> =
        traces.iter().flat_map(|trace| copies::find(trace, sources, exit)).collect();
    findings.extend(timeline::find(traces, wall_ns));
    findings.extend(slow_rank::find(traces));
    for kernel in kernels {
        let Some(metrics) = &kernel.metrics else { continue };
        let scale = Scale::new(kernel, metrics);
        for (kind, rule) in RULES {
            let mut problems = rule(kernel, metrics);
            problems.retain(|problem| scale.share(problem.wasted_cycles) >= MIN_SHARE);
            findings.extend(problems.into_iter().map(|problem| Finding {
                kind,
                process: kernel.process,
                kernel: Some(kernel.name.clone()),
                short_kernel: kernel.short_name.clone(),
                variable: None,
                location: problem.location,
                other_locations: Vec::new(),
                address: None,
                title: problem.title,
                evidence: problem.evidence,
                advice: problem.advice.into(),
                saving_ns: scale.time_ns(problem.wasted_cycles),
                estimated: metrics.estimated,
                wasted_cycles: problem.wasted_cycles,
            }));
        }
    }
    findings.sort_by(|a, b| {
        b.saving_ns.cmp(&a.saving_ns).then(b.wasted_cycles.total_cmp(&a.wasted_cycles))
    });
    findings
}

/// To one decimal, without a trailing ".0".
fn ratio(numerator: f64, denominator: f64) -> f64 {
    (numerator / denominator * 10.0).round() / 10.0
}
