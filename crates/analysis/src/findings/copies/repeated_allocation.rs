//! A line that allocates again what it has had and freed.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warplens_record::data::{CallerId, Change};

use super::{Advice, Evidence, MIN_OPENACC_BYTES, Part, Waste, by_place, total};
use crate::findings::Finding;

const ADVICE: Advice = [
    "Allocating is slow, and freeing waits for the device. Allocate once, outside the loop, and \
     reuse the buffer, or take it from a pool with `cudaMallocAsync`.",
    "This construct allocates and frees its data each time. Put `#pragma acc data create(...)` or \
     `copy(...)` around the loop that reaches it.",
    "This construct allocates and frees its data each time. Put `!$acc data create(...)` or \
     `copy(...)`, and `!$acc end data`, around the loop that reaches it.",
];

const MIN_REPEATS: f64 = 2.0;

#[derive(Default)]
pub(super) struct Repeat {
    pub by_openacc: bool,
    pub waste: Waste,
    /// The size and the cost of freeing, of each block that was freed and not yet allocated again.
    spare: BTreeMap<u64, Vec<Option<u64>>>,
}

pub(super) type Repeats = BTreeMap<Option<CallerId>, Repeat>;

pub(super) fn tally(evidence: &Evidence) -> Repeats {
    let mut repeats = Repeats::new();
    let (mut live, mut last_caller) = (FxHashMap::default(), FxHashMap::default());
    for change in &evidence.trace.motion.memory {
        match change.change {
            Change::Allocated { bytes, by_openacc: true, .. } if bytes < MIN_OPENACC_BYTES => {}
            Change::Allocated { bytes, caller, by_openacc } => {
                // One that was not unwound probably comes from where the last of its size did.
                let caller = caller.or_else(|| *last_caller.get(&bytes)?);
                last_caller.insert(bytes, caller);
                live.insert(change.address, (caller, bytes));
                let repeat = repeats.entry(caller).or_default();
                repeat.by_openacc = by_openacc;
                if let Some((&size, frees)) = repeat.spare.range_mut(bytes..).next() {
                    let (free_ns, is_last) = (frees.pop().flatten(), frees.is_empty());
                    let ns = evidence.prices.of(Some(change.call), bytes);
                    repeat.waste += Waste::one(bytes, ns.map(|ns| ns + free_ns.unwrap_or(0)));
                    if is_last {
                        repeat.spare.remove(&size);
                    }
                }
            }
            Change::Freed => {
                let Some((caller, bytes)) = live.remove(&change.address) else { continue };
                let frees = repeats.entry(caller).or_default().spare.entry(bytes).or_default();
                frees.push(evidence.prices.of(Some(change.call), bytes));
            }
            Change::Filled { .. } => {}
        }
    }
    repeats
}

pub(super) fn find(evidence: &Evidence, repeats: Repeats) -> Vec<Finding> {
    let (trace, sources) = (evidence.trace, evidence.sources);
    let mut largest = FxHashMap::default();
    for (_, moved) in &trace.motion.moves {
        let known = largest.entry(moved.caller).or_insert(moved);
        *known = if moved.bytes > known.bytes { moved } else { known };
    }
    let part = |(caller, repeat): (Option<CallerId>, Repeat)| {
        let origin = sources.origin(trace, caller);
        let variable = match repeat.by_openacc {
            true => caller.and_then(|caller| sources.moved(trace, largest.get(&caller)?).1),
            false => origin.allocated(),
        };
        Part { origin, variable, by_openacc: repeat.by_openacc, waste: repeat.waste }
    };
    let is_repeated = |(_, repeat): &(_, Repeat)| {
        repeat.waste.count >= MIN_REPEATS && evidence.matters(repeat.waste)
    };
    let finding = |parts: Vec<_>| {
        let text = ["Repeated allocation".into(), total(&parts).spelt("time", "times")];
        evidence.finding("repeated_allocation", text, ADVICE, &parts)
    };
    by_place(repeats.into_iter().filter(is_repeated).map(part)).map(finding).collect()
}
