//! Asks the NVIDIA driver for its version and its GPUs.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::mem::ManuallyDrop;

use libloading::Library;

use super::Fault;

const ERROR_NO_DEVICE: c_int = 100;

pub struct Driver {
    /// The newest CUDA that it supports, such as 13000 for 13.0.
    pub version: u32,
    /// Never unloaded: an initialised driver has threads running.
    library: ManuallyDrop<Library>,
}

impl Driver {
    pub fn open() -> Result<Self, Fault> {
        let missing = |_| {
            let fix = "install one, as by `sudo ubuntu-drivers install` or `docker run --gpus all`";
            Fault::new("no NVIDIA driver (libcuda.so.1)", fix)
        };
        let mut version = 0;
        // SAFETY: this is the library that any CUDA program loads, with the signature of `cuda.h`.
        let library = unsafe {
            let library = Library::new("libcuda.so.1").map_err(missing)?;
            let get_version =
                library.get::<unsafe extern "C" fn(*mut c_int) -> c_int>(b"cuDriverGetVersion");
            get_version.map_err(missing)?(&mut version);
            library
        };
        Ok(Self { version: version as u32, library: ManuallyDrop::new(library) })
    }

    /// The names of the GPUs, of which there is at least one.
    pub fn gpus(&self) -> Result<Vec<String>, Fault> {
        match self.list_gpus() {
            Ok(Ok(names)) if !names.is_empty() => Ok(names),
            Ok(Ok(_) | Err(ERROR_NO_DEVICE)) => Err(Fault::new(
                "the NVIDIA driver sees no GPU",
                "check `nvidia-smi -L`, and `unset CUDA_VISIBLE_DEVICES`",
            )),
            Ok(Err(code)) => Err(Fault::new(
                format!("the NVIDIA driver fails to start, with CUDA error {code}"),
                "check `nvidia-smi`; after a driver upgrade, reboot",
            )),
            Err(error) => Err(Fault::new(error.to_string(), "reinstall the NVIDIA driver")),
        }
    }

    /// The inner error is a `CUresult`.
    fn list_gpus(&self) -> Result<Result<Vec<String>, c_int>, libloading::Error> {
        type Init = unsafe extern "C" fn(c_uint) -> c_int;
        type Count = unsafe extern "C" fn(*mut c_int) -> c_int;
        type Device = unsafe extern "C" fn(*mut c_int, c_int) -> c_int;
        type Name = unsafe extern "C" fn(*mut c_char, c_int, c_int) -> c_int;
        let check = |code| if code == 0 { Ok(()) } else { Err(code) };
        // SAFETY: the signatures are those of `cuda.h`, and each pointer is valid for its size.
        unsafe {
            let init = self.library.get::<Init>(b"cuInit")?;
            let get_count = self.library.get::<Count>(b"cuDeviceGetCount")?;
            let get_device = self.library.get::<Device>(b"cuDeviceGet")?;
            let get_name = self.library.get::<Name>(b"cuDeviceGetName")?;
            let name = |ordinal| {
                let (mut device, mut name) = (0, [0u8; 256]);
                check(get_device(&mut device, ordinal))?;
                check(get_name(name.as_mut_ptr().cast(), 255, device))?;
                Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into())
            };
            let mut count = 0;
            Ok(check(init(0))
                .and_then(|()| check(get_count(&mut count)))
                .and_then(|()| (0..count).map(name).collect()))
        }
    }
}
