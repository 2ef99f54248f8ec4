//! Recognises a launch that the thread has made before, which then needs no lock or lookup.

use std::cell::{RefCell, RefMut};
use std::ops::Range;
use std::sync::Arc;

use warplens_record::{Launch, LaunchTail, Shape};

use super::Scalars;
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
    /// Its origin and scalar arguments, or 0 for all launches of the function and shape.
    pub identity: u64,
}

/// How a launch was last recorded.
#[derive(Clone)]
pub struct Seen {
    key: Key,
    /// If present, the entry only says how to find a launch's identity, which has an entry of its own.
    scalars: Option<Arc<Scalars>>,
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
        let first = crate::slot::of(self.function as u64 ^ shape ^ self.identity, SLOTS);
        first..first + WAYS
    }

    /// Absent once the thread's variables are gone, as in its exit handlers.
    #[inline(always)]
    fn table() -> Option<RefMut<'static, Vec<Option<Seen>>>> {
        let table = SEEN.try_with(std::ptr::from_ref).ok()?;
        // SAFETY: the borrow cannot leave the thread, and ends within the call that took it.
        unsafe { &*table }.try_borrow_mut().ok()
    }

    #[inline(always)]
    fn position(&self, table: &[Option<Seen>]) -> Option<usize> {
        let is_own = |seen: &Option<Seen>| seen.as_ref().is_some_and(|seen| seen.key == *self);
        let slots = self.slots();
        Some(slots.start + table.get(slots)?.iter().position(is_own)?)
    }

    /// The entry is lent, as copying it would cost as much as the rest of the lookup.
    #[inline(always)]
    fn find(&self, identity: impl FnOnce(&Scalars) -> u64) -> Option<RefMut<'static, Seen>> {
        let table = Self::table()?;
        let mut position = self.position(&table)?;
        if let Some(scalars) = &table[position].as_ref()?.scalars {
            position = Self { identity: identity(scalars), ..*self }.position(&table)?;
        }
        RefMut::filter_map(table, |table| table[position].as_mut()).ok()
    }

    /// Fails unless this launch is known to be no different from the last like it. The error is how
    /// often the thread has made such a launch, as far as it remembers.
    #[inline(always)]
    pub fn take(
        &self,
        identity: impl FnOnce(&Scalars) -> u64,
    ) -> Result<RefMut<'static, Seen>, u64> {
        let mut seen = self.find(identity).ok_or(0u64)?;
        seen.left = seen.left.checked_sub(1).ok_or(seen.repeats)?;
        seen.repeats += 1;
        Ok(seen)
    }

    /// `reserve` says how many more will run unprobed. It is asked only once a launch has repeated.
    pub fn remember(
        self,
        launch: Launch,
        identity: Option<(u64, Arc<Scalars>)>,
        reserve: impl FnOnce() -> u64,
    ) {
        match identity {
            Some((identity, scalars)) => {
                self.store(launch, Some(scalars), || 0);
                Self { identity, ..self }.store(launch, None, reserve)
            }
            None => self.store(launch, None, reserve),
        };
    }

    fn store(
        self,
        launch: Launch,
        scalars: Option<Arc<Scalars>>,
        reserve: impl FnOnce() -> u64,
    ) -> Option<()> {
        let (mut table, launch) = (Self::table()?, Launch { probed: false, ..launch });
        let tail = LaunchTail::new(launch)?;
        table.resize(SLOTS + WAYS, None);
        // Its own slot, or else a free one, or else the one that has waited longest.
        let claim = |slot: &&mut Option<Seen>| match slot {
            Some(seen) if seen.key == self => (false, None),
            slot => (true, slot.as_ref().map(|seen| seen.launch.call)),
        };
        let slot = table[self.slots()].iter_mut().min_by_key(claim)?;
        let earlier = slot.as_ref().filter(|seen| seen.key == self);
        let (left, repeats) = earlier.map_or((0, 0), |seen| (reserve(), seen.repeats + 1));
        *slot = Some(Seen { key: self, scalars, launch, tail, left, repeats });
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use warplens_record::{CallId, KernelId};

    use super::*;

    const SHAPE: Shape = Shape { grid: [4, 1, 1], block: [32, 1, 1], dynamic_shared_bytes: 0 };
    const KEY: Key =
        Key { generation: 1, context: None, function: 0x1000, shape: SHAPE, identity: 0 };
    const LAUNCH: Launch = Launch {
        call: CallId(1),
        kernel: KernelId(9),
        shape: SHAPE,
        resident_blocks: None,
        probed: true,
        stratum: 0,
    };

    #[test]
    fn a_launch_takes_the_fast_path_from_its_third_time_until_its_reserve_is_used_up() {
        let take = |key: Key| key.take(|_| unreachable!()).map(|it| (it.launch.probed, it.repeats));
        KEY.remember(LAUNCH, None, || unreachable!());
        assert_eq!(take(KEY), Err(0));
        KEY.remember(LAUNCH, None, || 2);
        assert_eq!(take(Key { generation: 2, ..KEY }), Err(0));
        assert_eq!([KEY; 3].map(take), [Ok((false, 2)), Ok((false, 3)), Err(3)]);
    }

    #[test]
    fn each_of_many_strata_has_a_fast_path_of_its_own() {
        let scalars = Arc::new(Scalars::new(&[], &[]));
        for stratum in (1..=12).chain(1..=12) {
            KEY.remember(
                Launch { stratum, ..LAUNCH },
                Some((stratum.into(), scalars.clone())),
                || 1,
            );
        }
        let found =
            (1..=13).map_while(|identity| Some(KEY.take(|_| identity).ok()?.launch.stratum));
        assert!(found.eq(1..=12));
    }
}
