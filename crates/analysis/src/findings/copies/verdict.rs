//! Judges each copy of a host buffer by the hashes of its neighbours.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use warplens_record::data::{Change, CopyId, HostCopy, Purpose};
use warplens_record::{CallId, Direction};

use super::is_the_programs;
use crate::motion::Motion;
use crate::store::Column;

/// A host range, and the context that it is copied to and from.
pub type Buffer = (u64, u64, u64);

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// The other side had these very bytes, or they came straight back.
    Redundant,
    /// An upload of what the host has changed since the buffer's last copy.
    Changed,
    Needed,
    /// Not hashed, or its neighbour was not.
    Unknown,
    /// Needed whatever it holds, so it says nothing about the others.
    Exempt,
}

pub fn buffer(copy: &HostCopy) -> Buffer {
    (copy.host, copy.bytes, copy.context)
}

/// Each buffer's copies, in order.
pub fn judge(motion: &Motion) -> BTreeMap<Buffer, Column<(&HostCopy, Verdict)>> {
    let mut buffers = BTreeMap::<Buffer, Column<_>>::new();
    let displaced = displaced(motion);
    let contents = |copy: &HostCopy| motion.contents(copy);
    for copy in motion.copies.iter().filter(|copy| is_the_programs(copy)) {
        let history: &mut Column<(&HostCopy, _)> = buffers.entry(buffer(copy)).or_default();
        let previous = history.last_mut();
        let verdict = match (copy.direction, previous) {
            (Direction::ToHost, previous) => match contents(copy) {
                Some(it) if previous.is_some() && it.replaced == Some(it.hash) => {
                    Verdict::Redundant
                }
                // Until an upload follows.
                _ => Verdict::Exempt,
            },
            (_, None) => Verdict::Exempt,
            (_, Some((previous, earlier))) => {
                let verdict = match contents(previous).zip(contents(copy)) {
                    _ if displaced.contains(&copy.id) => Verdict::Exempt,
                    Some((before, now)) if before.hash == now.hash => Verdict::Redundant,
                    Some(_) => Verdict::Changed,
                    None => Verdict::Unknown,
                };
                if previous.direction == Direction::ToHost && *earlier == Verdict::Exempt {
                    *earlier = if verdict == Verdict::Changed { Verdict::Needed } else { verdict };
                }
                verdict
            }
        };
        history.push((copy, verdict));
    }
    for history in buffers.values_mut() {
        // Downloads that no upload follows stand or fall by what they overwrote.
        for index in 1..history.len() {
            let is_last = index + 1 == history.len();
            let (copy, verdict) = &mut history[index];
            if copy.direction == Direction::ToHost && *verdict == Verdict::Exempt && !is_last {
                let is_known = contents(copy).is_some_and(|it| it.replaced.is_some());
                *verdict = if is_known { Verdict::Needed } else { Verdict::Unknown };
            }
        }
    }
    buffers
}

/// CUDA uploads that fill a second buffer on the device, or one that other data has had meanwhile.
fn displaced(motion: &Motion) -> FxHashSet<CopyId> {
    let mut changes = motion.changes_by_address().peekable();
    let mut sizes = FxHashMap::default();
    // Who wrote each device address last; nobody's for a memset.
    let mut holders = BTreeMap::<u64, Option<Buffer>>::new();
    let mut homes = FxHashMap::<Buffer, u64>::default();
    let mut displaced = FxHashSet::default();
    for copy in motion.copies.iter().filter(|copy| copy.purpose == Purpose::Cuda) {
        let call = copy.call.unwrap_or(CallId::AGENT);
        while let Some(next) = changes.next_if(|change| change.call < call) {
            let mut within = |bytes: u64| {
                let range = holders.range(next.address..next.address.saturating_add(bytes));
                let addresses: Vec<_> = range.map(|(&address, _)| address).collect();
                addresses.iter().for_each(|address| _ = holders.remove(address));
                addresses
            };
            match next.change {
                Change::Allocated(it) => _ = sizes.insert(next.address, it.bytes),
                Change::Freed => _ = within(sizes.remove(&next.address).unwrap_or(1)),
                Change::Filled { bytes } => {
                    let filled = within(bytes);
                    holders.extend(filled.into_iter().map(|address| (address, None)));
                }
            }
        }
        if let Some(home) = homes.insert(buffer(copy), copy.device)
            && let Some(&holder) = holders.get(&home)
            && (home != copy.device || holder != Some(buffer(copy)))
        {
            displaced.insert(copy.id);
        }
        if copy.direction == Direction::ToDevice || !holders.contains_key(&copy.device) {
            holders.insert(copy.device, Some(buffer(copy)));
        }
    }
    displaced
}
