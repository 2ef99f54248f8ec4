//! Starts a thread that has a descriptor table of its own.
//!
//! The program may close, reuse or use up any of its descriptors at any moment, and may count on
//! which number `open` gives next. A file in a table that it does not share is safe from all that,
//! and stays writable after the program has changed its user or its root directory.
//!
//! The caller may hold the dynamic loader's lock, as in a library's constructor, and waits for the
//! thread. So nothing here uses `std::thread`, whose threads take that lock as they start.

use std::ffi::{c_int, c_uint, c_void};
use std::io;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicI32, Ordering};

use rustix::process::{Resource, getrlimit};

use crate::without_signals;

type Work = Box<dyn FnOnce() + Send>;

/// The default is `ulimit -s`, which may be more than can be had.
const STACK_BYTES: usize = 8 << 20;
const CLONE_STACK_BYTES: usize = 256 << 10;
/// With a higher limit, trying each descriptor would take too long.
const MAX_DESCRIPTORS: u64 = 1 << 20;

/// `work` is told whether the thread has its own table, which starts empty. It takes no signals.
pub fn spawn(work: impl FnOnce(io::Result<()>) + Send + 'static) -> io::Result<()> {
    let isolate = move || {
        if take_empty_table() {
            return work(Ok(()));
        }
        // SAFETY: changes only which table this thread uses.
        if unsafe { libc::unshare(libc::CLONE_FILES) } == 0 {
            close_copies();
            return work(Ok(()));
        }
        through_clone(Box::new(work));
    };
    without_signals(|| start_thread(Box::new(isolate)))
}

fn start_thread(work: Work) -> io::Result<()> {
    extern "C" fn run(work: *mut c_void) -> *mut c_void {
        // SAFETY: the name is a C string of fewer than 16 bytes.
        unsafe { libc::prctl(libc::PR_SET_NAME, c"warplens".as_ptr()) };
        // SAFETY: the box was made below, for this thread alone.
        (unsafe { Box::from_raw(work.cast::<Work>()) })();
        null_mut()
    }
    let (mut thread, work) = (0, Box::into_raw(Box::new(work)));
    // SAFETY: the attributes are initialised first. `run` takes over the box, and the thread is
    // detached only if it was created.
    unsafe {
        let mut sized = std::mem::zeroed();
        libc::pthread_attr_init(&mut sized);
        libc::pthread_attr_setstacksize(&mut sized, STACK_BYTES);
        let mut code = libc::pthread_create(&mut thread, &sized, run, work.cast());
        if code == libc::EINVAL {
            // The program's thread-local variables are larger than that, which the default allows for.
            code = libc::pthread_create(&mut thread, null(), run, work.cast());
        }
        libc::pthread_attr_destroy(&mut sized);
        match code {
            0 => _ = libc::pthread_detach(thread),
            code => return Err(io::Error::from_raw_os_error(code)),
        }
    }
    Ok(())
}

/// False before Linux 5.9.
fn take_empty_table() -> bool {
    // SAFETY: with this flag, only the descriptors of a new table are closed.
    unsafe { libc::syscall(libc::SYS_close_range, 0, c_uint::MAX, libc::CLOSE_RANGE_UNSHARE) == 0 }
}

/// Closes this thread's copies of the program's descriptors, which would keep its pipes open.
fn close_copies() {
    // The table has no more places than this, whatever the limit.
    let places = || {
        let status = std::fs::read_to_string("/proc/thread-self/status").ok()?;
        status.lines().find_map(|line| line.strip_prefix("FDSize:"))?.trim().parse().ok()
    };
    let limit = getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX).min(MAX_DESCRIPTORS);
    for descriptor in 0..places().unwrap_or(limit) {
        // SAFETY: the table is this thread's own, and nothing in it is in use.
        unsafe { libc::syscall(libc::SYS_close, descriptor) };
    }
}

/// For an old kernel in a container that forbids `unshare`, as Docker does. A bare thread that does
/// not share the table starts the real one, which then shares only with that.
fn through_clone(work: Box<dyn FnOnce(io::Result<()>) + Send>) {
    type Shared = std::sync::Arc<std::sync::Mutex<Option<Box<dyn FnOnce(io::Result<()>) + Send>>>>;
    fn run(work: &Shared, isolation: io::Result<()>) {
        let work = super::lock(work).take();
        work.into_iter().zip([isolation]).for_each(|(work, isolation)| work(isolation));
    }
    // It borrows the waiting thread's thread-local variables, so it does as little as it can.
    extern "C" fn relay(work: *mut c_void) -> c_int {
        // SAFETY: the caller waits until this thread has ended.
        let work = unsafe { &*work.cast::<Shared>() };
        close_copies();
        let own = work.clone();
        if let Err(error) = start_thread(Box::new(move || run(&own, Ok(())))) {
            run(work, Err(error));
        }
        0
    }
    const THREAD: c_int =
        libc::CLONE_VM | libc::CLONE_FS | libc::CLONE_SIGHAND | libc::CLONE_THREAD;
    let work = Shared::new(Some(work).into());
    let (mut stack, is_running) = (vec![0u128; CLONE_STACK_BYTES / 16], AtomicI32::new(1));
    let (top, argument) =
        (stack.as_mut_ptr_range().end.cast(), (&raw const work).cast_mut().cast());
    let flags = THREAD | libc::CLONE_SYSVSEM | libc::CLONE_CHILD_CLEARTID;
    // SAFETY: the stack and the work outlive the thread, at whose end the kernel clears the word.
    unsafe {
        if libc::clone(relay, top, flags, argument, 0usize, 0usize, is_running.as_ptr()) < 0 {
            return run(&work, Err(io::Error::last_os_error()));
        }
        while is_running.load(Ordering::Acquire) != 0 {
            libc::syscall(libc::SYS_futex, is_running.as_ptr(), libc::FUTEX_WAIT, 1, 0usize);
        }
    }
}
