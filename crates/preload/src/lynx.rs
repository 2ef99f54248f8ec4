//! The functions of `lynx.h`, which documents them.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use warplens_lynx::{Counters, Instrumented, Launch};

thread_local! {
    static ERROR: RefCell<CString> = RefCell::default();
}

/// Gives null on failure, and leaves the cause for `lynx_error`.
fn boxed<T>(work: impl FnOnce() -> Result<T, String>) -> *mut T {
    match catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("a fault in warplens".into()))
    {
        Ok(value) => Box::into_raw(Box::new(value)),
        Err(cause) => {
            ERROR.set(CString::new(cause.replace('\0', "")).unwrap_or_default());
            std::ptr::null_mut()
        }
    }
}

/// # Safety
/// The pointer is null or a C string.
unsafe fn text(pointer: *const c_char, what: &str) -> Result<String, String> {
    // SAFETY: see above.
    (!pointer.is_null())
        .then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into())
        .ok_or(format!("{what} is null"))
}

/// # Safety
/// The pointer is null or has that many elements.
unsafe fn slice<'a, T>(pointer: *const T, count: usize) -> &'a [T] {
    // SAFETY: see above.
    if pointer.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(pointer, count) } }
}

#[unsafe(no_mangle)]
extern "C" fn lynx_error() -> *const c_char {
    ERROR.with_borrow(|error| error.as_ptr())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lynx_instrument(
    ptx: *const c_char,
    probes: *const *const c_char,
    count: usize,
) -> *mut Instrumented {
    // SAFETY: the header asks for a C string, and for that many more.
    boxed(|| unsafe {
        let probes = slice(probes, count)
            .iter()
            .map(|&probe| text(probe, "a probe"))
            .collect::<Result<Vec<_>, _>>()?;
        Instrumented::new(&text(ptx, "the PTX")?, &probes).map_err(|error| error.to_string())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lynx_launch(
    module: Option<&Instrumented>,
    kernel: *const c_char,
    grid: Option<&[u32; 3]>,
    block: Option<&[u32; 3]>,
    shared_bytes: u32,
    parameters: *const *mut c_void,
    count: usize,
) -> *mut Counters {
    // SAFETY: the header asks for the same as `Instrumented::launch` does.
    boxed(|| unsafe {
        let (module, (&grid, &block)) =
            module.zip(grid.zip(block)).ok_or("the module, the grid or the block is null")?;
        let launch = Launch { grid, block, shared_bytes };
        module
            .launch(&text(kernel, "the kernel's name")?, launch, slice(parameters, count))
            .map_err(|error| error.to_string())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lynx_counter(
    counters: Option<&Counters>,
    name: *const c_char,
    line: u32,
    value: Option<&mut u64>,
) -> c_int {
    // SAFETY: the header asks for a C string.
    let name = unsafe { text(name, "the name") }.unwrap_or_default();
    let found = counters.and_then(|counters| {
        if line == 0 { counters.total(&name) } else { counters.at_line(&name, line) }
    });
    found.zip(value).map(|(found, value)| *value = found).is_some().into()
}

#[unsafe(no_mangle)]
extern "C" fn lynx_global_mem(counters: Option<&Counters>, index: u64) -> u64 {
    counters.map_or(0, |counters| counters.global_mem(index))
}

#[unsafe(no_mangle)]
extern "C" fn lynx_dropped(counters: Option<&Counters>) -> u64 {
    counters.map_or(0, Counters::dropped)
}

#[unsafe(no_mangle)]
extern "C" fn lynx_free_counters(_: Option<Box<Counters>>) {}

#[unsafe(no_mangle)]
extern "C" fn lynx_free_module(_: Option<Box<Instrumented>>) {}
