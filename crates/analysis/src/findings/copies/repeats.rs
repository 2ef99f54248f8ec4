//! Tallies, for each caller, the allocations that a block it had freed could have served.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warplens_record::data::{Allocation, Change, MemoryKind};
use warplens_record::{CallId, StackId};

use super::{Calls, Copies, MIN_OPENACC_BYTES, Waste};

#[derive(Default)]
pub struct Repeat {
    pub by_openacc: bool,
    pub waste: Waste,
    /// The allocations, each after the freeing that made it necessary.
    pub calls: Calls,
    /// By size, the call that freed each block that has not been allocated again.
    spare: BTreeMap<u64, Vec<CallId>>,
}

pub type Repeats = BTreeMap<Option<StackId>, Repeat>;

pub fn tally(process: &Copies) -> Repeats {
    let mut repeats = Repeats::new();
    let (mut live, mut last_caller) = (FxHashMap::default(), FxHashMap::default());
    for change in &process.trace.motion.memory {
        match change.change {
            // A pool is the fix, and who maps memory by hand is writing one.
            Change::Allocated(Allocation {
                kind: MemoryKind::Pool | MemoryKind::Virtual, ..
            }) => {}
            Change::Allocated(it) if it.by_openacc && it.bytes < MIN_OPENACC_BYTES => {}
            Change::Allocated(Allocation { bytes, stack: caller, by_openacc, .. }) => {
                // One that was not unwound probably comes from where the last of its size did.
                let caller = caller.or_else(|| *last_caller.get(&bytes)?);
                last_caller.insert(bytes, caller);
                live.insert(change.address, (caller, bytes));
                let repeat = repeats.entry(caller).or_default();
                repeat.by_openacc = by_openacc;
                if let Some((&size, frees)) = repeat.spare.range_mut(bytes..).next() {
                    let (free, is_last) = (frees.pop(), frees.is_empty());
                    let free_ns = process.prices.of(free, size);
                    repeat.calls.extend(free.into_iter().chain([change.call]).map(|it| (it, 0.0)));
                    let ns = process.prices.of(Some(change.call), bytes);
                    repeat.waste += Waste::one(bytes, ns.map(|ns| ns + free_ns.unwrap_or(0)));
                    if is_last {
                        repeat.spare.remove(&size);
                    }
                }
            }
            Change::Freed => {
                let Some((caller, bytes)) = live.remove(&change.address) else { continue };
                let frees = repeats.entry(caller).or_default().spare.entry(bytes).or_default();
                frees.push(change.call);
            }
            Change::Filled { .. } => {}
        }
    }
    repeats
}
