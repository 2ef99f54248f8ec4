//! Findings about when things ran, not about what is inside kernels.

mod gaps;
mod gpu_idle;
mod launch_bound;
mod small_grid;
mod starved_task;

use self::gaps::Timeline;
pub use self::gaps::has_all_work;
use super::Finding;
use crate::names::KernelName;
use crate::trace::{Trace, covered};

type Rule = for<'a> fn(&Timeline<'a>) -> Vec<Delay<'a>>;

const RULES: &[(&str, Rule)] = &[
    ("gpu_idle", gpu_idle::find),
    ("launch_bound", launch_bound::find),
    ("small_grid", small_grid::find),
    ("starved_task", starved_task::find),
];

/// Less than either of these is not worth a change to the program.
pub const MIN_SAVING_NS: u64 = 10_000_000;
pub const MIN_SHARE_OF_RUN: f64 = 0.05;

const MAX_NAME_CHARS: usize = 20;

/// What a rule reports about one process.
#[derive(Default)]
struct Delay<'a> {
    kernel: Option<&'a KernelName>,
    task: Option<String>,
    title: String,
    evidence: String,
    advice: String,
    saving_ns: u64,
    /// Its evidence starts with a figure that rests on a storm's estimates.
    estimated: bool,
}

pub(super) fn find(traces: &[Trace], wall_ns: Option<u64>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for timeline in gaps::timelines(traces) {
        let trace = timeline.trace;
        let overhead_ns = covered(trace.overhead.clone());
        let whole_ns = wall_ns.filter(|_| trace.annotations.captured.is_none());
        let run_ns =
            whole_ns.unwrap_or_else(|| covered(trace.recorded())).saturating_sub(overhead_ns);
        let least_ns = MIN_SAVING_NS.max((run_ns as f64 * MIN_SHARE_OF_RUN) as u64);
        for (kind, rule) in RULES {
            let delays = rule(&timeline).into_iter().filter(|delay| delay.saving_ns >= least_ns);
            findings.extend(delays.map(|delay| Finding {
                kind,
                process: trace.number,
                kernel: delay.kernel.map(|name| name.demangled.clone()),
                short_kernel: delay.kernel.map(|name| name.short.clone()).unwrap_or_default(),
                variable: delay.task,
                location: None,
                other_locations: Vec::new(),
                address: None,
                title: delay.title,
                evidence: delay.evidence,
                advice: delay.advice,
                saving_ns: Some(delay.saving_ns),
                estimated: delay.estimated,
                wasted_cycles: 0.0,
            }));
        }
    }
    findings
}

/// One of the program's names, short enough for a heading.
pub fn quoted(name: &str) -> String {
    match name.char_indices().nth(MAX_NAME_CHARS) {
        Some((end, _)) => format!("`{}…`", &name[..end]),
        None => format!("`{name}`"),
    }
}

pub fn percent(part_ns: u64, whole_ns: u64) -> String {
    format!("{:.0}%", 100.0 * part_ns as f64 / whole_ns.max(1) as f64)
}

fn total(times_ns: impl IntoIterator<Item = u64>) -> u64 {
    times_ns.into_iter().fold(0, u64::saturating_add)
}
