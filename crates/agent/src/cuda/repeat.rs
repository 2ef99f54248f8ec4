//! Recognises a launch that the thread has made before, which then needs no lock or lookup.

use std::cell::{RefCell, RefMut};
use std::ops::Range;

use warplens_record::{Launch, LaunchTail, Shape};

use crate::driver::ContextHandle;

const SLOTS: usize = 256;
/// A key has this many slots to choose from, so that two kernels of one loop seldom push each other out.
const WAYS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub struct Key {
    /// Changes whenever a handle may have lost its meaning.
    pub generation: u64,
    pub context: Option<ContextHandle>,
    pub function: usize,
    pub shape: Shape,
}

/// How a launch was last recorded.
#[derive(Clone, Copy)]
pub struct Seen {
    key: Key,
    pub launch: Launch,
    pub tail: LaunchTail,
    /// How many more like it are sure to run unprobed.
    left: u64,
    /// How often the thread has made it before.
    pub repeats: u64,
}

thread_local! {
    static SEEN: RefCell<Vec<Option<Seen>>> = const { RefCell::new(Vec::new()) };
}

impl Key {
    /// The slots of the table in which this key may be kept.
    #[inline(always)]
    fn slots(&self) -> Range<usize> {
        let Shape { grid: [x, y, _], block: [threads, ..], .. } = self.shape;
        let shape = u64::from(x) << 32 ^ u64::from(y) << 44 ^ u64::from(threads) << 20;
        let first = crate::slot::of(self.function as u64 ^ shape, SLOTS);
        first..first + WAYS
    }

    /// Absent once the thread's variables are gone, as in its exit handlers.
    #[inline(always)]
    fn table() -> Option<RefMut<'static, Vec<Option<Seen>>>> {
        let table = SEEN.try_with(std::ptr::from_ref).ok()?;
        // SAFETY: the borrow cannot leave the thread, and ends within the call that took it.
        unsafe { &*table }.try_borrow_mut().ok()
    }

    /// Absent unless this launch is known to be no different from the last like it. The entry is
    /// lent, as copying it would cost as much as the rest of the lookup.
    #[inline(always)]
    pub fn take(&self) -> Option<RefMut<'static, Seen>> {
        let (table, slots) = (Self::table()?, self.slots());
        let mut position = slots.start;
        while table
            .get(position)
            .filter(|_| position < slots.end)?
            .as_ref()
            .is_none_or(|seen| seen.key != *self)
        {
            position += 1;
        }
        let mut seen = RefMut::filter_map(table, |table| table[position].as_mut()).ok()?;
        seen.left = seen.left.checked_sub(1)?;
        seen.repeats += 1;
        Some(seen)
    }

    /// `reserve` says how many more will run unprobed. It is asked only once a launch has repeated.
    pub fn remember(self, launch: Launch, reserve: impl FnOnce() -> u64) {
        Self::table().and_then(|mut table| {
            let launch = Launch { probed: false, ..launch };
            let tail = LaunchTail::new(launch)?;
            table.resize(SLOTS + WAYS, None);
            // Its own slot, or else a free one, or else the one that has waited longest.
            let claim = |slot: &&mut Option<Seen>| match slot {
                Some(seen) if seen.key == self => (false, None),
                slot => (true, slot.map(|seen| seen.launch.call)),
            };
            let slot = table[self.slots()].iter_mut().min_by_key(claim)?;
            let earlier = slot.filter(|seen| seen.key == self);
            let (left, repeats) = earlier.map_or((0, 0), |seen| (reserve(), seen.repeats + 1));
            slot.replace(Seen { key: self, launch, tail, left, repeats })
        });
    }
}

#[cfg(test)]
mod tests {
    use warplens_record::{CallId, KernelId};

    use super::*;

    #[test]
    fn a_launch_takes_the_fast_path_from_its_third_time_until_its_reserve_is_used_up() {
        let shape = Shape { grid: [4, 1, 1], block: [32, 1, 1], dynamic_shared_bytes: 0 };
        let key = Key { generation: 1, context: None, function: 0x1000, shape };
        let launch = Launch {
            call: CallId(1),
            kernel: KernelId(9),
            shape,
            resident_blocks: None,
            probed: true,
        };
        key.remember(launch, || unreachable!());
        assert!(key.take().is_none());
        key.remember(launch, || 2);
        assert!(Key { generation: 2, ..key }.take().is_none());
        let taken = [(); 3].map(|()| key.take().map(|it| (it.launch.probed, it.repeats)));
        assert_eq!(taken, [Some((false, 2)), Some((false, 3)), None]);
    }
}
