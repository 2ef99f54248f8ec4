//! `_exit`, by which Python's forked workers leave. It runs no exit handler, so the device's last
//! times and counts would be lost.
//!
//! It may be called in a signal handler or after `vfork`. So the caller takes no lock and allocates
//! nothing: it only waits, for a bounded time, while the agent's thread does the work.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use crate::interpose::Library;
use crate::session::Session;

const PATIENCE: Duration = Duration::from_secs(3);

/// The `_exit` after ours, which may be a sanitizer's.
static NEXT: AtomicUsize = AtomicUsize::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static FIND_NEXT: extern "C" fn() = {
    extern "C" fn find_next() {
        NEXT.store(Library::NEXT.symbol(c"_exit").unwrap_or(0), SeqCst);
    }
    find_next
};

/// How a leaving thread asks the agent's thread for its last work.
pub struct Farewell {
    pid: u32,
    is_wanted: AtomicBool,
    is_done: AtomicBool,
}

impl Farewell {
    pub fn new() -> Self {
        Self { pid: std::process::id(), is_wanted: false.into(), is_done: false.into() }
    }

    /// Does the work if a thread waits for it.
    pub fn serve(&self, work: impl FnOnce()) {
        if self.is_wanted.load(SeqCst) && !self.is_done.load(SeqCst) {
            work();
            self.is_done.store(true, SeqCst);
        }
    }

    /// The process has ended in the usual way.
    pub fn waive(&self) {
        self.is_done.store(true, SeqCst);
    }

    fn wait(&self) {
        // After `vfork`, the session is the parent's.
        if self.pid == std::process::id() {
            self.is_wanted.store(true, SeqCst);
            let start = Instant::now();
            while !self.is_done.load(SeqCst) && start.elapsed() < PATIENCE {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    if let Some(session) = Session::running().filter(|_| crate::session::has_started_driver()) {
        session.farewell.wait();
    }
    // SAFETY: the address is null or that of `_exit`, and the system call takes a number.
    unsafe {
        let next: Option<extern "C" fn(c_int) -> !> = std::mem::transmute(NEXT.load(SeqCst));
        if let Some(next) = next {
            next(status);
        }
        loop {
            libc::syscall(libc::SYS_exit_group, status);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}
