//! Kernels so short that the GPU finishes each before the host has launched the next.

use rustc_hash::FxHashMap;

use super::gaps::{Gap, Timeline};
use super::{Delay, total};

const MIN_LAUNCHES: usize = 500;
/// Of the time from the GPU's first work to its last, long pauses aside.
const MIN_IDLE_SHARE: f64 = 0.3;

pub(super) fn find<'a>(timeline: &Timeline<'a>) -> Vec<Delay<'a>> {
    let trace = timeline.trace;
    let brief = || timeline.gaps.iter().filter(|gap| gap.is_brief());
    // With its launch and that launch's duration, if the wait is at least half of that.
    let starved = |gap: &Gap<'a>| {
        let (launch, is_graph) = (gap.launch?, trace.names.text(gap.call.name) == "cuGraphLaunch");
        let duration_ns = launch.time?.duration_ns();
        (!is_graph && gap.idle_ns >= duration_ns / 2).then_some((gap.idle_ns, launch, duration_ns))
    };
    let launches: Vec<_> = brief().filter_map(starved).collect();
    let idle_ns = total(launches.iter().map(|&(idle_ns, ..)| idle_ns));
    let whole_ns = total(brief().map(|gap| gap.idle_ns).chain([timeline.busy_ns]));
    if launches.len() < MIN_LAUNCHES || (idle_ns as f64) < MIN_IDLE_SHARE * whole_ns as f64 {
        return Vec::new();
    }
    let mut by_kernel = FxHashMap::default();
    for &(_, launch, _) in &launches {
        by_kernel.entry(trace.setup(launch).name).or_insert((0, launch)).0 += 1;
    }
    let most_frequent = by_kernel.into_values().max_by_key(|&(count, launch)| (count, launch.call));
    let mean_us = |total_ns| total_ns as f64 / launches.len() as f64 / 1e3;
    vec![Delay {
        kernel: most_frequent.map(|(_, launch)| trace.kernel_name(launch)),
        title: "Launch-bound".into(),
        evidence: format!(
            "{} launches of {:.1} µs, {:.1} µs apart",
            launches.len(),
            mean_us(total(launches.iter().map(|&(.., duration_ns)| duration_ns))),
            mean_us(idle_ns)
        ),
        advice: "The host cannot launch as fast as the GPU finishes. Give each launch more work, \
                 fuse kernels, or replay them as a CUDA graph, and do not synchronise after each."
            .into(),
        saving_ns: idle_ns,
        ..Delay::default()
    }]
}
