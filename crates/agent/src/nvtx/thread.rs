//! What the agent keeps for each thread that calls NVTX.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use warplens_record::{Annotation, Capture, Edges, Event, Oddity};

use super::labels::Labels;
use super::memory::Memory;
use super::quick;
use super::ranges::Ranges;
use super::repeat::Repeats;
use crate::clock::Clock;
use crate::guest::{self, Presence};
use crate::session::Session;

pub struct Thread {
    /// The session that the labels were recorded in; a forked child has another.
    session: *const Session,
    shortcut: Option<Shortcut>,
    pub clock: Clock,
    pub memory: Memory,
    pub labels: Labels,
    pub repeats: Repeats,
    pub ranges: Ranges,
}

type Shortcut = (Edges, &'static Presence);

pub struct Local {
    /// Has no destructor, so it still works in static destructors and exit handlers.
    pub thread: RefCell<ManuallyDrop<Thread>>,
    /// Present while the thread's session is the current one and records everything, and `thread`
    /// is not borrowed.
    pub shortcut: Cell<Option<Shortcut>>,
}

thread_local! {
    static LOCAL: Local = const {
        Local { thread: RefCell::new(ManuallyDrop::new(Thread::new())), shortcut: Cell::new(None) }
    };
}

/// One NVTX call in progress.
pub struct Caller<'a> {
    pub session: &'static Session,
    pub thread: &'a mut Thread,
    pub was_odd: Cell<bool>,
}

#[inline(always)]
pub fn local<'a>() -> &'a Local {
    // SAFETY: a thread's own variable outlives its calls. With the work inside `with`, none of it
    // would be inlined.
    unsafe { &*LOCAL.with(std::ptr::from_ref) }
}

/// Does the work of one NVTX call. The result is absent if it could not be done.
#[inline(always)]
pub fn call<T>(work: impl FnOnce(&mut Caller) -> T) -> Option<T> {
    let local = local();
    let inside = || {
        let mut thread = local.thread.try_borrow_mut().ok().or_else(turn_away)?;
        local.shortcut.set(None);
        let session = match Session::running() {
            Some(session) if std::ptr::eq(thread.session, session) => session,
            _ => thread.join()?,
        };
        let mut result = None;
        let mut caller = Caller { session, thread: &mut thread, was_odd: Cell::new(false) };
        session.contain(
            #[inline(always)]
            || result = Some(work(&mut caller)),
        );
        // A signal handler may have forked meanwhile.
        local.shortcut.set(thread.shortcut.filter(|_| Session::running().is_some()));
        result
    };
    guest::keeping_errno(|| guest::enter(inside)).unwrap_or_else(turn_away)
}

#[cold]
fn turn_away<T>() -> Option<T> {
    Session::turn_away_nvtx();
    None
}

impl Caller<'_> {
    pub fn record(&self, annotation: Annotation) {
        self.session.writer.record(&Event::Annotation(annotation));
    }

    #[cold]
    pub fn note(&self, oddity: Oddity) {
        self.was_odd.set(true);
        if self.session.window.is_open() {
            self.record(Annotation::Oddity(oddity));
        }
    }
}

impl Thread {
    const fn new() -> Self {
        Self {
            session: std::ptr::null(),
            shortcut: None,
            clock: Clock::new(),
            memory: Memory::new(),
            labels: Labels::new(),
            repeats: Repeats::new(),
            ranges: Ranges::new(),
        }
    }

    #[cold]
    fn join(&mut self) -> Option<&'static Session> {
        extern "C" fn free(_: *mut c_void) {
            quick::leave_seat();
            guest::enter(|| local().thread.try_borrow_mut().map(|mut it| **it = Thread::new()));
        }
        extern "C" fn leave_to_parent() {
            local().shortcut.set(None);
            quick::clear_seats();
        }
        static AT_THREAD_EXIT: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
        let session = Session::get()?;
        // SAFETY: `free` ignores its argument, which only has to be non-null for it to run.
        // Both handlers are plain functions.
        unsafe {
            let key = AT_THREAD_EXIT.get_or_init(|| {
                libc::pthread_atfork(None, None, Some(leave_to_parent));
                let mut key = 0;
                (libc::pthread_key_create(&mut key, Some(free)) == 0).then_some(key)
            });
            if key.is_some_and(|key| libc::pthread_setspecific(key, std::ptr::dangling()) == 0) {
                quick::take_seat();
            }
        }
        self.session = session;
        let shortcut = (session.writer.edges(), Presence::of_this_thread());
        self.shortcut = (session.settings.capture == Capture::All).then_some(shortcut);
        (self.labels, self.repeats) = (Labels::new(), Repeats::new());
        self.ranges.disown();
        Some(session)
    }
}
