//! Finds the user's lines behind the Python files that `torch.compile` generates.
//!
//! PyTorch keeps a traceback for each stretch of such a file, in `PyCodeCache.linemaps`. Reading that
//! takes the interpreter's lock, which a launch must not. So Python is asked to call back on its main
//! thread, between two instructions. The callback only looks things up, and runs no Python code.

use std::ffi::{CStr, CString, c_char, c_int, c_long};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use warplens_record::{Event, GeneratedFile, is_generated_by_inductor};

use super::hooks::inside;
use crate::guest::debug;
use crate::interpose::Library;
use crate::stacks::Stacks;

#[derive(Default)]
pub struct GeneratedFiles {
    seen: Mutex<FxHashSet<String>>,
    unread: Mutex<Vec<String>>,
}

/// Calls a function of Python's C interface: `python!(library, Name(value => Type, …) -> Result)`.
macro_rules! python {
    ($library:expr, $name:ident($($value:expr => $type:ty),*) -> $result:ty) => {{
        let symbol = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()).ok();
        let address = symbol.and_then(|symbol| $library.symbol(symbol));
        address.map(|it| std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> $result>(it)($($value),*))
    }};
}

impl GeneratedFiles {
    /// The thread is within Python, so the interpreter is running.
    pub fn note(&self, stacks: &Stacks, file: &str) {
        let Some(interpreter) = stacks.python.found() else { return };
        if !is_generated_by_inductor(file) || !self.seen.lock().insert(file.into()) {
            return;
        }
        self.unread.lock().push(file.into());
        // SAFETY: any thread may call it, without the interpreter's lock.
        let status = unsafe {
            python!(interpreter.library, Py_AddPendingCall(read_unread => extern "C" fn(usize) -> c_int, 0 => usize) -> c_int)
        };
        if status != Some(0) {
            debug!(
                "Python takes no more pending calls, so {file} is left to one that it has taken"
            );
        }
    }
}

extern "C" fn read_unread(_: usize) -> c_int {
    inside(|torch| {
        let (library, writer) = (torch.stacks.python.found()?.library, torch.sink.writer);
        let files = std::mem::take(&mut *torch.generated_files.unread.lock());
        for file in files {
            // SAFETY: a pending call holds the interpreter's lock, and starts with no error set.
            let tracebacks = unsafe {
                let tracebacks = read(library, &file);
                python!(library, PyErr_Clear() -> ());
                tracebacks
            };
            let tracebacks = tracebacks
                .into_iter()
                .flatten()
                .map(|(line, text)| (line, writer.intern(&text)))
                .collect();
            torch.sink.record(Event::GeneratedFile(GeneratedFile {
                file: writer.intern(&file),
                tracebacks,
            }));
        }
        Some(())
    });
    0
}

/// A reference that is given up when it is dropped, under the interpreter's lock.
struct Object(Library, usize);

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the reference is this one's own.
        unsafe { python!(self.0, Py_DecRef(self.1 => usize) -> ()) };
    }
}

/// The entry of a file is a tuple of line numbers, and then one of tracebacks.
///
/// # Safety
/// The thread holds the interpreter's lock.
unsafe fn read(library: Library, file: &str) -> Option<Vec<(u32, String)>> {
    let owned = |object: Option<usize>| object.filter(|&it| it != 0).map(|it| Object(library, it));
    // SAFETY: each object is one that Python has just given out, and the names are C strings.
    unsafe {
        let entry = |of: usize, key: &CStr| {
            python!(library, PyDict_GetItemString(of => usize, key.as_ptr() => *const c_char) -> usize).filter(|&it| it != 0)
        };
        let attribute = |of: usize, name: &CStr| {
            owned(
                python!(library, PyObject_GetAttrString(of => usize, name.as_ptr() => *const c_char) -> usize),
            )
        };
        let item = |of: usize, index| {
            owned(python!(library, PySequence_GetItem(of => usize, index => isize) -> usize))
        };
        let module = entry(
            python!(library, PyImport_GetModuleDict() -> usize)?,
            c"torch._inductor.codecache",
        )?;
        let maps = attribute(attribute(module, c"PyCodeCache")?.1, c"linemaps")?;
        let map = entry(maps.1, &CString::new(file).ok()?)?;
        let (lines, tracebacks) = (item(map, 0)?, item(map, 1)?);
        let stretch = |index| {
            let (line, traceback) = (item(lines.1, index)?, item(tracebacks.1, index)?);
            let line =
                python!(library, PyLong_AsLong(line.1 => usize) -> c_long)?.try_into().ok()?;
            let text = python!(library, PyUnicode_AsUTF8(traceback.1 => usize) -> *const c_char)?;
            // Code that the compiler added has `None` for a traceback.
            python!(library, PyErr_Clear() -> ());
            Some((
                line,
                if text.is_null() {
                    String::new()
                } else {
                    CStr::from_ptr(text).to_string_lossy().into()
                },
            ))
        };
        Some((0..).map_while(stretch).collect())
    }
}
