//! Repeated pushes and their pops, without a single call: not even the one that finds a shared
//! library's thread-local variables.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use warplens_arch::thread_pointer;
use warplens_record::Edges;

use super::thread::{Local, Thread, call, local};

/// A thread's shortcut to its variables. Only its owner reads `local`.
struct Seat {
    owner: AtomicUsize,
    local: AtomicPtr<Local>,
}

/// A thread whose seat is taken goes the longer way.
static SEATS: [Seat; 256] =
    [const { Seat { owner: AtomicUsize::new(0), local: AtomicPtr::new(std::ptr::null_mut()) } }; _];

#[inline(always)]
fn seat_and_thread() -> (&'static Seat, usize) {
    let thread = thread_pointer();
    (&SEATS[crate::slot::of(thread as u64, SEATS.len())], thread)
}

pub fn take_seat() {
    // Not yet the thread's own, as a signal handler would find the last owner's variables.
    const RESERVED: usize = 1;
    let (seat, thread) = seat_and_thread();
    if seat.owner.compare_exchange(0, RESERVED, Acquire, Relaxed).is_ok() {
        seat.local.store(std::ptr::from_ref(local()).cast_mut(), Relaxed);
        seat.owner.store(thread, Release);
    }
}

pub fn leave_seat() {
    let (seat, thread) = seat_and_thread();
    let _ = seat.owner.compare_exchange(thread, 0, Release, Relaxed);
}

/// After a fork, when their owners are gone.
pub fn clear_seats() {
    SEATS.iter().for_each(|seat| seat.owner.store(0, Relaxed));
}

/// Work that cannot panic or change `errno`. It gives a depth, or else has changed nothing.
pub trait Work: FnOnce(&mut Thread, Edges) -> Option<i32> {}
impl<F: FnOnce(&mut Thread, Edges) -> Option<i32>> Work for F {}

/// `otherwise` is a tail call, which keeps registers free.
#[inline(always)]
pub fn from_seat(work: impl Work, otherwise: impl FnOnce() -> i32) -> i32 {
    let (seat, thread) = seat_and_thread();
    if seat.owner.load(Relaxed) != thread {
        return otherwise();
    }
    // SAFETY: this thread put its own variables there, and leaves the seat before they go.
    attempt(unsafe { &*seat.local.load(Relaxed) }, work, otherwise)
}

#[inline(always)]
pub fn attempt(local: &Local, work: impl Work, otherwise: impl FnOnce() -> i32) -> i32 {
    let Some((edges, presence)) = local.shortcut.get().filter(|it| !it.1.is_inside()) else {
        return otherwise();
    };
    presence.set_inside(true);
    // SAFETY: there is no shortcut during a borrow, and a signal handler cannot start one while the
    // thread is inside. A borrow here as well would add a twentieth to the cost of a range.
    let depth = work(unsafe { &mut *local.thread.as_ptr() }, edges);
    presence.set_inside(false);
    match depth {
        None => otherwise(),
        Some(depth) if edges.is_late() => tidy_up(depth),
        Some(depth) => depth,
    }
}

#[cold]
#[inline(never)]
extern "C" fn tidy_up(depth: i32) -> i32 {
    call(|caller| caller.session.writer.flush_if_finished());
    std::hint::black_box(depth)
}
