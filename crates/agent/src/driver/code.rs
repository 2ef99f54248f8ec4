//! Compiling, modules and functions.

use std::ffi::{CStr, CString, c_char, c_void};

use warplens_record::Shape;

use super::{Result, Stream, driver, output, output_text};
use crate::guest::OrLog;

/// `CUjit_option`
pub const OPTIMIZATION_LEVEL: u32 = 7;
pub const CACHE_MODE: u32 = 14;
const ERROR_LOG: u32 = 5;
const ERROR_LOG_BYTES: u32 = 6;

/// Turns PTX into machine code for the current device, without touching the device. The error is
/// the compiler's first line.
pub fn compile(
    ptx: &CStr,
    optimisation_level: Option<u32>,
) -> std::result::Result<Vec<u8>, String> {
    const INPUT_PTX: u32 = 1;
    let mut log = vec![0u8; 4096];
    let mut keys = [ERROR_LOG, ERROR_LOG_BYTES, OPTIMIZATION_LEVEL];
    let mut values =
        [log.as_mut_ptr() as usize, log.len() - 1, optimisation_level.unwrap_or(0) as usize];
    let count = 2 + u32::from(optimisation_level.is_some());
    let (keys, values) = (keys.as_mut_ptr(), values.as_mut_ptr());
    // SAFETY: the options and the log outlive the link, and its image is copied before it ends.
    let compiled = unsafe {
        let link = output(
            |link| driver!(cuLinkCreate_v2(count => u32, keys => *mut u32, values => *mut usize, link => *mut usize)),
        );
        link.and_then(|link| {
            let (text, bytes, name) = (ptx.as_ptr(), ptx.count_bytes() + 1, c"twin".as_ptr());
            let mut size = 0;
            let image = driver!(cuLinkAddData_v2(
                link => usize, INPUT_PTX => u32, text => *const c_char, bytes => usize, name => *const c_char,
                0 => u32, 0 => usize, 0 => usize
            ))
            .and_then(|()| output(|image| driver!(cuLinkComplete(link => usize, image => *mut *const u8, &raw mut size => *mut usize))))
            .map(|image| std::slice::from_raw_parts(image, size).to_vec());
            driver!(cuLinkDestroy(link => usize)).and(image)
        })
    };
    compiled.map_err(|failure| {
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        log.lines().next().map_or(failure.to_string(), String::from)
    })
}

#[derive(Clone, Copy)]
pub struct Module(usize);

impl Module {
    /// Waits until the device is idle.
    pub fn load(compiled: &[u8]) -> Result<Self> {
        super::own_code::note(compiled);
        // SAFETY: the bytes are a whole image, as `compile` gave it.
        output(|module| unsafe {
            driver!(cuModuleLoadData(module => *mut usize, compiled.as_ptr() => *const u8))
        })
        .map(Self)
    }

    pub fn unload(self) {
        // SAFETY: takes only a handle.
        unsafe { driver!(cuModuleUnload(self.0 => usize)) }.or_log("unload a probed build");
    }

    pub fn function(self, name: &CStr) -> Result<Function> {
        // SAFETY: writes one handle.
        let handle = output(|function| unsafe {
            driver!(cuModuleGetFunction(function => *mut usize, self.0 => usize, name.as_ptr() => *const c_char))
        });
        handle.map(Function)
    }

    /// A variable's device address and size.
    pub fn variable(self, name: &str) -> Result<(u64, usize)> {
        let (name, mut bytes) = (CString::new(name).unwrap_or_default(), 0);
        // SAFETY: writes an address and a size.
        let address = output(|address| unsafe {
            driver!(cuModuleGetGlobal_v2(
                address => *mut u64, &raw mut bytes => *mut usize, self.0 => usize, name.as_ptr() => *const c_char
            ))
        });
        Ok((address?, bytes))
    }
}

/// `CUfunction_attribute`
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Attribute {
    MaxThreadsPerBlock = 0,
    StaticSharedBytes = 1,
    LocalBytes = 3,
    Registers = 4,
    VirtualArchitecture = 5,
    MaxDynamicSharedBytes = 8,
    SharedCarveout = 9,
    ClusterWidth = 11,
    ClusterHeight = 12,
    ClusterDepth = 13,
    NonPortableClusterSize = 14,
    ClusterScheduling = 15,
    SharedMode = 17,
}

#[derive(Clone, Copy)]
pub struct Function(pub usize);

impl Function {
    /// Loads the kernel into the current context, as its launch is about to.
    pub fn of_library_kernel(kernel: usize) -> Result<Self> {
        // SAFETY: writes one handle.
        output(|function| unsafe {
            driver!(cuKernelGetFunction(function => *mut usize, kernel => usize))
        })
        .map(Self)
    }

    pub fn module(self) -> Result<Module> {
        // SAFETY: writes one handle.
        output(|module| unsafe { driver!(cuFuncGetModule(module => *mut usize, self.0 => usize)) })
            .map(Module)
    }

    pub fn get(self, attribute: Attribute) -> Result<u32> {
        // SAFETY: writes one integer.
        output(|value| unsafe {
            driver!(cuFuncGetAttribute(value => *mut u32, attribute => Attribute, self.0 => usize))
        })
    }

    pub fn set(self, attribute: Attribute, value: u32) -> Result<()> {
        // SAFETY: takes only values.
        unsafe {
            driver!(cuFuncSetAttribute(self.0 => usize, attribute => Attribute, value => u32))
        }
    }

    /// How many blocks of this shape fit on one multiprocessor.
    pub fn resident_blocks(self, shape: &Shape) -> Result<u32> {
        let (threads, shared) =
            (shape.threads_per_block() as u32, shape.dynamic_shared_bytes as usize);
        // SAFETY: writes one integer.
        output(|blocks| unsafe {
            driver!(cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks => *mut u32, self.0 => usize, threads => u32, shared => usize))
        })
    }

    /// # Safety
    /// `parameters` points to a value for each of the function's.
    pub unsafe fn launch(
        self,
        blocks: u32,
        threads: u32,
        stream: Stream,
        parameters: &[*const c_void],
    ) -> Result<()> {
        // SAFETY: see above.
        unsafe {
            driver!(cuLaunchKernel(
                self.0 => usize, blocks => u32, 1 => u32, 1 => u32, threads => u32, 1 => u32, 1 => u32,
                0 => u32, stream.0 => usize, parameters.as_ptr() => *const *const c_void, 0 => usize
            ))
        }
    }
}

/// The name of a `CUfunction` or a `CUkernel`.
pub fn entry_name(handle: usize, is_library_kernel: bool) -> Result<CString> {
    // SAFETY: writes one pointer.
    output_text(|name| unsafe {
        match is_library_kernel {
            true => driver!(cuKernelGetName(name => *mut *const c_char, handle => usize)),
            false => driver!(cuFuncGetName(name => *mut *const c_char, handle => usize)),
        }
    })
}

/// How many kernels a module or a library has.
pub fn entry_count(handle: usize, is_library: bool) -> Result<u32> {
    // SAFETY: writes one integer.
    output(|count| unsafe {
        match is_library {
            true => driver!(cuLibraryGetKernelCount(count => *mut u32, handle => usize)),
            false => driver!(cuModuleGetFunctionCount(count => *mut u32, handle => usize)),
        }
    })
}
