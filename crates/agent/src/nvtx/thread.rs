//! What the agent keeps for each thread that calls NVTX.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use warplens_record::{Annotation, Event, Oddity};

use super::labels::Labels;
use super::memory::Memory;
use super::ranges::Ranges;
use crate::session::Session;

pub struct Thread {
    /// The session that the labels were recorded in; a forked child has another.
    session: *const Session,
    pub memory: Memory,
    pub labels: Labels,
    pub ranges: Ranges,
}

struct Local {
    /// Has no destructor, so it still works in static destructors and exit handlers.
    thread: RefCell<ManuallyDrop<Thread>>,
    nested_calls: Cell<u32>,
}

thread_local! {
    static LOCAL: Local = const {
        Local { thread: RefCell::new(ManuallyDrop::new(Thread::new())), nested_calls: Cell::new(0) }
    };
}

/// One NVTX call in progress.
pub struct Caller<'a> {
    pub session: &'static Session,
    pub thread: &'a mut Thread,
}

/// Does the work of one NVTX call. The result is absent if it could not be done.
#[inline]
pub fn call<T>(work: impl FnOnce(&mut Caller) -> T) -> Option<T> {
    // SAFETY: the pointer is to this thread's `errno`, which the program must find as it left it.
    let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let mut result = None;
    LOCAL.with(|local| {
        let Ok(mut thread) = local.thread.try_borrow_mut() else {
            return local.nested_calls.update(|count| count.saturating_add(1));
        };
        let Some(session) = Session::running().or_else(Session::get) else { return };
        session.contain(|| {
            if !std::ptr::eq(thread.session, session) {
                thread.join(session);
            }
            let mut caller = Caller { session, thread: &mut thread };
            result = Some(work(&mut caller));
            (0..local.nested_calls.take()).for_each(|_| caller.note(Oddity::NestedCall));
        });
    });
    // SAFETY: as above.
    unsafe { *errno = saved };
    result
}

impl Caller<'_> {
    #[inline]
    pub fn record(&self, annotation: Annotation) {
        self.session.writer.record(&Event::Annotation(annotation));
    }

    #[cold]
    pub fn note(&self, oddity: Oddity) {
        if self.session.window.is_open() {
            self.record(Annotation::Oddity(oddity));
        }
    }
}

impl Thread {
    const fn new() -> Self {
        Self {
            session: std::ptr::null(),
            memory: Memory::new(),
            labels: Labels::new(),
            ranges: Ranges::new(),
        }
    }

    #[cold]
    fn join(&mut self, session: &Session) {
        extern "C" fn free(_: *mut c_void) {
            LOCAL.with(|local| {
                if let Ok(mut thread) = local.thread.try_borrow_mut() {
                    **thread = Thread::new();
                }
            });
        }
        static AT_THREAD_EXIT: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
        // SAFETY: `free` ignores its argument, which only has to be non-null for it to run.
        unsafe {
            let key = AT_THREAD_EXIT.get_or_init(|| {
                let mut key = 0;
                (libc::pthread_key_create(&mut key, Some(free)) == 0).then_some(key)
            });
            key.map(|key| libc::pthread_setspecific(key, std::ptr::dangling()));
        }
        (self.session, self.labels) = (session, Labels::new());
        self.ranges.disown();
    }
}
