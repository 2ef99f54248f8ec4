//! One call on its way to libgomp.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use warplens_acc::Runtime;
use warplens_arch::{Frame, Outcome};

use crate::{Directive, Signature};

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
}

impl Entry {
    #[doc(hidden)]
    pub const fn new(symbol: &'static str, signature: Signature, handler: fn(&Call)) -> Self {
        let Ok(symbol) = CStr::from_bytes_with_nul(symbol.as_bytes()) else { unreachable!() };
        Self { symbol, signature, handler, next: OnceLock::new() }
    }

    /// A call that nobody forwarded goes on by a jump, so a function that only shares a name with
    /// libgomp's is left alone.
    ///
    /// # Safety
    /// The frame is of a call to this entry's symbol, whose route has not returned.
    #[doc(hidden)]
    pub unsafe fn route(&'static self, frame: Frame) -> Outcome {
        // SAFETY: see above.
        let Some(target) = self.target(unsafe { frame.return_address() }) else {
            return Outcome::result(0);
        };
        let call = Call { entry: self, frame, target, result: Cell::new(None) };
        let _ = catch_unwind(AssertUnwindSafe(|| (self.handler)(&call)));
        call.result.get().map_or(Outcome::jump_to(target.address), Outcome::result)
    }

    /// What the caller would have been linked to. A plug-in's runtime is in its own scope only.
    fn target(&self, caller: usize) -> Option<Target> {
        let describe = |address| Target { address, runtime: Runtime::of(address) };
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
    frame: Frame,
    target: Target,
    result: Cell<Option<usize>>,
}

impl Call {
    /// Whether it goes straight to libgomp, rather than to another runtime or wrapper.
    pub fn is_to_gcc(&self) -> bool {
        self.target.runtime == Runtime::Gcc
    }

    /// Absent if the arguments are of a newer GCC's making.
    ///
    /// # Safety
    /// The call is meant for libgomp.
    pub unsafe fn directive(&self) -> Option<Directive> {
        // SAFETY: see above.
        unsafe { Directive::decode(self.entry.signature, self.frame) }
    }

    /// Makes the call that was decoded as this directive, once.
    pub fn forward(&self, directive: &Directive) {
        if self.result.get().is_none() {
            // SAFETY: these are the program's own arguments, as many as were counted in decoding.
            let result = unsafe { self.frame.replay(self.target.address, directive.arguments) };
            self.result.set(Some(result));
        }
    }
}
