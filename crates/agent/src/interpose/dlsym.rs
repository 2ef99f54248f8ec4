//! The `dlsym` that the program sees, and the real one behind it.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use warplens_arch::{Frame, Outcome, intercept};

use super::{binary, hook};
use crate::cuda::unknown;

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The C library's `dlsym`. It is found without any call or lock: before glibc 2.34 `dlvsym`
/// allocates, and a preloaded `malloc` may well be waiting for this very lookup.
fn real() -> Dlsym {
    static REAL: AtomicUsize = AtomicUsize::new(0);
    unsafe extern "C" fn missing(_: *mut c_void, _: *const c_char) -> *mut c_void {
        std::ptr::null_mut()
    }
    if REAL.load(Ordering::Relaxed) == 0 {
        let find = |library| binary::started_with(library)?.export(c"dlsym");
        let found = find(c"libc.so.6").or_else(|| find(c"libdl.so.2"));
        REAL.store(found.unwrap_or(missing as Dlsym as usize), Ordering::Relaxed);
    }
    // SAFETY: every version of `dlsym` has this signature.
    unsafe { std::mem::transmute::<usize, Dlsym>(REAL.load(Ordering::Relaxed)) }
}

/// A shared object that the agent keeps loaded.
#[derive(Clone, Copy)]
pub struct Library(usize);

impl Library {
    /// Everything in the search order.
    pub const DEFAULT: Self = Self(0);
    /// Whatever comes after the agent in the search order.
    pub const NEXT: Self = Self(usize::MAX);

    pub fn open(path: &CStr) -> Option<Self> {
        Self::dlopen(path, libc::RTLD_LAZY)
    }

    pub fn already_loaded(name: &CStr) -> Option<Self> {
        Self::dlopen(name, libc::RTLD_LAZY | libc::RTLD_NOLOAD)
    }

    fn dlopen(path: &CStr, flags: i32) -> Option<Self> {
        // SAFETY: the path is a C string; only NVIDIA's libraries are opened.
        let handle = unsafe { libc::dlopen(path.as_ptr(), flags) };
        Self::found(handle).map(Self)
    }

    /// The function itself, never a wrapper.
    pub fn symbol(self, name: &CStr) -> Option<usize> {
        // SAFETY: the handle is open or `RTLD_NEXT`, and the name is a C string.
        Self::found(unsafe { real()(self.0 as *mut c_void, name.as_ptr()) })
    }

    fn found(address: *mut c_void) -> Option<usize> {
        if address.is_null() {
            // SAFETY: clears our own error, which the program must not find.
            unsafe { libc::dlerror() };
        }
        (!address.is_null()).then_some(address as usize)
    }
}

/// The driver's own function, if the program has loaded the driver.
pub fn driver_symbol(name: &CStr) -> Option<usize> {
    static DRIVER: OnceLock<Library> = OnceLock::new();
    let loaded =
        || Library::already_loaded(c"libcuda.so.1").map(|driver| *DRIVER.get_or_init(|| driver));
    DRIVER.get().copied().or_else(loaded)?.symbol(name)
}

intercept!(dlsym, route);

/// Jumps to its target rather than calling it: `dlsym` tells its caller by the return address.
unsafe extern "C" fn route(frame: Frame) -> Outcome {
    // SAFETY: `dlsym`'s caller passes a handle and a C string.
    let is_wrapped = unsafe {
        let (handle, name) = (frame.word(0) as *mut c_void, frame.word(1) as *const c_char);
        let is_watched = |name| hook::named(name).is_some() || unknown::is_hazard(name);
        handle != libc::RTLD_NEXT && !name.is_null() && is_watched(CStr::from_ptr(name))
    };
    Outcome::jump_to(if is_wrapped { look_up_wrapped } else { real() } as usize)
}

unsafe extern "C" fn look_up_wrapped(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the arguments are those of the program's own call to `dlsym`.
    unsafe {
        let symbol = CStr::from_ptr(name);
        let hook = hook::named(symbol);
        let driver = hook.map_or_else(|| driver_symbol(symbol), hook::Hook::driver_function);
        let found = real()(handle, name);
        let is_the_drivers = driver == Some(found as usize);
        match hook {
            Some(hook) if is_the_drivers => hook.wrapper as *mut c_void,
            None if is_the_drivers => unknown::watch(symbol, found as usize) as *mut c_void,
            // The agent's exports must not make a missing driver or function seem present.
            Some(_) if driver.is_none() && is_in_agent(found) => real()(libc::RTLD_NEXT, name),
            _ => found,
        }
    }
}

fn binary_of(address: *const c_void) -> libc::Dl_info {
    // SAFETY: `dladdr` takes any address, and fills in the zeroed description if it knows it.
    unsafe {
        let mut description = std::mem::zeroed();
        libc::dladdr(address, &mut description);
        description
    }
}

fn is_in_agent(address: *const c_void) -> bool {
    binary_of(address).dli_fbase == binary_of(route as *const c_void).dli_fbase
}

/// The name that the agent was loaded under.
pub fn own_file_name() -> Option<&'static str> {
    let path = binary_of(route as *const c_void).dli_fname;
    // SAFETY: the loader keeps the name for as long as the library.
    (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?.to_str().ok()?.rsplit('/').next()
}
