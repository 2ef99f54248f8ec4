//! The fast path: repeated pushes and their pops are recorded without a single call: not even the one that finds a shared
//! library's thread-local variables.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use warplens_arch::thread_pointer;
use warplens_record::Edges;

use super::thread::{Local, Thread, call, local};

/// Leads from a thread's pointer to its variables. Only its owner reads `local`.
struct ThreadSlot {
    owner: AtomicUsize,
    local: AtomicPtr<Local>,
}

/// A thread whose slot is taken by another looks its variables up.
static SLOTS: [ThreadSlot; 256] = [const {
    ThreadSlot { owner: AtomicUsize::new(0), local: AtomicPtr::new(std::ptr::null_mut()) }
}; _];

#[inline(always)]
fn slot_and_thread() -> (&'static ThreadSlot, usize) {
    let thread = thread_pointer();
    (&SLOTS[crate::slot::of(thread as u64, SLOTS.len())], thread)
}

pub fn claim_slot() {
    // The slot is not marked as the thread's own at once, as a signal handler would find the last owner's variables.
    const RESERVED: usize = 1;
    let (slot, thread) = slot_and_thread();
    if slot.owner.compare_exchange(0, RESERVED, Acquire, Relaxed).is_ok() {
        slot.local.store(std::ptr::from_ref(local()).cast_mut(), Relaxed);
        slot.owner.store(thread, Release);
    }
}

pub fn release_slot() {
    let (slot, thread) = slot_and_thread();
    let _ = slot.owner.compare_exchange(thread, 0, Release, Relaxed);
}

/// Frees every slot after a fork, when their owners are gone.
pub fn clear_slots() {
    SLOTS.iter().for_each(|slot| slot.owner.store(0, Relaxed));
}

/// Work that cannot panic or change `errno`. It gives a depth, or else has changed nothing.
pub trait Work: FnOnce(&mut Thread, Edges) -> Option<i32> {}
impl<F: FnOnce(&mut Thread, Edges) -> Option<i32>> Work for F {}

/// `otherwise` is a tail call, which keeps registers free.
#[inline(always)]
pub fn from_slot(work: impl Work, otherwise: impl FnOnce() -> i32) -> i32 {
    let (slot, thread) = slot_and_thread();
    if slot.owner.load(Relaxed) != thread {
        return otherwise();
    }
    // SAFETY: this thread put its own variables there, and releases the slot before they go.
    attempt(unsafe { &*slot.local.load(Relaxed) }, work, otherwise)
}

#[inline(always)]
pub fn attempt(local: &Local, work: impl Work, otherwise: impl FnOnce() -> i32) -> i32 {
    let Some((edges, presence)) = local.fast_path.get().filter(|it| !it.1.is_inside()) else {
        return otherwise();
    };
    presence.set_inside(true);
    // SAFETY: the fast path is off during a borrow, and a signal handler cannot start one while the
    // thread is inside. A borrow here as well would add a twentieth to the cost of a range.
    let depth = work(unsafe { &mut *local.thread.as_ptr() }, edges);
    presence.set_inside(false);
    match depth {
        None => otherwise(),
        Some(depth) if edges.is_late() => flush_late_record(depth),
        Some(depth) => depth,
    }
}

#[cold]
#[inline(never)]
extern "C" fn flush_late_record(depth: i32) -> i32 {
    call(|invocation| invocation.nvtx.sink.writer.flush_if_finished());
    std::hint::black_box(depth)
}
