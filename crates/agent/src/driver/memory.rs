//! Device memory, and host memory that the device can write.

use std::sync::atomic::AtomicU64;

use memmap2::{Advice, MmapMut};

use super::{Failure, Result, Stream, driver, output};
use crate::guest::OrLog;

/// What holds an address.
#[derive(Clone, Copy, Default)]
pub struct Pointer {
    /// A `CUmemorytype`, or 0 for memory that the driver does not know.
    pub memory_type: u32,
    pub is_managed: bool,
}

/// It asks for both at once, as each lookup takes the driver's locks.
pub fn describe_pointer(address: usize) -> Result<Pointer> {
    const MEMORY_TYPE: u32 = 2;
    const IS_MANAGED: u32 = 8;
    let (mut memory_type, mut is_managed) = (0, 0);
    let (attributes, values) =
        ([MEMORY_TYPE, IS_MANAGED], [&raw mut memory_type, &raw mut is_managed]);
    // SAFETY: each of the two attributes is one integer.
    unsafe {
        driver!(cuPointerGetAttributes(2 => u32, attributes.as_ptr() => *const u32, values.as_ptr() => *const *mut u32, address => usize))?;
    }
    Ok(Pointer { memory_type, is_managed: is_managed != 0 })
}

/// The ordinal of the device that holds an allocation; absent if the host does.
pub fn device_holding(address: usize) -> Result<Option<u32>> {
    const DEVICE_ORDINAL: u32 = 9;
    const HOST: u32 = 1;
    // SAFETY: this attribute is one integer.
    let ordinal = output(|ordinal| unsafe {
        driver!(cuPointerGetAttribute(ordinal => *mut u32, DEVICE_ORDINAL => u32, address => usize))
    })?;
    Ok((describe_pointer(address)?.memory_type != HOST).then_some(ordinal))
}

pub fn allocate_zeroed(bytes: usize, stream: Stream) -> Result<u64> {
    // SAFETY: writes one address, then device memory only.
    unsafe {
        let address =
            output(|address| driver!(cuMemAlloc_v2(address => *mut u64, bytes => usize)))?;
        driver!(cuMemsetD8Async(address => u64, 0 => u8, bytes => usize, stream.0 => usize))
            .map(|()| address)
    }
}

pub fn upload(target: u64, words: &[u64]) -> Result<()> {
    // SAFETY: the stream is waited for before the words go out of scope.
    Stream::apart(|stream| unsafe {
        let (source, bytes) = (words.as_ptr(), size_of_val(words));
        driver!(cuMemcpyHtoDAsync_v2(target => u64, source => *const u64, bytes => usize, stream.0 => usize))
    })
}

pub fn copy_on_device(target: u64, source: u64, bytes: usize, stream: Stream) -> Result<()> {
    // SAFETY: touches device memory only.
    unsafe {
        driver!(cuMemcpyDtoDAsync_v2(target => u64, source => u64, bytes => usize, stream.0 => usize))
    }
}

/// # Safety
/// `target` is a part of [`SharedWords`] that nothing else uses until the stream has got there.
pub unsafe fn download_and_clear(target: &[AtomicU64], source: u64, stream: Stream) -> Result<()> {
    let (start, bytes) = (target.as_ptr(), size_of_val(target));
    if bytes == 0 {
        return Ok(());
    }
    // SAFETY: see above.
    unsafe {
        driver!(cuMemcpyDtoHAsync_v2(start => *const AtomicU64, source => u64, bytes => usize, stream.0 => usize))?;
        driver!(cuMemsetD8Async(source => u64, 0 => u8, bytes => usize, stream.0 => usize))
    }
}

/// Our own mapping, so that it stays readable whatever becomes of the context. It must not be
/// dropped before that has ended.
pub struct SharedWords {
    mapping: MmapMut,
    pub device_address: u64,
}

impl SharedWords {
    pub fn new(count: usize) -> Result<Self> {
        const ERROR_OUT_OF_MEMORY: u32 = 2;
        const DEVICE_MAP: u32 = 2;
        let mapping = MmapMut::map_anon(8 * count).or_log("map memory for counters");
        let mut mapping = mapping.ok_or(Failure::new("mmap", ERROR_OUT_OF_MEMORY))?;
        // After a fork, a write would otherwise move this process to a copy of the page.
        mapping.advise(Advice::DontFork).or_log("keep counters out of forks");
        let (start, bytes) = (mapping.as_mut_ptr(), mapping.len());
        // SAFETY: the mapping is that long and outlives the context.
        let device_address = unsafe {
            driver!(cuMemHostRegister_v2(start => *mut u8, bytes => usize, DEVICE_MAP => u32))?;
            output(
                |address| driver!(cuMemHostGetDevicePointer_v2(address => *mut u64, start => *mut u8, 0 => u32)),
            )?
        };
        Ok(Self { mapping, device_address })
    }

    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned and initialised, and only ever seen as atomics.
        unsafe { std::slice::from_raw_parts(self.mapping.as_ptr().cast(), self.mapping.len() / 8) }
    }
}
