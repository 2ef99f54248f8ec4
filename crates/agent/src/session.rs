//! The agent's state in one process, from the first wrapped call to the exit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};
use std::sync::{Once, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use warplens_record::{Event, Settings, Writer, now_ns};

use crate::cuda::Cuda;
use crate::sudden_exit::Farewell;
use crate::window::Window;
use crate::{interpose, nvtx, process};

const SHORTEST_SLEEP: Duration = Duration::from_millis(1);
const LONGEST_SLEEP: Duration = Duration::from_millis(20);
/// Draining more often than that takes costs less than fresh memory for the spool.
const CHUNKS_PER_DRAIN: usize = 16;

pub struct Session {
    pub settings: Settings,
    pub writer: &'static Writer,
    pub cuda: Cuda,
    pub motion: crate::motion::Motion,
    pub openacc: crate::openacc::OpenAcc,
    pub nvtx: nvtx::Handles,
    pub window: Window,
    pub farewell: Farewell,
    notices: Mutex<FxHashSet<String>>,
    last_number: AtomicU32,
    /// Held while the background thread works, so that the exit does not cut it short.
    has_ended: Mutex<bool>,
}

/// A forked child drops this pointer, and with it every lock that another thread may have held.
static CURRENT: AtomicPtr<OnceLock<Option<Session>>> = AtomicPtr::new(std::ptr::null_mut());
static HAS_STARTED_DRIVER: AtomicBool = AtomicBool::new(false);
static IS_FORK_OF_CUPTI: AtomicBool = AtomicBool::new(false);

#[inline]
fn cell() -> Option<&'static OnceLock<Option<Session>>> {
    // SAFETY: the pointer is null or comes from a leaked box.
    unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
}

impl Session {
    /// Starts one if need be. Absent outside `warplens run`, or if the recording cannot be written.
    pub fn get() -> Option<&'static Self> {
        if cell().is_none() {
            let new = Box::into_raw(Box::default());
            let _ = CURRENT.compare_exchange(
                std::ptr::null_mut(),
                new,
                Ordering::AcqRel,
                Ordering::Acquire,
            );
        }
        cell()?.get_or_init(|| catch_unwind(Self::start).ok().flatten()).as_ref()
    }

    #[inline]
    pub fn running() -> Option<&'static Self> {
        cell()?.get()?.as_ref()
    }

    fn start() -> Option<Self> {
        static HANDLERS: Once = Once::new();
        HANDLERS.call_once(|| {
            std::panic::set_hook(Box::new(|_| {}));
            // SAFETY: the handlers are plain functions of a library that is never unloaded.
            unsafe {
                libc::pthread_atfork(None, None, Some(forget_in_child));
                libc::atexit(end);
            }
        });
        let settings = Settings::from_environment().or_else(crate::lynx::settings)?;
        let writer = Writer::create(&settings.directory, &process::describe()).ok()?;
        // Without this thread, recording threads drain their own chunks and the exit does the rest.
        let _ = process::spawn(serve);
        Some(Self {
            cuda: Cuda::new(IS_FORK_OF_CUPTI.load(Ordering::Relaxed)),
            nvtx: Default::default(),
            window: Window::new(settings.capture.clone(), writer),
            motion: Default::default(),
            openacc: Default::default(),
            settings,
            writer,
            farewell: Farewell::new(),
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

    pub fn record_overhead<T>(&self, work: impl FnOnce() -> T) -> T {
        let start_ns = now_ns();
        let result = work();
        self.record(Event::Overhead { start_ns, end_ns: now_ns() });
        result
    }
}

/// It wakes by the clock alone: a thread that the program wakes may be put on the program's core.
fn serve() {
    let mut sleep = SHORTEST_SLEEP;
    loop {
        std::thread::sleep(sleep);
        let Some(session) = Session::running() else { continue };
        let has_ended = session.has_ended.lock();
        // Ours must not keep alive a process whose own threads have all exited.
        if *has_ended || process::is_last_thread() {
            return;
        }
        session.contain(|| {
            session.cuda.gather(session);
            let is_busy = session.writer.drain() > CHUNKS_PER_DRAIN;
            sleep = if is_busy { sleep / 2 } else { sleep * 5 / 4 }
                .clamp(SHORTEST_SLEEP, LONGEST_SLEEP);
        });
        session.farewell.serve(|| session.contain(|| session.cuda.gather_all(session)));
    }
}

extern "C" fn forget_in_child() {
    let has_cupti = Session::running().is_some_and(|session| session.cuda.has_cupti());
    IS_FORK_OF_CUPTI.fetch_or(has_cupti, Ordering::Relaxed);
    CURRENT.store(std::ptr::null_mut(), Ordering::Release);
}

extern "C" fn end() {
    let Some(session) = Session::running() else { return };
    // The background thread may be stuck in the driver; the program's exit must not be.
    let mut has_ended = session.has_ended.try_lock_for(Duration::from_secs(2));
    if !has_ended.as_deref_mut().is_some_and(|has_ended| std::mem::replace(has_ended, true)) {
        interpose::as_agent(|| session.contain(|| session.cuda.gather_all(session)));
        session.contain(|| session.writer.finish());
        interpose::as_agent(|| session.contain(|| crate::lynx::finish(&session.settings)));
    }
    session.farewell.waive();
}

/// Has the session end before the exit handlers registered so far, such as the driver's. It is
/// called when the driver starts.
pub fn end_before_earlier_handlers() {
    HAS_STARTED_DRIVER.store(true, Ordering::Relaxed);
    // SAFETY: `end` is a plain function, and does its work only once.
    unsafe { libc::atexit(end) };
}

pub fn has_started_driver() -> bool {
    HAS_STARTED_DRIVER.load(Ordering::Relaxed)
}
