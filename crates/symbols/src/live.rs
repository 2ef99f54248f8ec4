//! The calling thread's stack, and the binaries that are loaded.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Enough to get from the driver, through a runtime and its templates, to the program.
const MAX_FRAMES: usize = 24;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        stack: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

/// Return addresses, innermost first.
pub fn stack() -> Vec<usize> {
    unsafe extern "C" fn visit(context: *mut c_void, stack: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes its own context, and the vector given below.
        let (address, stack) =
            unsafe { (_Unwind_GetIP(context), &mut *stack.cast::<Vec<usize>>()) };
        stack.extend((address != 0).then_some(address));
        (stack.len() == MAX_FRAMES).into()
    }
    let mut stack = Vec::<usize>::with_capacity(MAX_FRAMES);
    // SAFETY: `visit` only adds to the vector.
    unsafe { _Unwind_Backtrace(visit, (&raw mut stack).cast()) };
    stack
}

#[derive(Clone, Debug, PartialEq)]
pub struct Loaded {
    /// As the loader has it: empty for the program itself.
    name: PathBuf,
    /// What was added to the file's addresses.
    pub bias: usize,
    pub range: Range<usize>,
}

impl Loaded {
    pub fn path(&self) -> PathBuf {
        let is_program = self.name.as_os_str().is_empty();
        let path = if is_program { std::env::current_exe() } else { self.name.canonicalize() };
        path.unwrap_or_else(|_| self.name.clone())
    }
}

pub fn binaries() -> Vec<Loaded> {
    unsafe extern "C" fn add(binary: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and the vector given below.
        let (binary, all, name, segments) = unsafe {
            let binary = &*binary;
            let segments = std::slice::from_raw_parts(binary.dlpi_phdr, binary.dlpi_phnum.into());
            (binary, &mut *all.cast::<Vec<Loaded>>(), CStr::from_ptr(binary.dlpi_name), segments)
        };
        let loaded = || segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        let start = loaded().map(|segment| segment.p_vaddr).min().unwrap_or(0) as usize;
        let end = loaded().map(|segment| segment.p_vaddr + segment.p_memsz).max().unwrap_or(0);
        let bias = binary.dlpi_addr as usize;
        let range = bias.wrapping_add(start)..bias.wrapping_add(end as usize);
        all.push(Loaded { name: OsStr::from_bytes(name.to_bytes()).into(), bias, range });
        0
    }
    let mut all = Vec::new();
    // SAFETY: `add` only adds to the vector.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) };
    all
}

/// Changes when the file is rebuilt; 0 if it is not there.
pub fn stamp(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| {
        let modified_ns = file.mtime().wrapping_mul(1_000_000_000).wrapping_add(file.mtime_nsec());
        modified_ns as u64 ^ file.len().rotate_left(32)
    })
}

/// The frames of a [`stack`] as a [`Catalog`](crate::Catalog) takes them, each with its binary's bias.
pub fn locate(stack: &[usize]) -> Vec<(crate::Address, usize)> {
    let binaries = binaries();
    let address = |address: &usize| {
        let binary = binaries.iter().find(|binary| binary.range.contains(address))?;
        let (path, offset) = (binary.path(), (address - binary.bias) as u64);
        let (stamp, path) = (stamp(&path), path.to_string_lossy().into());
        Some((crate::Address { path, stamp, offset }, binary.bias))
    };
    stack.iter().filter_map(address).collect()
}
