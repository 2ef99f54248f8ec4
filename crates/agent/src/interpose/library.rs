//! The agent's own lookups in shared libraries. They give the functions themselves, never stubs.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicUsize, Ordering};

use warplens_symbols::live::{self, LoadedObject};

use super::elf::Elf;
use super::stub;
use crate::guest::debug;

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// A shared object that the agent keeps loaded.
#[derive(Clone, Copy)]
pub struct Library(usize);

impl Library {
    /// Everything in the search order.
    pub const DEFAULT: Self = Self(0);
    /// Whatever comes after the agent in the search order.
    pub const NEXT: Self = Self(usize::MAX);

    pub fn open(path: &CStr) -> Option<Self> {
        Self::dlopen(path, libc::RTLD_LAZY, |cause| debug!("cannot load a library: {cause}"))
    }

    pub fn already_loaded(name: &CStr) -> Option<Self> {
        Self::dlopen(name, libc::RTLD_LAZY | libc::RTLD_NOLOAD, |_| {})
    }

    /// The library that holds an address.
    pub fn holding(address: usize) -> Option<Self> {
        let path = |object: LoadedObject| CString::new(object.loader_path().as_os_str().as_bytes());
        let found = live::find_object(|object| object.contains(address).then(|| path(object)));
        Self::already_loaded(&found?.ok()?)
    }

    fn dlopen(path: &CStr, flags: i32, on_error: impl FnOnce(&str)) -> Option<Self> {
        // SAFETY: the path is a C string; only NVIDIA's libraries are newly loaded.
        let handle = unsafe { libc::dlopen(path.as_ptr(), flags) };
        found(handle, on_error).map(Self)
    }

    pub fn symbol(self, name: &CStr) -> Option<usize> {
        // SAFETY: the handle is open or a special one, and the name is a C string.
        let address = unsafe { real_dlsym()(self.0 as *mut c_void, name.as_ptr()) };
        found(address, |_| {}).map(stub::original)
    }
}

/// Takes the loader's error after a failure, as the program must not find it.
fn found(address: *mut c_void, on_error: impl FnOnce(&str)) -> Option<usize> {
    // SAFETY: the error is null, or a C string that lasts until the thread's next such call.
    unsafe {
        if address.is_null()
            && let Some(error) = libc::dlerror().as_ref()
        {
            on_error(&CStr::from_ptr(error).to_string_lossy());
        }
    }
    (!address.is_null()).then_some(address as usize)
}

/// The file name that the agent was loaded under.
pub fn own_file_name() -> Option<Vec<u8>> {
    let own_code = own_file_name as *const () as usize;
    live::find_object(|object| object.contains(own_code).then(|| object.file_name().into()))
}

/// The C library's `dlsym`. It is found without any call or lock: before glibc 2.34 `dlvsym`
/// allocates, and a preloaded `malloc` or a sanitizer may well be waiting for this very lookup.
pub fn real_dlsym() -> Dlsym {
    static REAL: AtomicUsize = AtomicUsize::new(0);
    unsafe extern "C" fn missing(_: *mut c_void, _: *const c_char) -> *mut c_void {
        std::ptr::null_mut()
    }
    if REAL.load(Ordering::Relaxed) == 0 {
        let find = |library| {
            // SAFETY: a symbol's name is a C string.
            let dlsym = start_up_library(library)?
                .exports()
                .find(|it| unsafe { spells(it.name, c"dlsym") });
            Some(dlsym?.address)
        };
        let found = find(c"libc.so.6").or_else(|| find(c"libdl.so.2"));
        REAL.store(found.unwrap_or(missing as Dlsym as usize), Ordering::Relaxed);
    }
    // SAFETY: every version of `dlsym` has this signature.
    unsafe { std::mem::transmute::<usize, Dlsym>(REAL.load(Ordering::Relaxed)) }
}

/// A part of the C library, by its file name. This reads the loader's list for debuggers, because
/// `dl_iterate_phdr` may be a sanitizer's wrapper that is not ready yet.
fn start_up_library(name: &CStr) -> Option<Elf<'static>> {
    /// The starts of the loader's `link_map` and `r_debug`, as `link.h` has them.
    #[repr(C)]
    struct Link {
        bias: usize,
        path: *const c_char,
        dynamic: usize,
        next: *const Link,
    }
    #[repr(C)]
    struct Debug {
        version: c_int,
        first: *const Link,
    }
    unsafe extern "C" {
        static _r_debug: Debug;
    }
    // SAFETY: the libraries that a program starts with head the list and are never unloaded. The C
    // library's ELF header is at its bias.
    unsafe {
        let mut links = std::iter::successors(_r_debug.first.as_ref(), |link| link.next.as_ref());
        let link = links.find(|link| {
            let path =
                (0..).map(|index| link.path.add(index)).take_while(|at| at.read_volatile() != 0);
            let slash = path.filter(|at| at.read() as u8 == b'/').last();
            spells(slash.map_or(link.path, |slash| slash.add(1)), name)
        })?;
        let header = &*(link.bias as *const libc::Elf64_Ehdr);
        let segments = (link.bias + header.e_phoff as usize) as *const libc::Elf64_Phdr;
        let segments = std::slice::from_raw_parts(segments, header.e_phnum.into());
        Elf::of(LoadedObject::new(link.path, link.bias, segments))
    }
}

/// Compares without `strcmp`. The reads are volatile so that the compiler does not call it either.
///
/// # Safety
/// `text` is a C string.
unsafe fn spells(text: *const c_char, name: &CStr) -> bool {
    let mut bytes = name.to_bytes_with_nul().iter().enumerate();
    // SAFETY: the comparison stops at the first NUL of either.
    bytes.all(|(index, &byte)| unsafe { text.add(index).read_volatile() } as u8 == byte)
}
