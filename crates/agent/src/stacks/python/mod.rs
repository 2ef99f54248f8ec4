//! Reads CPython's stacks from its own structures. It never takes the interpreter's lock, and changes
//! no reference count.

pub mod layout;
mod lines;
mod walker;

use std::ffi::{CStr, c_char, c_int};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use warplens_symbols::live::{self, LoadedObject};

use self::layout::Layout;
pub use self::walker::Walker;
use super::memory::{Memory, Snapshot};
use crate::interpose::Library;
use crate::session::Sink;

/// An interpreter may have been loaded since one was last looked for.
static SHOULD_LOOK: AtomicBool = AtomicBool::new(true);

/// A program may load Python as a library at any time.
pub fn note_library(object: LoadedObject) {
    SHOULD_LOOK.fetch_or(object.file_name().starts_with(b"libpython"), Ordering::Relaxed);
}

pub struct Interpreter {
    pub library: Library,
    pub layout: Layout,
    /// The address of `PyCode_Type`.
    pub code_type: usize,
    /// The addresses of its machine code.
    pub code: Range<usize>,
    is_initialised: unsafe extern "C" fn() -> c_int,
    own_thread: unsafe extern "C" fn() -> usize,
    /// Whether a real stack has been found where the layout says.
    is_proven: OnceLock<bool>,
}

#[derive(Default)]
pub struct Finder {
    interpreter: OnceLock<Interpreter>,
    has_looked: AtomicBool,
}

impl Finder {
    /// Absent without Python, and for a version whose layout is not known.
    #[inline(always)]
    pub fn find(&self, sink: &Sink) -> Option<&Interpreter> {
        self.interpreter.get().or_else(|| {
            let is_due =
                SHOULD_LOOK.load(Ordering::Relaxed) || !self.has_looked.load(Ordering::Relaxed);
            is_due.then(|| self.look(sink))?
        })
    }

    /// The interpreter, if one has been found and has not turned out to be of another layout.
    pub fn found(&self) -> Option<&Interpreter> {
        self.interpreter.get().filter(|it| it.is_proven.get() != Some(&false))
    }

    #[cold]
    fn look(&self, sink: &Sink) -> Option<&Interpreter> {
        SHOULD_LOOK.store(false, Ordering::Relaxed);
        let found = Interpreter::find(sink).map(|found| self.interpreter.get_or_init(|| found));
        self.has_looked.store(true, Ordering::Relaxed);
        found
    }
}

fn say_unknown(sink: &Sink, what: &str) {
    sink.notice(format!(
        "Python's frames are not recorded for {what}: use a standard build of CPython 3.9 to 3.15"
    ));
}

impl Interpreter {
    fn find(sink: &Sink) -> Option<Self> {
        let in_library = || {
            let start = |object: LoadedObject| Some(object.segments(libc::PT_LOAD).next()?.1.start);
            Library::holding(live::find_object(|it| {
                it.file_name().starts_with(b"libpython").then(|| start(it))?
            })?)
        };
        if Library::DEFAULT.symbol(c"PyPy_GetVersion").is_some() {
            say_unknown(sink, "PyPy");
        }
        let library = Library::DEFAULT
            .symbol(c"Py_GetVersion")
            .map(|_| Library::DEFAULT)
            .or_else(in_library)?;
        // SAFETY: these functions have had these signatures in every version, and need no lock.
        unsafe {
            let version: unsafe extern "C" fn() -> *const c_char =
                std::mem::transmute(library.symbol(c"Py_GetVersion")?);
            let version = CStr::from_ptr(version()).to_string_lossy();
            let Some(layout) = layout::of_version(&version) else {
                say_unknown(
                    sink,
                    &format!("Python {}", version.split(" (").next()?.split(" |").next()?),
                );
                return None;
            };
            let own_thread = library.symbol(c"PyGILState_GetThisThreadState")?;
            Some(Self {
                library,
                layout,
                code_type: library.symbol(c"PyCode_Type")?,
                code: live::segment_at(own_thread)?,
                is_initialised: std::mem::transmute::<usize, unsafe extern "C" fn() -> c_int>(
                    library.symbol(c"Py_IsInitialized")?,
                ),
                own_thread: std::mem::transmute::<usize, unsafe extern "C" fn() -> usize>(
                    own_thread,
                ),
                is_proven: OnceLock::new(),
            })
        }
    }

    /// Python frees the states of other threads as it ends, after it has said that it is ending.
    pub fn is_running(&self) -> bool {
        // SAFETY: it reads one global variable.
        unsafe { (self.is_initialised)() != 0 }
    }

    /// This thread's state, if it has one and the layout fits it.
    #[inline]
    fn own_thread(&self, sink: &Sink) -> Option<usize> {
        // SAFETY: it reads one thread-local variable.
        let thread = Some(self.is_running().then(|| unsafe { (self.own_thread)() })?)
            .filter(|&it| it != 0)?;
        self.is_proven.get().copied().or_else(|| self.prove(thread, sink))?.then_some(thread)
    }

    /// Reads the thread's stack in a way that cannot crash. Absent while it has no frames to judge by.
    #[cold]
    fn prove(&self, thread: usize, sink: &Sink) -> Option<bool> {
        let (memory, mut frames) = (Snapshot::of(std::process::id()), Vec::new());
        // SAFETY: it takes no arguments and cannot fail.
        let own_id = unsafe { libc::pthread_self() } as usize;
        let fits = match memory.word(thread + self.layout.thread_id) {
            // A sandbox may forbid such reads. The version is then all there is to go by.
            None => true,
            Some(id) if id != own_id => false,
            Some(_) => {
                match walker::walk(&self.layout, self.code_type, &memory, thread, &mut frames) {
                    Some(_) if frames.is_empty() => return None,
                    walked => walked.is_some(),
                }
            }
        };
        if !fits {
            say_unknown(sink, "this build of Python");
        }
        Some(*self.is_proven.get_or_init(|| fits))
    }
}
