//! Long kernels with too few blocks to use the GPU's multiprocessors.

use std::collections::BTreeMap;

use super::Delay;
use super::gaps::Timeline;
use crate::kernel::TrueDurations;
use crate::names::KernelName;
use crate::trace::{Launch, Trace};

/// A shorter kernel is mostly the cost of starting it, which more blocks do not lower.
const MIN_DURATION_NS: u64 = 20_000;
/// A probed launch with no unprobed one like it is taken to be slowed this much at worst.
const WORST_PROBE_SLOWDOWN: u64 = 10;

const ADVICE: &str = "A block runs on one multiprocessor, so the others idle. Split the work into \
    more blocks, batch several inputs in one launch, or run launches side by side in streams.";

pub fn is_small(trace: &Trace, launch: &Launch) -> bool {
    let device = launch.device.and_then(|device| trace.devices.get(&device));
    device.is_some_and(|it| {
        trace.setup(launch).shape.blocks() < it.multiprocessors.div_ceil(2).into()
    })
}

pub(super) fn find<'a>(timeline: &Timeline<'a>) -> Vec<Delay<'a>> {
    if timeline.lone_launches.is_empty() {
        return Vec::new();
    }
    let trace = timeline.trace;
    let durations = TrueDurations::new(trace);
    // By kernel: the total saving, and the launch with the largest.
    let mut kernels = BTreeMap::new();
    for &launch in &timeline.lone_launches {
        let device = launch.device.and_then(|device| trace.devices.get(&device));
        let (Some(device), Some(time)) = (device, launch.time) else { continue };
        let (name, blocks) = (trace.kernel_name(launch), trace.setup(launch).shape.blocks());
        let available = u64::from(device.multiprocessors);
        let duration_ns = durations.of(launch).unwrap_or(time.duration_ns() / WORST_PROBE_SLOWDOWN);
        // NCCL's kernels wait for the network, on few multiprocessors by design.
        if duration_ns < MIN_DURATION_NS || name.short.starts_with("nccl") {
            continue;
        }
        let saving_ns = duration_ns / available * (available - blocks);
        let (total_ns, worst, _) =
            kernels.entry(&name.demangled).or_insert((0u64, (0, 0, 0), name));
        *total_ns = total_ns.saturating_add(saving_ns);
        *worst = (saving_ns, blocks, available).max(*worst);
    }
    let counts = if kernels.is_empty() { BTreeMap::new() } else { timed_and_all(trace) };
    let delay = |(saving_ns, (_, blocks, available), name): (u64, _, &'a KernelName)| {
        let (timed, all) = counts.get(name.demangled.as_str()).copied().unwrap_or((1, 1));
        Delay {
            kernel: Some(name),
            title: "Small grid".into(),
            evidence: format!("blocks for {blocks} of {available} multiprocessors"),
            advice: ADVICE.into(),
            saving_ns: (saving_ns as f64 * (all as f64 / timed.max(1) as f64)) as u64,
            ..Delay::default()
        }
    };
    kernels.into_values().map(delay).collect()
}

/// By kernel: its timed launches, and those with a storm's estimates too, which they stand for.
fn timed_and_all(trace: &Trace) -> BTreeMap<&str, (u64, u64)> {
    let mut counts = BTreeMap::<_, (u64, u64)>::new();
    for launch in trace.launches.iter().take_while(|_| !trace.untimed.is_empty()) {
        let (timed, all) = counts.entry(trace.kernel_name(launch).demangled.as_str()).or_default();
        *timed += u64::from(launch.time.is_some());
        *all += u64::from(launch.time.is_some() || trace.setup(launch).estimated_ns.is_some());
    }
    counts
}
