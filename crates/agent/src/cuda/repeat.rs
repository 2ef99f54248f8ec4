//! Recognises a launch that the thread has made before, which then needs no lock or lookup.

use std::cell::RefCell;
use std::ops::Range;

use warplens_record::{KernelId, Launch, LaunchTail, Shape};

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

#[derive(Clone, Copy)]
struct Seen {
    key: Key,
    launch: Launch,
    tail: LaunchTail,
    /// How many more like it are sure to run unprobed.
    left: u64,
    repeats: u64,
}

/// What it takes to record a launch like an earlier one.
pub struct Repeat {
    pub kernel: KernelId,
    pub tail: LaunchTail,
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

    #[inline(always)]
    fn with_table<T>(work: impl FnOnce(&mut Vec<Option<Seen>>) -> Option<T>) -> Option<T> {
        // Only a pointer comes back through `try_with`, which is not inlined.
        let table = SEEN.try_with(std::ptr::from_ref).ok()?;
        // SAFETY: the variable is this thread's own, and is not destroyed while the thread is here.
        work(&mut *unsafe { &*table }.try_borrow_mut().ok()?)
    }

    /// Absent unless this launch is known to be no different from the last like it.
    #[inline(always)]
    pub fn take(&self) -> Option<Repeat> {
        Self::with_table(|table| {
            let mut near = table.get_mut(self.slots())?.iter_mut().flatten();
            let seen = near.find(|seen| seen.key == *self)?;
            seen.left = seen.left.checked_sub(1)?;
            seen.repeats += 1;
            Some(Repeat { kernel: seen.launch.kernel, tail: seen.tail, repeats: seen.repeats })
        })
    }

    /// How the launch that was just taken was last recorded.
    #[cold]
    pub fn launch(&self) -> Option<Launch> {
        Self::with_table(|table| {
            Some(table.get(self.slots())?.iter().flatten().find(|it| it.key == *self)?.launch)
        })
    }

    /// `reserve` says how many more will run unprobed. It is asked only once a launch has repeated.
    pub fn remember(self, launch: Launch, reserve: impl FnOnce() -> u64) {
        Self::with_table(|table| {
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
    use warplens_record::CallId;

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
        let taken =
            [(); 3].map(|()| key.take().and_then(|it| Some((key.launch()?.probed, it.repeats))));
        assert_eq!(taken, [Some((false, 2)), Some((false, 3)), None]);
    }
}
