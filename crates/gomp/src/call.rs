//! One call on its way to libgomp.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use warplens_acc::Runtime;

use crate::trampoline::replay;
use crate::{Directive, Signature};

const REGISTERS: usize = 6;

/// The caller's stack arguments follow it.
#[repr(C)]
pub(crate) struct Frame {
    registers: [usize; REGISTERS],
    return_address: usize,
}

/// One wrapped function.
pub struct Entry {
    symbol: &'static CStr,
    signature: Signature,
    handler: fn(&Call),
    next: OnceLock<Target>,
}

#[derive(Clone, Copy)]
struct Target {
    address: usize,
    runtime: Runtime,
    /// Where its library is loaded.
    base: usize,
}

impl Entry {
    #[doc(hidden)]
    pub const fn new(symbol: &'static str, signature: Signature, handler: fn(&Call)) -> Self {
        let Ok(symbol) = CStr::from_bytes_with_nul(symbol.as_bytes()) else { unreachable!() };
        Self { symbol, signature, handler, next: OnceLock::new() }
    }

    /// What the caller would have been linked to. A plug-in's runtime is in its own scope only.
    fn target(&self, caller: usize) -> Option<Target> {
        let describe = |address| Target {
            address,
            runtime: Runtime::of(address),
            base: library_at(address).dli_fbase as usize,
        };
        self.next.get().copied().or_else(|| match symbol(libc::RTLD_NEXT, self.symbol) {
            Some(address) => Some(describe(address)).inspect(|&next| _ = self.next.set(next)),
            None => symbol_near(caller, self.symbol).map(describe),
        })
    }
}

fn symbol(library: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: the handle is open or `RTLD_NEXT`; our own error must not be left for the program.
    unsafe {
        let address = libc::dlsym(library, name.as_ptr()) as usize;
        if address == 0 {
            libc::dlerror();
        }
        (address != 0).then_some(address)
    }
}

fn library_at(address: usize) -> libc::Dl_info {
    // SAFETY: `dladdr` takes any address, and fills in the zeroed description if it knows it.
    unsafe {
        let mut description = std::mem::zeroed();
        libc::dladdr(address as *const c_void, &mut description);
        description
    }
}

/// Looks in the library that holds an address, and in those that it needs.
fn symbol_near(address: usize, name: &CStr) -> Option<usize> {
    // SAFETY: only a library that is loaded already is opened.
    unsafe {
        let library = libc::dlopen(
            library_at(address).dli_fname.as_ref()?,
            libc::RTLD_LAZY | libc::RTLD_NOLOAD,
        );
        if library.is_null() {
            libc::dlerror();
            return None;
        }
        let found = symbol(library, name);
        libc::dlclose(library);
        found
    }
}

pub struct Call {
    entry: &'static Entry,
    frame: *const Frame,
    target: Target,
    result: Cell<Option<usize>>,
}

/// Returned in two registers.
#[repr(C)]
pub(crate) struct Outcome {
    result: usize,
    jump_to: usize,
}

pub(crate) unsafe extern "C" fn route(entry: &'static Entry, frame: *const Frame) -> Outcome {
    // SAFETY: the trampoline has just built the frame.
    let Some(target) = entry.target(unsafe { (*frame).return_address }) else {
        return Outcome { result: 0, jump_to: 0 };
    };
    let call = Call { entry, frame, target, result: Cell::new(None) };
    let _ = catch_unwind(AssertUnwindSafe(|| (entry.handler)(&call)));
    match call.result.get() {
        Some(result) => Outcome { result, jump_to: 0 },
        None => Outcome { result: 0, jump_to: target.address },
    }
}

impl Call {
    /// Whether it goes straight to libgomp, rather than to another runtime or wrapper.
    pub fn is_to_gcc(&self) -> bool {
        self.target.runtime == Runtime::Gcc
    }

    pub fn return_address(&self) -> usize {
        // SAFETY: the frame lasts as long as the call.
        unsafe { (*self.frame).return_address }
    }

    /// Tells apart two copies of the runtime in one process.
    pub fn runtime_base(&self) -> usize {
        self.target.base
    }

    /// Another function of the runtime that is called.
    pub fn runtime_function(&self, name: &CStr) -> Option<usize> {
        symbol_near(self.target.address, name)
    }

    /// An argument, whose upper half is arbitrary if it is an `int`.
    ///
    /// # Safety
    /// The caller passed that many.
    pub unsafe fn word(&self, index: usize) -> usize {
        // SAFETY: see above; the return address lies between the registers and the stack words.
        unsafe { self.frame.cast::<usize>().add(index + usize::from(index >= REGISTERS)).read() }
    }

    /// Absent if the arguments are of a newer GCC's making.
    ///
    /// # Safety
    /// The call is meant for libgomp.
    pub unsafe fn directive(&self) -> Option<Directive> {
        // SAFETY: see above.
        unsafe { Directive::decode(self.entry.signature, self) }
    }

    /// Makes the call that was decoded as this directive, once.
    pub fn forward(&self, directive: &Directive) {
        if self.result.get().is_none() {
            let words = directive.arguments.saturating_sub(REGISTERS);
            // SAFETY: these are the program's own arguments, as many as were counted in decoding.
            self.result.set(Some(unsafe { replay(self.frame, self.target.address, words) }));
        }
    }
}
