//! Calls CUPTI's sampling functions. Each takes one struct, which begins with its own size.

use std::ffi::{CStr, CString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;

use warplens_symbols::live;

use crate::interpose::Library;

/// Sampling has been tried beside CUPTI's kernel records only from this version on.
const MIN_VERSION: u32 = 130_000;

pub const OUT_OF_MEMORY: u32 = 8;
const NOT_IMPLEMENTED: u32 = 11;
const BUSY: u32 = 26;
const FORBIDDEN: [u32; 2] = [35, 40];
/// After some failures, every function returns this, and no more kernels are timed.
pub const SHUT_DOWN: u32 = 999;

#[derive(Clone, Copy)]
pub struct Api(Library);

#[repr(C)]
struct Parameters<T> {
    size: usize,
    private: usize,
    fields: T,
}

impl Api {
    /// The error is the reason, and ends with the fix.
    pub fn open(library: Library) -> Result<Self, String> {
        let (api, mut version) = (Self(library), 0u32);
        // SAFETY: it writes one integer.
        let known =
            unsafe { api.call_with(c"cuptiGetVersion", (&raw mut version).expose_provenance()) };
        if known.is_err() || version < MIN_VERSION {
            return Err(
                "they need the CUPTI of CUDA 13 or later: `pip install nvidia-cuda-cupti`, \
                        or set WARPLENS_CUPTI to its path"
                    .into(),
            );
        }
        api.load_companions();
        // SAFETY: its struct has no further fields.
        unsafe { api.call(c"cuptiProfilerInitialize", ()) }.map_err(|it| it.to_string())?;
        Ok(api)
    }

    /// CUPTI loads these by their bare names, which fails where pip has put them.
    fn load_companions(self) {
        let Some(address) = self.0.symbol(c"cuptiGetVersion") else { return };
        let path =
            live::find_object(|it| it.contains(address).then(|| it.loader_path().to_owned()));
        for name in ["libnvperf_host.so", "libnvperf_target.so"] {
            let beside = path.as_ref().map(|path| path.with_file_name(name));
            let beside = beside.and_then(|path| CString::new(path.as_os_str().as_bytes()).ok());
            beside.and_then(|path| Library::open(&path));
        }
    }

    /// Returns the fields as the function has left them.
    ///
    /// # Safety
    /// `fields` are those of the function's struct after `pPriv`, and its pointers are valid.
    pub unsafe fn call<T>(self, name: &'static CStr, fields: T) -> Result<T, Failure> {
        // SAFETY: the caller's promise.
        unsafe { self.call_unpadded(name, fields, size_of::<T>()) }
    }

    /// Does what [`Self::call`] does, for fields that end after `bytes`. CUPTI counts no padding.
    ///
    /// # Safety
    /// As for [`Self::call`].
    pub unsafe fn call_unpadded<T>(
        self,
        name: &'static CStr,
        fields: T,
        bytes: usize,
    ) -> Result<T, Failure> {
        let size = size_of::<Parameters<()>>() + bytes;
        let mut parameters = Parameters { size, private: 0, fields };
        // SAFETY: the caller's promise.
        unsafe { self.call_with(name, (&raw mut parameters).expose_provenance()) }?;
        Ok(parameters.fields)
    }

    /// # Safety
    /// The function takes this one argument.
    pub unsafe fn call_with(self, name: &'static CStr, argument: usize) -> Result<(), Failure> {
        type Function = unsafe extern "C" fn(usize) -> u32;
        let status = self.0.symbol(name).map_or(NOT_IMPLEMENTED, |address| {
            // SAFETY: the caller's promise.
            unsafe { std::mem::transmute::<usize, Function>(address)(argument) }
        });
        if status == 0 { Ok(()) } else { Err(Failure { function: name, status }) }
    }
}

/// A `CUptiResult` other than success. It is shown as a reason that ends with the fix, if any.
pub struct Failure {
    function: &'static CStr,
    pub status: u32,
}

impl Failure {
    pub fn unsupported(function: &'static CStr) -> Self {
        Self { function, status: NOT_IMPLEMENTED }
    }

    pub fn out_of_memory(function: &'static CStr) -> Self {
        Self { function, status: OUT_OF_MEMORY }
    }

    /// Whether the process may not use the hardware, for either sampler.
    pub fn is_refusal(&self) -> bool {
        self.status == BUSY || FORBIDDEN.contains(&self.status)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (function, status) = (self.function.to_string_lossy(), self.status);
        match status {
            _ if FORBIDDEN.contains(&status) => formatter.write_str(super::access::FORBIDDEN),
            BUSY => formatter.write_str(super::access::BUSY),
            NOT_IMPLEMENTED | 27 | 33 | 41..=46 => {
                write!(formatter, "`{function}` does not support this GPU or its set-up")
            }
            _ => write!(formatter, "`{function}` failed with error {status}"),
        }
    }
}
