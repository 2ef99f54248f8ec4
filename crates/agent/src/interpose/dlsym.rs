//! The `dlsym` that the program sees, and the real one behind it.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use warplens_arch::{Frame, Outcome, intercept};

use super::hook;

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

fn real() -> Dlsym {
    static REAL: OnceLock<Dlsym> = OnceLock::new();
    unsafe extern "C" fn missing(_: *mut c_void, _: *const c_char) -> *mut c_void {
        std::ptr::null_mut()
    }
    *REAL.get_or_init(|| {
        let find = |version: &&CStr| {
            // SAFETY: every version of `dlsym` has this signature, and null becomes `None`.
            unsafe {
                let address = libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), version.as_ptr());
                std::mem::transmute::<*mut c_void, Option<Dlsym>>(address)
            }
        };
        [c"GLIBC_2.34", c"GLIBC_2.17", c"GLIBC_2.2.5"].iter().find_map(find).unwrap_or(missing)
    })
}

/// A shared object that the agent keeps loaded.
#[derive(Clone, Copy)]
pub struct Library(usize);

impl Library {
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
        handle != libc::RTLD_NEXT && !name.is_null() && hook::named(CStr::from_ptr(name)).is_some()
    };
    Outcome::jump_to(if is_wrapped { look_up_wrapped } else { real() } as usize)
}

unsafe extern "C" fn look_up_wrapped(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the arguments are those of the program's own call to `dlsym`.
    unsafe {
        let hook = hook::named(CStr::from_ptr(name));
        let driver = hook.and_then(hook::Hook::driver_function);
        let found = real()(handle, name);
        match hook {
            Some(hook) if driver == Some(found as usize) => hook.wrapper as *mut c_void,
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
