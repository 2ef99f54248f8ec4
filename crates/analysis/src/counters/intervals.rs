//! Gives each sample of a whole device's counters to the kernel that ran in it.
//!
//! A sample counts only if all the work that overlaps it is unprobed launches of one kernel. An idle
//! device counts nothing, so a sample may reach beyond them.

use std::collections::BTreeMap;

use warplens_record::{DeviceCounters, Lookups};

use crate::kernel::WARP_SIZE;
use crate::trace::{Span, Trace};

/// With less of a kernel's sampled time to itself, the samples show only a part of what it does.
const MIN_SHARE_ALONE: f64 = 0.5;

/// One kernel's sums.
#[derive(Clone, Copy, Default)]
pub struct Measured {
    /// How long it ran in the samples that are its own, and in any.
    pub alone_ns: u64,
    sampled_ns: u64,
    occupancy: Ratio,
    l1: Ratio,
    l2: Ratio,
}

#[derive(Clone, Copy, Default)]
struct Ratio(f64, f64);

#[derive(Clone, Copy, PartialEq)]
enum Owner<'a> {
    Nobody,
    /// With how long it ran in the sample.
    Kernel(&'a str, u64),
    Several,
}

impl Ratio {
    fn add(&mut self, part: f32, whole: f32) {
        *self = Self(self.0 + f64::from(part), self.1 + f64::from(whole));
    }

    fn value(self) -> Option<f64> {
        Some((self.0 / self.1).clamp(0.0, 1.0)).filter(|share| self.1 > 0.0 && share.is_finite())
    }
}

impl Measured {
    pub fn occupancy(&self) -> Option<f64> {
        self.occupancy.value()
    }

    pub fn l1_hit_rate(&self) -> Option<f64> {
        self.l1.value()
    }

    pub fn l2_hit_rate(&self) -> Option<f64> {
        self.l2.value()
    }

    fn add(&mut self, trace: &Trace, counters: &DeviceCounters) {
        if let Some(device) = trace.devices.get(&counters.device) {
            let max_warps = u64::from(device.threads_per_multiprocessor) / WARP_SIZE;
            self.occupancy.add(counters.warp_cycles, counters.active_cycles * max_warps as f32);
        }
        self.l1.add(counters.l1.hits, counters.l1.sectors);
        counters.l2.inspect(|&Lookups { sectors, hits }| self.l2.add(hits, sectors));
    }
}

/// By the kernel's mangled name.
pub fn by_kernel(trace: &Trace) -> BTreeMap<&str, Measured> {
    let samples = &trace.counters.intervals[..];
    let mut kernels = BTreeMap::<&str, Measured>::new();
    if samples.is_empty() {
        return kernels;
    }
    let launches = trace.launches.iter().map(|launch| {
        let kernel = Some(&*trace.kernel_name(launch).mangled);
        (launch.device(), launch.time(), kernel.filter(|_| !trace.setup(launch).probed))
    });
    let transfers = trace.transfers.iter().map(|it| (it.device(), it.time(), None));
    let mut owners = vec![Owner::Nobody; samples.len()];
    for (device, time, kernel) in launches.chain(transfers) {
        for (index, overlap_ns) in time.into_iter().flat_map(|it| overlaps(samples, device, it)) {
            owners[index] = match (owners[index], kernel) {
                (Owner::Nobody, Some(kernel)) => Owner::Kernel(kernel, overlap_ns),
                (Owner::Kernel(owner, ns), Some(kernel)) if owner == kernel => {
                    Owner::Kernel(owner, ns.saturating_add(overlap_ns))
                }
                _ => Owner::Several,
            };
            if let Some(measured) = kernel.map(|kernel| kernels.entry(kernel).or_default()) {
                measured.sampled_ns = measured.sampled_ns.saturating_add(overlap_ns);
            }
        }
    }
    for (owner, (_, counters)) in owners.into_iter().zip(samples) {
        if let Owner::Kernel(kernel, overlap_ns) = owner {
            let measured = kernels.entry(kernel).or_default();
            measured.alone_ns = measured.alone_ns.saturating_add(overlap_ns);
            measured.add(trace, counters);
        }
    }
    kernels.retain(|_, it| it.alone_ns as f64 >= MIN_SHARE_ALONE * it.sampled_ns as f64);
    kernels
}

/// The index of each of the device's samples that `time` overlaps, and by how much.
fn overlaps(
    samples: &[(Span, DeviceCounters)],
    device: Option<u32>,
    time: Span,
) -> impl Iterator<Item = (usize, u64)> {
    let first = samples.partition_point(|(sample, _)| sample.end_ns <= time.start_ns);
    let within =
        (first..).zip(&samples[first..]).take_while(move |(_, it)| it.0.start_ns < time.end_ns);
    within
        .filter(move |(_, (_, counters))| Some(counters.device) == device)
        .map(move |(index, (sample, _))| (index, sample.overlap_ns(time)))
        .filter(|&(_, overlap_ns)| overlap_ns > 0)
}
