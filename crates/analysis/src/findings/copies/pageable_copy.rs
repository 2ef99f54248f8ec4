//! Large copies of pageable memory, which the driver must pass through a buffer of its own.

use rustc_hash::{FxHashMap, FxHashSet};
use warplens_record::data::HostCopy;

use super::verdict::{Buffer, buffer};
use super::{Advice, Evidence, Waste, by_place, is_the_programs, total};
use crate::findings::Finding;

const ADVICE: Advice = [
    "The driver stages pageable memory, which is slow and cannot overlap with kernels. Allocate the \
     host buffer with `cudaMallocHost`, or pin it once with `cudaHostRegister`.",
    "The driver stages pageable memory, which is slow and cannot overlap with kernels. Pin the array \
     once with `cuMemHostRegister`, after `acc_init`.",
    "The driver stages pageable memory, which is slow and cannot overlap with kernels. Pin the array \
     once, after `acc_init`, through a `bind(c)` interface to `cuMemHostRegister`.",
];

/// Smaller copies take their time in latency, pinned or not.
const MIN_COPY_BYTES: u64 = 64 << 10;
const MIN_TOTAL_BYTES: f64 = (4 << 20) as f64;
const MIN_SAVING_NS: f64 = 1e6;
/// About what it takes to save that much.
const MIN_UNTIMED_BYTES: f64 = (16 << 20) as f64;
/// Pinned copies of this size show the bus's speed.
const MIN_MEASURED_BYTES: u64 = 4 << 20;
/// Of PCIe 4.0 with 16 lanes, for a program that makes none.
const ASSUMED_BYTES_PER_NS: f64 = 25.0;

pub(super) fn find(evidence: &Evidence, redundant: &FxHashSet<Buffer>) -> Vec<Finding> {
    let copies = || evidence.trace.motion.copies.iter();
    let pinned = copies().filter(|copy| !copy.is_pageable && copy.bytes >= MIN_MEASURED_BYTES);
    let speeds = pinned.filter_map(|copy| {
        Some(copy.bytes as f64 / evidence.prices.on_device(copy.call?).filter(|&ns| ns > 0)? as f64)
    });
    let bytes_per_ns = speeds.reduce(f64::max).unwrap_or(ASSUMED_BYTES_PER_NS);

    let mut tallies = FxHashMap::<_, (&HostCopy, Waste)>::default();
    for copy in copies().filter(|copy| copy.is_pageable && copy.bytes >= MIN_COPY_BYTES) {
        if is_the_programs(copy) && !redundant.contains(&buffer(copy)) {
            let mut waste = evidence.waste(copy);
            waste.ns = waste.ns.map(|ns| (ns - waste.bytes / bytes_per_ns).max(0.0));
            tallies.entry((copy.caller, copy.purpose)).or_insert((copy, Waste::default())).1 +=
                waste;
        }
    }
    let tallies = tallies.into_values().filter(|(_, waste)| {
        waste.bytes >= MIN_TOTAL_BYTES
            && waste.ns.map_or(waste.bytes >= MIN_UNTIMED_BYTES, |ns| ns >= MIN_SAVING_NS)
    });
    let finding = |parts: Vec<_>| {
        let text = ["Pageable copies".into(), total(&parts).spelt("copy", "copies")];
        evidence.finding("pageable_copy", text, ADVICE, &parts)
    };
    by_place(tallies.map(|(copy, waste)| evidence.part(copy, waste))).map(finding).collect()
}
