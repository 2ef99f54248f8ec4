//! Uploads that are overwritten, freed or left behind before anything could have read them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warplens_record::data::{Change, HostCopy};
use warplens_record::{CallId, Direction, Exit};

use crate::annotations::mpi::mpi_calls;
use crate::findings::copies::{self, Advice, Copies, Waste, by_call_site, is_the_programs, total};
use crate::findings::rule::{Answer, Rule};
use crate::findings::{Evidence, Finding};
use crate::trace::Trace;

const ADVICE: Advice = [
    "No kernel or copy runs before this data is overwritten or freed. Remove this `cudaMemcpy`, or \
     move it to just before the kernel that reads the data.",
    "No kernel runs before this data is overwritten or deleted. Use `create(...)` in place of \
     `copyin(...)`, or remove the `#pragma acc update device`.",
    "No kernel runs before this data is overwritten or deleted. Use `create(...)` in place of \
     `copyin(...)`, or remove the `!$acc update device`.",
];

/// Any other call that starts so may read any device memory.
const READERS: [&str; 5] =
    ["cuLaunch", "cuGraphLaunch", "cuMemcpy", "cuFabricCpy", "cuMemBatchDecompress"];

pub struct UnusedCopy;

impl Rule for UnusedCopy {
    const KIND: &str = "unused_copy";
    const TOPIC: &str = "unused uploads";
    const METRICS: &[&str] = &[];

    fn check(evidence: &Evidence) -> Answer {
        let why_unknown = |trace| why_use_is_unknown(trace, evidence.exit);
        let mut copying = evidence.traces.iter().filter(|trace| !trace.motion.copies.is_empty());
        copies::check_each(evidence, copying.find_map(why_unknown), |process| {
            if why_use_is_unknown(process.trace, evidence.exit).is_none() {
                find(process)
            } else {
                Vec::new()
            }
        })
    }
}

/// The evidence is that nothing read an upload. So the recording must show all that could have, in a
/// run that went as its author meant it to.
fn why_use_is_unknown(trace: &Trace, exit: Option<Exit>) -> Option<&'static str> {
    let has_failed = trace.has_failed || exit.is_some_and(|exit| exit != Exit::Code(0));
    if has_failed || trace.end_ns.is_none() || trace.refused_launches > 0 {
        Some("the run failed")
    } else if trace.has_unseen_access || mpi_calls(trace).next().is_some() {
        Some("another process or a network card may read the device's memory")
    } else {
        let has_gaps =
            !trace.lost.is_empty() || trace.launches.iter().any(|it| it.call().is_none());
        has_gaps.then_some("some calls are missing")
    }
}

fn find(process: &Copies) -> Vec<Finding> {
    let mut tallies = FxHashMap::<_, (&HostCopy, Waste)>::default();
    for copy in unused(process) {
        let tally = tallies.entry((copy.caller, copy.purpose)).or_insert((copy, Waste::default()));
        tally.1 += process.waste(copy);
    }
    let tallies = tallies.into_values().filter(|&(_, waste)| process.matters(waste));
    let finding = |parts: Vec<_>| {
        let text = ["Unused upload".into(), total(&parts).spelt("copy", "copies")];
        process.finding::<UnusedCopy>(text, ADVICE, &parts)
    };
    by_call_site(tallies.map(|(copy, waste)| process.part(copy, waste))).map(finding).collect()
}

fn unused<'a>(process: &Copies<'a>) -> Vec<&'a HostCopy> {
    let (trace, motion) = (process.trace, &process.trace.motion);
    let uploads = motion.copies.iter().filter(|copy| copy.direction == Direction::ToDevice);
    let uploads: FxHashMap<CallId, _> = uploads.filter_map(|it| Some((it.call?, it))).collect();
    if uploads.is_empty() {
        return Vec::new();
    }
    let changes: FxHashMap<_, _> = motion.memory.iter().map(|it| (it.call, it)).collect();

    let (mut unused, mut sizes) = (Vec::new(), FxHashMap::default());
    let mut unread = BTreeMap::<u64, &HostCopy>::new();
    let mut discard = |unread: &mut BTreeMap<u64, &'a HostCopy>, start: u64, bytes: u64| {
        let end = start.saturating_add(bytes);
        let starts: Vec<_> = unread.range(start..end).map(|(&start, _)| start).collect();
        let touched = starts.iter().filter_map(|start| unread.remove(start));
        unused.extend(touched.filter(|copy| copy.device.saturating_add(copy.bytes) <= end));
    };
    let mut next_id = None;
    for call in &trace.calls {
        if next_id.replace(call.id.0.wrapping_add(1)).is_some_and(|next| next != call.id.0) {
            unread.clear();
        }
        if let Some(&copy) = uploads.get(&call.id) {
            discard(&mut unread, copy.device, copy.bytes);
            if is_the_programs(copy) && !process.prices.overlaps_a_kernel(call.id) {
                unread.insert(copy.device, copy);
            }
        } else if let Some(change) = changes.get(&call.id) {
            match change.change {
                Change::Allocated { bytes, .. } => _ = sizes.insert(change.address, bytes),
                Change::Filled { bytes } => discard(&mut unread, change.address, bytes),
                Change::Freed => {
                    discard(
                        &mut unread,
                        change.address,
                        sizes.remove(&change.address).unwrap_or(0),
                    );
                }
            }
        } else if !unread.is_empty() {
            let name = trace.names.text(call.name);
            if READERS.iter().any(|reader| name.starts_with(reader)) {
                unread.clear();
            }
        }
    }
    let saw_the_end = trace.annotations.captured.is_none();
    unused.extend(unread.into_values().filter(|_| saw_the_end));
    unused
}
