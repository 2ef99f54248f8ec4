//! Warps whose lanes keep parting ways, so that many of them idle.

use crate::cost;
use crate::findings::Evidence;
use crate::findings::kernels::{self, Problem};
use crate::findings::rule::{Answer, Rule};
use crate::findings::text::ratio;
use crate::kernel::{Kernel, Metrics};

const MIN_IDLE_LANES: f64 = 0.2;
/// A boundary check or an early exit splits a warp once.
const MIN_SPLITS_PER_WARP: f64 = 2.0;

pub struct Divergence;

impl Rule for Divergence {
    const KIND: &str = "divergence";
    const TOPIC: &str = "divergence";
    const METRICS: &[&str] = &["divergent_branches", "thread_instructions"];

    fn check(evidence: &Evidence) -> Answer {
        kernels::check_each::<Self>(evidence, |kernel, metrics| {
            Vec::from_iter(worst_branch(kernel, metrics))
        })
    }
}

fn worst_branch(kernel: &Kernel, metrics: &Metrics) -> Option<Problem> {
    let idle = cost::idle_lanes(kernel, &metrics.totals).filter(|&idle| idle >= MIN_IDLE_LANES)?;
    let lines = metrics.lines.iter();
    let (splits, location) = lines
        .filter_map(|(location, tally)| Some((tally.get("divergent_branches")?, location)))
        .max()?;
    (splits as f64 >= MIN_SPLITS_PER_WARP * kernel.warps).then(|| Problem {
        location: location.clone(),
        title: "Divergent branch".into(),
        evidence: format!(
            "{:.0}% of lanes idle, {} splits per warp",
            idle * 100.0,
            ratio(splits as f64, kernel.warps)
        ),
        advice: "A warp runs until its slowest lane is done. Give its lanes equal work: sort or bin \
                 the items by cost, or let a whole warp share each long item.",
        wasted_cycles: cost::idle_lane_cycles(kernel, &metrics.totals),
    })
}
