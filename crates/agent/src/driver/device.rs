//! Devices, contexts and streams.

use std::ffi::{CStr, CString, c_char};

use warplens_record::{Device, DeviceLimits, StreamKind, Uuid};

use super::{Result, driver, output, output_text};
use crate::guest::OrLog;

// These are values of `CUdevice_attribute`.
const CLOCK_KILOHERTZ: u32 = 13;
const MULTIPROCESSORS: u32 = 16;
const MEMORY_CLOCK_KILOHERTZ: u32 = 36;
const MEMORY_BUS_BITS: u32 = 37;
const L2_BYTES: u32 = 38;
const THREADS_PER_MULTIPROCESSOR: u32 = 39;
const MAJOR: u32 = 75;
const MINOR: u32 = 76;
const SHARED_BYTES_PER_MULTIPROCESSOR: u32 = 81;
const REGISTERS_PER_MULTIPROCESSOR: u32 = 82;
const FP32_PER_FP64: u32 = 87;
const BLOCKS_PER_MULTIPROCESSOR: u32 = 106;

pub(super) fn error_name(status: u32) -> Result<CString> {
    // SAFETY: as declared in `cuda.h`, like every call in this module.
    output_text(|name| unsafe {
        driver!(cuGetErrorName(status => u32, name => *mut *const c_char))
    })
}

pub fn version() -> Result<u32> {
    // SAFETY: writes one integer.
    output(|version| unsafe { driver!(cuDriverGetVersion(version => *mut u32)) })
}

pub fn current_device() -> Result<Device> {
    // SAFETY: each call writes one integer, a UUID, or a name of at most the given length.
    unsafe {
        let ordinal = output(|device| driver!(cuCtxGetDevice(device => *mut u32)))?;
        let get = |key| {
            output(
                |value| driver!(cuDeviceGetAttribute(value => *mut u32, key => u32, ordinal => u32)),
            )
        };
        let mut name = [0u8; 256];
        driver!(cuDeviceGetName(name.as_mut_ptr() => *mut u8, 255 => u32, ordinal => u32))?;
        // Unlike the first version, this one tells apart the instances of a partitioned GPU.
        let uuid =
            output(|uuid| driver!(cuDeviceGetUuid_v2(uuid => *mut [u8; 16], ordinal => u32)));
        let limits = || -> Result<_> {
            Ok(DeviceLimits {
                clock_khz: get(CLOCK_KILOHERTZ)?,
                memory_clock_khz: get(MEMORY_CLOCK_KILOHERTZ)?,
                memory_bus_bits: get(MEMORY_BUS_BITS)?,
                l2_bytes: get(L2_BYTES)?,
                fp32_per_fp64: get(FP32_PER_FP64)?,
                registers: get(REGISTERS_PER_MULTIPROCESSOR)?,
                shared_bytes: get(SHARED_BYTES_PER_MULTIPROCESSOR)?,
                blocks: get(BLOCKS_PER_MULTIPROCESSOR)?,
            })
        };
        Ok(Device {
            limits: limits().or_log("read a device's limits"),
            uuid: uuid.or_log("read a device's UUID").map(Uuid),
            ordinal,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            architecture: architecture(ordinal)?,
            multiprocessors: get(MULTIPROCESSORS)?,
            threads_per_multiprocessor: get(THREADS_PER_MULTIPROCESSOR)?,
        })
    }
}

pub fn architecture(device: u32) -> Result<u32> {
    let get = |key| {
        // SAFETY: writes one integer.
        output(|value| unsafe {
            driver!(cuDeviceGetAttribute(value => *mut u32, key => u32, device => u32))
        })
    };
    Ok(10 * get(MAJOR)? + get(MINOR)?)
}

pub fn clock_hertz(device: u32) -> Result<f64> {
    // SAFETY: writes one integer.
    let rate = output(|rate| unsafe {
        driver!(cuDeviceGetAttribute(rate => *mut u32, CLOCK_KILOHERTZ => u32, device => u32))
    });
    rate.map(|kilohertz| f64::from(kilohertz) * 1e3)
}

pub fn primary_context_is_active(device: u32) -> bool {
    let mut flags = 0;
    // SAFETY: writes two integers.
    let active = output(|active| unsafe {
        driver!(cuDevicePrimaryCtxGetState(device => u32, &raw mut flags => *mut u32, active => *mut u32))
    });
    active.is_ok_and(|active| active != 0)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ContextHandle(pub usize);

impl ContextHandle {
    pub fn current() -> Option<Self> {
        // SAFETY: writes one handle.
        let handle = output(|handle| unsafe { driver!(cuCtxGetCurrent(handle => *mut usize)) });
        handle.ok().filter(|&handle| handle != 0).map(Self)
    }

    /// Makes it this thread's context while `work` runs.
    pub fn while_current<T>(self, work: impl FnOnce() -> T) -> Result<T> {
        // SAFETY: takes only a handle.
        let set = |handle| unsafe { driver!(cuCtxSetCurrent(handle => usize)) };
        let before = Self::current().map_or(0, |it| it.0);
        set(self.0)?;
        let result = work();
        set(before).or_log("restore a thread's context");
        Ok(result)
    }

    /// Makes it this thread's context, and waits for all its work.
    pub fn enter_and_synchronise(self) -> Result<()> {
        // SAFETY: takes only a handle.
        unsafe {
            driver!(cuCtxSetCurrent(self.0 => usize)).and_then(|()| driver!(cuCtxSynchronize()))
        }
    }
}

/// A stream as the calls without a `_ptsz` suffix name it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stream(pub(super) usize);

/// Tells apart the threads' own streams, and streams that were given the same handle.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StreamSerial(u64);

/// `CU_STREAM_PER_THREAD`. The handles below it both stand for the legacy stream.
const PER_THREAD: usize = 2;
const NON_BLOCKING: u32 = 1;

impl Stream {
    /// `is_per_thread` says whether the function that took the handle means the thread's own
    /// stream by null.
    #[inline]
    pub fn new(handle: usize, is_per_thread: bool) -> Self {
        Self(if handle == 0 && is_per_thread { PER_THREAD } else { handle })
    }

    pub fn handle(self) -> usize {
        self.0
    }

    /// Whether it is one of the streams that every context has.
    #[inline]
    pub fn is_default(self) -> bool {
        self.0 <= PER_THREAD
    }

    pub fn kind(self) -> Result<StreamKind> {
        if self.0 < PER_THREAD {
            return Ok(StreamKind::Legacy);
        }
        // SAFETY: writes one integer.
        let flags = output(|flags| unsafe {
            driver!(cuStreamGetFlags(self.0 => usize, flags => *mut u32))
        })?;
        Ok(if flags & NON_BLOCKING == 0 { StreamKind::Blocking } else { StreamKind::NonBlocking })
    }

    /// Whether its work goes into a graph. That is assumed if the driver will not say.
    pub fn is_capturing(self) -> bool {
        // SAFETY: writes one integer.
        let status = output(|status| unsafe {
            driver!(cuStreamIsCapturing(self.0 => usize, status => *mut u32))
        });
        !matches!(status, Ok(0))
    }

    /// Whether all its work has finished.
    pub fn is_idle(self) -> bool {
        // SAFETY: takes only a handle.
        unsafe { driver!(cuStreamQuery(self.0 => usize)) }.is_ok()
    }

    /// The handle of the graph that its work goes into.
    pub fn capturing_graph(self) -> Result<usize> {
        let mut status = 0;
        // SAFETY: writes a status and a handle. The other results are not asked for.
        output(|graph| unsafe {
            driver!(cuStreamGetCaptureInfo_v2(
                self.0 => usize, &raw mut status => *mut u32, 0 => usize, graph => *mut usize, 0 => usize, 0 => usize
            ))
        })
    }

    pub fn serial(self) -> Result<StreamSerial> {
        // SAFETY: writes one integer.
        output(|id| unsafe { driver!(cuStreamGetId(self.0 => usize, id => *mut u64)) })
            .map(StreamSerial)
    }

    pub fn context(self) -> Result<ContextHandle> {
        // SAFETY: writes one handle.
        output(|context| unsafe { driver!(cuStreamGetCtx(self.0 => usize, context => *mut usize)) })
            .map(ContextHandle)
    }

    /// How many multiprocessors its kernels can use. It fails before CUDA 12.4.
    pub fn multiprocessors(self) -> Result<u32> {
        const MULTIPROCESSORS: u32 = 1;
        /// `CUdevResource`, with room for it to grow.
        #[repr(C)]
        #[derive(Default)]
        struct Resource([u64; 12], u32, [u64; 32]);
        let context = self.context()?;
        // SAFETY: writes one such struct.
        let resource = output(|resource| unsafe {
            driver!(cuCtxGetDevResource(context.0 => usize, resource => *mut Resource, MULTIPROCESSORS => u32))
        });
        Ok(resource?.1)
    }

    /// Runs work on a new stream that waits for no other, and waits for it.
    pub fn apart(work: impl FnOnce(Self) -> Result<()>) -> Result<()> {
        // SAFETY: the stream is ours from its creation to its end.
        unsafe {
            let stream = output(
                |stream| driver!(cuStreamCreate(stream => *mut usize, NON_BLOCKING => u32)),
            )?;
            let result =
                work(Self(stream)).and_then(|()| driver!(cuStreamSynchronize(stream => usize)));
            driver!(cuStreamDestroy_v2(stream => usize)).and(result)
        }
    }
}
