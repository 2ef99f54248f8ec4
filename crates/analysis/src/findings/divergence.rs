//! Warps whose lanes keep parting ways, so that many of them idle.

use super::{Problem, ratio};
use crate::cost;
use crate::kernel::{Kernel, Metrics};

const MIN_IDLE_LANES: f64 = 0.2;
/// A boundary check or an early exit splits a warp once.
const MIN_SPLITS_PER_WARP: f64 = 2.0;

pub(super) fn find(kernel: &Kernel, metrics: &Metrics) -> Vec<Problem> {
    worst_branch(kernel, metrics).into_iter().collect()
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
