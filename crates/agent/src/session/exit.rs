//! Ends the session as the process exits, whichever way it does.
//!
//! `exit` runs the agent's handler. `_exit`, by which Python's forked workers leave, runs none, so
//! the agent defines it. That may be called in a signal handler or after `vfork`. So its caller takes
//! no lock and allocates nothing: it only waits, for a bounded time, while the polling thread ends
//! the session.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};
use std::thread::Thread;
use std::time::{Duration, Instant};

use warplens_record::without_signals;

use super::Session;
use crate::guest::{self, debug};
use crate::interpose::Library;

/// How long `exit` waits for the polling thread, which may be stuck in the driver.
const POLL_TIMEOUT: Duration = Duration::from_secs(2);
/// How long `_exit` waits for the session to end.
const END_TIMEOUT: Duration = Duration::from_secs(3);
/// A signal handler has interrupted the agent, which may hold a lock that the polling thread needs.
const END_TIMEOUT_INSIDE: Duration = Duration::from_millis(100);
const NO_STATUS: i64 = i64::MIN;

/// The `_exit` after the agent's, which may be a sanitizer's.
static NEXT_EXIT: AtomicUsize = AtomicUsize::new(0);

pub fn find_next_exit() {
    NEXT_EXIT.store(Library::NEXT.symbol(c"_exit").unwrap_or(0), SeqCst);
}

/// How a thread that cannot end the session itself has the polling thread do that.
pub struct ExitRequest {
    pid: u32,
    poller: Option<Thread>,
    status: AtomicI64,
    is_done: AtomicBool,
}

impl ExitRequest {
    pub fn new(poller: Option<Thread>) -> Self {
        Self { pid: std::process::id(), poller, status: NO_STATUS.into(), is_done: false.into() }
    }

    /// The exit status of the thread that waits, if one does.
    pub fn pending(&self) -> Option<c_int> {
        self.status.load(SeqCst).try_into().ok().filter(|_| !self.is_done.load(SeqCst))
    }

    /// Says that the session has ended.
    pub fn complete(&self) {
        self.is_done.store(true, SeqCst);
    }

    fn wait(&self, status: c_int) {
        // After `vfork`, the session is the parent's.
        let Some(poller) = self.poller.as_ref().filter(|_| self.pid == std::process::id()) else {
            return;
        };
        self.status.store(status.into(), SeqCst);
        poller.unpark();
        let is_inside = guest::Presence::of_this_thread().is_inside();
        let (start, timeout) =
            (Instant::now(), if is_inside { END_TIMEOUT_INSIDE } else { END_TIMEOUT });
        guest::uncancellable(|| {
            while !self.is_done.load(SeqCst) && start.elapsed() < timeout {
                std::thread::sleep(Duration::from_micros(200));
            }
        });
    }
}

/// What `_exit` does.
pub fn exit_at_once(status: c_int) -> ! {
    if let Some(session) = Session::running() {
        session.exit_request.wait(status);
    }
    // SAFETY: the address is null or that of `_exit`, and the system call takes a number.
    unsafe {
        let next: Option<extern "C" fn(c_int) -> !> = std::mem::transmute(NEXT_EXIT.load(SeqCst));
        if let Some(next) = next {
            next(status);
        }
        loop {
            libc::syscall(libc::SYS_exit_group, status);
        }
    }
}

extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    let Some(session) = Session::running() else { return };
    let end = || {
        let mut has_ended = session.has_ended.try_lock_for(POLL_TIMEOUT);
        if has_ended.is_none() {
            debug!("the polling thread is stuck, so the exit goes on without it");
        }
        if !has_ended.as_deref_mut().is_some_and(|has_ended| std::mem::replace(has_ended, true)) {
            session.end(status);
            let sink = session.sources.sink;
            sink.contain(|| sink.options.read_back.into_iter().for_each(|it| it(&sink.settings)));
        }
        session.exit_request.complete();
    };
    let end = || without_signals(|| guest::on_new_stack(|| guest::as_agent(end)));
    if guest::uncancellable(|| guest::enter(end)).is_none() {
        // A signal handler has called `exit`, and the code that it interrupted may hold any lock.
        session.exit_request.wait(status);
    }
}

/// Has the session end before the exit handlers registered so far, such as the driver's.
pub fn end_before_earlier_handlers() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    // SAFETY: the handler ignores its argument, and does its work only once.
    unsafe { on_exit(at_exit, std::ptr::null_mut()) };
}
