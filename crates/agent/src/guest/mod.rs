//! What the agent owes to the threads that it runs on, which are the program's.
//!
//! Without a profiler, an NVTX call does nothing. So a program may make one in a signal handler, on
//! a tiny stack, or in a thread that is about to be cancelled, and each of those must still work.
//!
//! | Hazard | Answer |
//! | --- | --- |
//! | A signal handler calls in while its thread is already in the agent | [`enter`] turns it away |
//! | The handler has interrupted `malloc` | The agent has its own `allocator` |
//! | ThreadSanitizer sees the agent's `memcpy`s, but not its locks | [`enter`] has it look away |
//! | `pthread_cancel` would unwind through Rust's frames | [`uncancellable`] |
//! | The stack is too small for a compiler | [`with_room`] |

mod allocator;
mod sanitizer;
mod stack;

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

pub use self::stack::{on_new_stack, with_room};

/// Whether a thread is in the agent's code, and so may hold its locks or be halfway through a record.
pub struct Presence {
    is_inside: Cell<bool>,
}

thread_local! {
    static PRESENCE: Presence = const { Presence { is_inside: Cell::new(false) } };
}

impl Presence {
    /// The reference cannot leave the thread.
    #[inline(always)]
    pub fn of_this_thread() -> &'static Self {
        // SAFETY: the variable has no destructor, so it lasts as long as its thread.
        unsafe { &*PRESENCE.with(std::ptr::from_ref) }
    }

    #[inline(always)]
    pub fn is_inside(&self) -> bool {
        self.is_inside.get()
    }

    /// Returns what it was. The fences keep the agent's work on its side of the change, as a signal
    /// handler sees it.
    #[inline(always)]
    pub fn set_inside(&self, is_inside: bool) -> bool {
        compiler_fence(SeqCst);
        let was_inside = self.is_inside.replace(is_inside);
        compiler_fence(SeqCst);
        was_inside
    }
}

/// Crosses into or out of the agent, and back when it is dropped.
struct Crossing(&'static Presence, bool);

impl Crossing {
    #[inline(always)]
    fn new(is_inside: bool) -> Option<Self> {
        let presence = Presence::of_this_thread();
        (presence.set_inside(is_inside) != is_inside).then(|| {
            sanitizer::ignore(is_inside);
            Self(presence, is_inside)
        })
    }
}

impl Drop for Crossing {
    #[inline(always)]
    fn drop(&mut self) {
        sanitizer::ignore(!self.1);
        self.0.set_inside(!self.1);
    }
}

/// Every way into the agent goes through here. The work is not done if the thread is inside already.
#[inline(always)]
pub fn enter<T>(work: impl FnOnce() -> T) -> Option<T> {
    Crossing::new(true).map(|_inside| work())
}

/// Calls foreign code that may come back into the agent, such as the driver or a user's tool.
#[inline(always)]
pub fn outside<T>(work: impl FnOnce() -> T) -> T {
    let _outside = Crossing::new(false);
    work()
}

/// Puts off a cancellation of the thread until the program's own next cancellation point.
#[inline(always)]
pub fn uncancellable<T>(work: impl FnOnce() -> T) -> T {
    const DISABLE: c_int = 1;
    unsafe extern "C-unwind" {
        fn pthread_setcancelstate(state: c_int, previous: *mut c_int) -> c_int;
    }
    let mut previous = 0;
    // SAFETY: writes one integer.
    unsafe { pthread_setcancelstate(DISABLE, &mut previous) };
    let result = work();
    // SAFETY: restores the state that was saved above.
    unsafe { pthread_setcancelstate(previous, &mut 0) };
    result
}

/// The program must find `errno` as it left it.
#[inline(always)]
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: `errno` is this thread's own.
    let errno: &Cell<c_int> = unsafe { &*libc::__errno_location().cast() };
    let saved = errno.get();
    let result = work();
    errno.set(saved);
    result
}

/// Looks for what the program was built with. It comes before the first [`enter`] that matters.
pub fn prepare() {
    sanitizer::find();
}
