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
//! | The standard error and every descriptor are the program's | Failures go to the debug `log` |

mod allocator;
mod log;
mod sanitizer;
mod signals;
mod stack;
mod thread;

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

pub use self::allocator::Allocator;
pub(crate) use self::log::debug;
pub use self::log::{OrLog, prepare_log, write_debug_line};
pub use self::signals::without_size_signal;
pub use self::stack::{on_new_stack, with_room};
pub use self::thread::spawn;

/// Whether a thread is in the agent's code, and so may hold its locks or be halfway through a record.
pub struct Presence {
    is_inside: Cell<bool>,
    /// The thread is within [`as_agent`].
    is_agents_call: Cell<bool>,
}

thread_local! {
    static PRESENCE: Presence = const { Presence { is_inside: Cell::new(false), is_agents_call: Cell::new(false) } };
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

    /// Returns whether the thread was inside before. The fences keep the agent's work on its side of the change, as a signal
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

/// Enters the agent from a callback of foreign code, which the agent itself may have called.
#[inline(always)]
pub fn reenter<T>(work: impl FnOnce() -> T) -> T {
    let _inside = Crossing::new(true);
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

/// Runs as the agent is loaded. `look_up` finds a symbol of the program, by which the agent learns
/// what that was built with.
pub fn prepare(look_up: fn(&CStr) -> Option<usize>) {
    sanitizer::find(look_up);
    reenter(prepare_log);
}

/// Driver calls that are made meanwhile, by the agent or by the driver itself, are not recorded.
#[inline(always)]
pub fn as_agent<T>(work: impl FnOnce() -> T) -> T {
    let is_agents_call = &Presence::of_this_thread().is_agents_call;
    let outer = is_agents_call.replace(true);
    let result = work();
    is_agents_call.set(outer);
    result
}

/// Whether the thread is within [`as_agent`].
#[inline(always)]
pub fn is_agents_call() -> bool {
    Presence::of_this_thread().is_agents_call.get()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_is_inside_is_turned_away_unless_it_has_stepped_outside() {
        let nested = enter(|| (enter(|| 1), outside(|| enter(|| 2)), reenter(|| enter(|| 3))));
        assert_eq!(nested, Some((None, Some(2), None)));
        assert!(!Presence::of_this_thread().is_inside());
    }
}
