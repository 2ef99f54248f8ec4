//! What the agent keeps for each thread that calls NVTX.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use warplens_record::{Annotation, Capture, Edges, Event, Oddity};

use super::labels::Labels;
use super::memory::Memory;
use super::quick;
use super::ranges::Ranges;
use super::repeat::Repeats;
use crate::clock::Clock;
use crate::session::Session;

pub struct Thread {
    /// The session that the labels were recorded in; a forked child has another.
    session: *const Session,
    /// The program must find it as it left it.
    errno: *const Cell<c_int>,
    pub clock: Clock,
    pub memory: Memory,
    pub labels: Labels,
    pub repeats: Repeats,
    pub ranges: Ranges,
}

pub struct Local {
    /// Has no destructor, so it still works in static destructors and exit handlers.
    pub thread: RefCell<ManuallyDrop<Thread>>,
    /// Present while the thread's session is the current one, and records everything.
    pub edges: Cell<Option<Edges>>,
    pub nested_calls: Cell<u32>,
}

thread_local! {
    static LOCAL: Local = const {
        Local { thread: RefCell::new(ManuallyDrop::new(Thread::new())), edges: Cell::new(None), nested_calls: Cell::new(0) }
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
    let Ok(mut thread) = local.thread.try_borrow_mut() else {
        local.nested_calls.update(|count| count.saturating_add(1));
        return None;
    };
    let session = match Session::running() {
        Some(session) if std::ptr::eq(thread.session, session) => session,
        _ => thread.join()?,
    };
    // SAFETY: `join` took the address of this thread's `errno`.
    let errno = unsafe { &*thread.errno };
    let (saved, mut result) = (errno.get(), None);
    let mut caller = Caller { session, thread: &mut thread, was_odd: Cell::new(false) };
    session.contain(
        #[inline(always)]
        || {
            result = Some(work(&mut caller));
            if local.nested_calls.get() > 0 {
                (0..local.nested_calls.take()).for_each(|_| caller.note(Oddity::NestedCall));
            }
        },
    );
    errno.set(saved);
    result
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
            errno: std::ptr::null(),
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
            LOCAL.with(|local| {
                if let Ok(mut thread) = local.thread.try_borrow_mut() {
                    **thread = Thread::new();
                }
            });
        }
        extern "C" fn leave_to_parent() {
            local().edges.set(None);
            quick::clear_seats();
        }
        static AT_THREAD_EXIT: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
        // SAFETY: `free` ignores its argument, which only has to be non-null for it to run.
        // Both handlers are plain functions, and `errno` is this thread's own.
        let session = unsafe {
            self.errno = libc::__errno_location().cast();
            let saved = (*self.errno).get();
            let session = Session::get();
            let key = AT_THREAD_EXIT.get_or_init(|| {
                libc::pthread_atfork(None, None, Some(leave_to_parent));
                let mut key = 0;
                (libc::pthread_key_create(&mut key, Some(free)) == 0).then_some(key)
            });
            if key.is_some_and(|key| libc::pthread_setspecific(key, std::ptr::dangling()) == 0) {
                quick::take_seat();
            }
            (*self.errno).set(saved);
            session?
        };
        self.session = session;
        local()
            .edges
            .set((session.settings.capture == Capture::All).then(|| session.writer.edges()));
        (self.labels, self.repeats) = (Labels::new(), Repeats::new());
        self.ranges.disown();
        Some(session)
    }
}
