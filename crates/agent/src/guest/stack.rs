//! Gives rare and heavy work a stack that is large enough.
//!
//! It stays on the program's thread, which may hold the dynamic loader's lock: another thread could
//! not load the driver's compiler then.

use std::cell::OnceCell;
use std::mem::MaybeUninit;

use corosensei::stack::DefaultStack;

use super::OrLog;

/// What a thread has by default, and so what the driver's compiler is written for.
const NEW_STACK_BYTES: usize = 8 << 20;
const ENOUGH_BYTES: usize = 2 << 20;

/// The work runs where it is if there is no memory for a stack.
pub fn on_new_stack<T>(work: impl FnOnce() -> T) -> T {
    match DefaultStack::new(NEW_STACK_BYTES).or_log("map a larger stack") {
        Some(stack) => corosensei::on_stack(stack, work),
        None => work(),
    }
}

/// Changes stacks only if it has to, as a garbage collector may stop the thread and scan its stack.
pub fn with_room<T>(work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn apart<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    if bytes_left().is_some_and(|left| left >= ENOUGH_BYTES) {
        apart(work)
    } else {
        on_new_stack(work)
    }
}

/// The room left on the thread's stack. Absent on another stack, such as a fiber's.
fn bytes_left() -> Option<usize> {
    thread_local! {
        /// For the main thread, the C library would parse `/proc/self/maps` each time.
        static BOUNDS: OnceCell<Option<(usize, usize)>> = const { OnceCell::new() };
    }
    let (bottom, bytes) = BOUNDS.with(|known| *known.get_or_init(bounds))?;
    (&raw const bytes).addr().checked_sub(bottom).filter(|&left| left <= bytes)
}

/// The lowest address and the size of the thread's stack.
fn bounds() -> Option<(usize, usize)> {
    let (mut attributes, mut bottom, mut bytes) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read only once the first call has filled them in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut bottom, &mut bytes);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Some((bottom.addr(), bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_thread_with_a_small_stack_changes_to_another() {
        let stays = |bytes| {
            let thread = std::thread::Builder::new().stack_size(bytes);
            thread.spawn(|| with_room(bytes_left).is_some()).unwrap().join().unwrap()
        };
        assert_eq!([stays(64 << 10), stays(4 * ENOUGH_BYTES)], [false, true]);
    }
}
