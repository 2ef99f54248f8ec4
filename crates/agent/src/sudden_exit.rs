//! `_exit`, by which Python's forked workers leave. It runs no exit handler, so the device's last
//! times and counts would be lost.
//!
//! It may be called in a signal handler or after `vfork`. So the caller takes no lock and allocates
//! nothing: it only waits, for a bounded time, while the agent's thread ends the session.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};
use std::thread::Thread;
use std::time::{Duration, Instant};

use crate::guest;
use crate::interpose::Library;
use crate::session::Session;

const PATIENCE: Duration = Duration::from_secs(3);
/// A signal handler has interrupted the agent, which may hold a lock that its thread needs.
const PATIENCE_INSIDE: Duration = Duration::from_millis(100);
const NO_STATUS: i64 = i64::MIN;

/// The `_exit` after ours, which may be a sanitizer's.
static NEXT: AtomicUsize = AtomicUsize::new(0);

pub fn prepare() {
    NEXT.store(Library::NEXT.symbol(c"_exit").unwrap_or(0), SeqCst);
}

/// How a thread that cannot end the session itself has the agent's thread do that.
pub struct ExitRequest {
    pid: u32,
    pub server: OnceLock<Thread>,
    status: AtomicI64,
    is_done: AtomicBool,
}

impl ExitRequest {
    pub fn new() -> Self {
        let (pid, status) = (std::process::id(), NO_STATUS.into());
        Self { pid, server: OnceLock::new(), status, is_done: false.into() }
    }

    /// The status of the thread that waits, if one does.
    pub fn pending(&self) -> Option<c_int> {
        self.status.load(SeqCst).try_into().ok().filter(|_| !self.is_done.load(SeqCst))
    }

    /// The session has ended.
    pub fn complete(&self) {
        self.is_done.store(true, SeqCst);
    }

    pub fn wait(&self, status: c_int) {
        // After `vfork`, the session is the parent's.
        let Some(server) = self.server.get().filter(|_| self.pid == std::process::id()) else {
            return;
        };
        self.status.store(status.into(), SeqCst);
        server.unpark();
        let is_inside = guest::Presence::of_this_thread().is_inside();
        let (start, patience) =
            (Instant::now(), if is_inside { PATIENCE_INSIDE } else { PATIENCE });
        guest::uncancellable(|| {
            while !self.is_done.load(SeqCst) && start.elapsed() < patience {
                std::thread::sleep(Duration::from_micros(200));
            }
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    if let Some(session) = Session::running() {
        session.exit_request.wait(status);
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
