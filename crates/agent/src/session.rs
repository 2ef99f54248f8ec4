//! The agent's state in one process, from the first wrapped call to the exit.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering};
use std::sync::{Once, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use warplens_record::{
    Annotation, Event, Oddity, Settings, Writer, host_name, now_ns, without_signals,
};

use crate::cuda::Cuda;
use crate::sudden_exit::ExitRequest;
use crate::window::Window;
use crate::{guest, interpose, nvtx, process};

const GATHER_INTERVAL: Duration = Duration::from_millis(10);
const END_PATIENCE: Duration = Duration::from_secs(2);

pub struct Session {
    pub settings: Settings,
    pub writer: &'static Writer,
    pub cuda: Cuda,
    pub motion: crate::motion::Motion,
    pub openacc: crate::openacc::OpenAcc,
    pub nvtx: nvtx::Handles,
    pub window: Window,
    pub exit_request: ExitRequest,
    /// Calls that [`guest::enter`] turned away, and that the recording does not mention yet.
    turned_away: AtomicU64,
    turned_away_nvtx: AtomicU64,
    notices: Mutex<FxHashSet<String>>,
    last_number: AtomicU32,
    /// Held while the background thread works, so that the exit does not cut it short.
    has_ended: Mutex<bool>,
}

/// A forked child drops this pointer, and with it every lock that another thread may have held.
static CURRENT: AtomicPtr<OnceLock<Option<Session>>> = AtomicPtr::new(std::ptr::null_mut());
static IS_FORK_OF_CUPTI: AtomicBool = AtomicBool::new(false);

#[inline]
fn cell() -> Option<&'static OnceLock<Option<Session>>> {
    // SAFETY: the pointer is null or comes from a leaked box.
    unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
}

impl Session {
    /// Starts one if need be. Absent outside `warplens run`, or if the recording cannot be written.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        match cell().and_then(OnceLock::get) {
            Some(session) => session.as_ref(),
            None => Self::get_first(),
        }
    }

    #[cold]
    fn get_first() -> Option<&'static Self> {
        let start = || {
            let new = Box::into_raw(Box::default());
            let (success, failure) = (Ordering::AcqRel, Ordering::Acquire);
            let _ = CURRENT.compare_exchange(std::ptr::null_mut(), new, success, failure);
            let start = || interpose::as_agent(|| catch_unwind(Self::start).ok().flatten());
            cell()?.get_or_init(start).as_ref()
        };
        guest::uncancellable(|| without_signals(|| guest::on_new_stack(start)))
    }

    #[inline]
    pub fn running() -> Option<&'static Self> {
        cell()?.get()?.as_ref()
    }

    fn start() -> Option<Self> {
        static HANDLERS: Once = Once::new();
        HANDLERS.call_once(|| {
            std::panic::set_hook(Box::new(|_| {}));
            // SAFETY: the handler is a plain function of a library that is never unloaded.
            unsafe { libc::pthread_atfork(None, None, Some(forget_in_child)) };
            end_before_earlier_handlers();
        });
        let settings = Settings::from_environment().or_else(crate::lynx::settings)?;
        let directories =
            [&settings.directory].into_iter().chain(&settings.inbox).cloned().collect();
        let inside = |life: &mut dyn FnMut()| _ = guest::enter(life);
        let writer = Writer::create_in_any(directories, &process::describe(), inside).ok()?;
        // No command runs on this host to do it.
        if settings.host.as_ref().is_some_and(|host| *host != host_name()) {
            writer.sweep_spools();
        }
        let exit_request = ExitRequest::new();
        // Without this thread, the exit gathers all that the device has done.
        if let Ok(thread) = process::spawn(serve) {
            let _ = exit_request.server.set(thread);
        }
        Some(Self {
            cuda: Cuda::new(IS_FORK_OF_CUPTI.load(Ordering::Relaxed)),
            nvtx: Default::default(),
            window: Window::new(settings.capture.clone(), writer),
            motion: Default::default(),
            openacc: Default::default(),
            settings,
            writer,
            exit_request,
            turned_away: AtomicU64::new(0),
            turned_away_nvtx: AtomicU64::new(0),
            notices: Mutex::default(),
            last_number: AtomicU32::new(0),
            has_ended: Mutex::new(false),
        })
    }

    pub fn record(&self, event: Event) {
        if self.window.admits(&event) {
            self.writer.record(&event);
        }
    }

    /// Says once what is missing from the recording.
    pub fn notice(&self, text: impl Into<String>) {
        let text = text.into();
        if self.notices.lock().insert(text.clone()) {
            self.record(Event::Notice { text });
        }
    }

    /// Counts a call that came while its thread was inside the agent. It takes no lock.
    pub fn turn_away() {
        Self::running().inspect(|session| _ = session.turned_away.fetch_add(1, Ordering::Relaxed));
    }

    /// The same for a call of NVTX, which counts as an oddity of the program's.
    pub fn turn_away_nvtx() {
        Self::running().inspect(|it| _ = it.turned_away_nvtx.fetch_add(1, Ordering::Relaxed));
    }

    /// For the ids of kernels and site lists.
    pub fn next_number(&self) -> u32 {
        self.last_number.fetch_add(1, Ordering::Relaxed)
    }

    /// Runs agent code where a panic must not escape.
    #[inline]
    pub fn contain(&self, work: impl FnOnce()) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
            let cause = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref().copied());
            self.notice(format!(
                "Events may be missing after a fault in warplens: {}",
                cause.unwrap_or("unknown")
            ));
        }
    }

    /// Does rare and heavy work on a program's thread, and records how long that took.
    pub fn record_overhead<T>(&self, work: impl FnOnce() -> T) -> T {
        let start_ns = now_ns();
        let result = guest::with_room(|| process::without_size_signal(work));
        self.record(Event::Overhead { start_ns, end_ns: now_ns() });
        result
    }

    fn record_turned_away(&self) {
        if let count @ 1.. = self.turned_away.swap(0, Ordering::Relaxed) {
            let what = "calls that a signal handler made while warplens was at work".into();
            self.record(Event::Lost { what, count });
        }
        let nested = self.turned_away_nvtx.swap(0, Ordering::Relaxed);
        for _ in (0..nested).filter(|_| self.window.is_open()) {
            self.writer.record(&Event::Annotation(Annotation::Oddity(Oddity::NestedCall)));
        }
    }

    /// Records what is left, and ends the stream.
    fn end(&'static self, status: c_int) {
        self.contain(|| self.cuda.gather_all(self));
        self.contain(|| {
            crate::motion::sharing::record_networks(self);
            self.record_turned_away();
            // The parent sees only the low byte.
            if let code @ 1.. = status as u8 {
                self.record(Event::Failed { code });
            }
        });
        self.contain(|| self.writer.finish());
    }
}

/// It wakes by the clock alone: a thread that the program wakes may be put on the program's core.
fn serve() {
    loop {
        std::thread::park_timeout(GATHER_INTERVAL);
        let Some(session) = Session::running() else { continue };
        if process::are_only_ours_left() {
            // The last thread to end does this. The writing thread must not, as the program's exit
            // handlers would find none of their descriptors there.
            guest::outside(|| std::process::exit(0));
        }
        let mut has_ended = session.has_ended.lock();
        if *has_ended {
            return;
        }
        if let Some(status) = session.exit_request.pending() {
            *has_ended = true;
            session.end(status);
            session.exit_request.complete();
        } else {
            session.contain(|| session.cuda.gather(session));
            session.contain(|| session.record_turned_away());
        }
    }
}

extern "C" fn forget_in_child() {
    let has_cupti = Session::running().is_some_and(|session| session.cuda.has_cupti());
    IS_FORK_OF_CUPTI.fetch_or(has_cupti, Ordering::Relaxed);
    CURRENT.store(std::ptr::null_mut(), Ordering::Release);
}

extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    let Some(session) = Session::running() else { return };
    let end = || {
        // The background thread may be stuck in the driver; the program's exit must not be.
        let mut has_ended = session.has_ended.try_lock_for(END_PATIENCE);
        if !has_ended.as_deref_mut().is_some_and(|has_ended| std::mem::replace(has_ended, true)) {
            session.end(status);
            session.contain(|| crate::lynx::finish(&session.settings));
        }
        session.exit_request.complete();
    };
    let end = || without_signals(|| guest::on_new_stack(|| interpose::as_agent(end)));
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
