//! This thread's open ranges. Each push gets one pop, whatever events come or fail to come.

use std::cell::RefCell;
use std::ffi::CStr;

use warplens_acc::Event;

use crate::nvtx;

#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    Event(Event),
    RegionEnd,
    NextEvent,
}

struct Open(Vec<Until>);

/// A thread or the program may end inside a region.
impl Drop for Open {
    fn drop(&mut self) {
        self.0.iter().for_each(|_| nvtx::pop());
    }
}

thread_local! {
    static OPEN: RefCell<Open> = const { RefCell::new(Open(Vec::new())) };
    /// `OPEN` is first touched after a push, so that it is dropped before the tool's own state.
    static HAS_PUSHED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

fn with_open<T>(work: impl FnOnce(&mut Vec<Until>) -> T) -> Option<T> {
    HAS_PUSHED.get().then(|| OPEN.try_with(|open| work(&mut open.borrow_mut().0)).ok())?
}

pub fn open(color: u32, label: &CStr, until: Until) {
    nvtx::push(color, label);
    HAS_PUSHED.set(true);
    if with_open(|open| open.push(until)).is_none() {
        nvtx::pop();
    }
}

pub fn is_open(until: Until) -> bool {
    with_open(|open| open.contains(&until)) == Some(true)
}

/// Closes the innermost such range, and those inside it that never got their ends.
pub fn close(until: Until) {
    let closed = with_open(|open| {
        let at = open.iter().rposition(|&other| other == until).unwrap_or(open.len());
        open.drain(at..).count()
    });
    (0..closed.unwrap_or(0)).for_each(|_| nvtx::pop());
}

pub fn close_innermost(until: Until) {
    if with_open(|open| open.last() == Some(&until)) == Some(true) {
        close(until);
    }
}
