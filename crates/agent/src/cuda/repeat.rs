//! Recognises a launch that the thread has made before, which then needs no lock or lookup.

use std::cell::RefCell;

use warplens_record::{Launch, LaunchTail, Shape};

use super::driver::ContextHandle;

const SLOTS: usize = 256;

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
}

thread_local! {
    static SEEN: RefCell<Vec<Option<Seen>>> = const { RefCell::new(Vec::new()) };
}

impl Key {
    fn slot(&self) -> usize {
        crate::slot::of(self.function as u64 ^ u64::from(self.shape.grid[0]) << 32, SLOTS)
    }

    #[inline(always)]
    fn with_table<T>(work: impl FnOnce(&mut Vec<Option<Seen>>) -> Option<T>) -> Option<T> {
        SEEN.try_with(|table| work(&mut *table.try_borrow_mut().ok()?)).ok()?
    }

    /// How the launch was last recorded, if this one is known to be no different.
    #[inline]
    pub fn take(&self) -> Option<(Launch, LaunchTail)> {
        Self::with_table(|table| {
            let seen = table.get_mut(self.slot())?.as_mut().filter(|seen| seen.key == *self)?;
            seen.left = seen.left.checked_sub(1)?;
            Some((seen.launch, seen.tail))
        })
    }

    /// `reserve` says how many more will run unprobed. It is asked only once a launch has repeated.
    pub fn remember(self, launch: Launch, reserve: impl FnOnce() -> u64) {
        Self::with_table(|table| {
            let launch = Launch { probed: false, ..launch };
            let tail = LaunchTail::new(launch)?;
            table.resize(SLOTS, None);
            let slot = &mut table[self.slot()];
            let left = if slot.is_some_and(|seen| seen.key == self) { reserve() } else { 0 };
            slot.replace(Seen { key: self, launch, tail, left })
        });
    }
}
