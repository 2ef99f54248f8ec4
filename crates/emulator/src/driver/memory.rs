//! Allocations. Device, pinned and managed memory are all the host's.

use super::state::{Handle, MEMORY, state};
use super::{Error, Status, total_memory};
use crate::foreign::{In, Out, export, guard};

#[derive(Clone, Copy, PartialEq)]
pub enum Allocation {
    Device,
    Managed,
    Host,
}

const PITCH_ALIGNMENT: u64 = 512;

/// `CUpointer_attribute`
pub mod pointer {
    pub const CONTEXT: u32 = 1;
    pub const MEMORY_TYPE: u32 = 2;
    pub const DEVICE_POINTER: u32 = 3;
    pub const HOST_POINTER: u32 = 4;
    pub const IS_MANAGED: u32 = 8;
    pub const DEVICE_ORDINAL: u32 = 9;
    pub const RANGE_START: u32 = 11;
    pub const RANGE_SIZE: u32 = 12;
}

fn allocate(address: Out<u64>, bytes: u64, kind: Allocation) -> Status {
    let mut state = state();
    state.health()?;
    address.set(0)?;
    if bytes == 0 {
        return Ok(());
    }
    Error::OUT_OF_MEMORY.unless(bytes <= total_memory().saturating_sub(MEMORY.used_bytes()))?;
    let start = MEMORY.allocate(bytes).ok_or(Error::OUT_OF_MEMORY)?.start();
    state.allocations.insert(start, kind);
    address.set(start)
}

fn release(address: u64) -> Status {
    let mut state = state();
    if address != 0 {
        state.allocations.remove(&address).ok_or(Error::INVALID_VALUE)?;
        MEMORY.release(address);
    }
    state.synchronize()
}

/// Memory that the driver does not know has attributes of zero.
fn describe(value: Out<u8>, attribute: u32, address: u64) -> Status {
    let region = MEMORY.find(address);
    let (start, bytes) = region.as_ref().map_or((0, 0), |region| (region.start(), region.bytes()));
    // A module's variables are in no table.
    let kind =
        region.map(|_| state().allocations.get(&start).copied().unwrap_or(Allocation::Device));
    let (narrow, wide) = (value.cast::<u32>(), value.cast::<u64>());
    match attribute {
        pointer::CONTEXT => wide.set(kind.and(super::context::current().ok()).unwrap_or(0) as u64),
        pointer::MEMORY_TYPE => {
            narrow.set(kind.map_or(0, |kind| if kind == Allocation::Host { 1 } else { 2 }))
        }
        pointer::DEVICE_POINTER => wide.set(kind.map_or(0, |_| address)),
        pointer::HOST_POINTER => {
            wide.set(if kind == Some(Allocation::Device) { 0 } else { address })
        }
        pointer::IS_MANAGED => narrow.set((kind == Some(Allocation::Managed)).into()),
        pointer::DEVICE_ORDINAL => narrow.set(0),
        pointer::RANGE_START => wide.set(start),
        pointer::RANGE_SIZE => wide.set(bytes),
        _ => Err(Error::UNIMPLEMENTED),
    }
}

fn check_known(address: u64) -> Status {
    Error::INVALID_VALUE.unless(MEMORY.find(address).is_some())
}

export! { guard;
    fn cuMemAlloc_v2(address: Out<u64>, bytes: u64) {
        allocate(address, bytes, Allocation::Device)
    }

    fn cuMemAllocAsync + "_ptsz" (address: Out<u64>, bytes: u64, stream: Handle) {
        Error::UNIMPLEMENTED.unless(state().capture(stream)?.is_none())?;
        allocate(address, bytes, Allocation::Device)
    }

    fn cuMemAllocPitch_v2(address: Out<u64>, pitch: Out<u64>, width: u64, height: u64, _unit: u32) {
        let padded = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Error::OUT_OF_MEMORY)?;
        pitch.set(padded)?;
        allocate(address, padded.saturating_mul(height), Allocation::Device)
    }

    fn cuMemAllocManaged(address: Out<u64>, bytes: u64, _flags: u32) {
        allocate(address, bytes, Allocation::Managed)
    }

    fn cuMemAllocHost_v2(address: Out<u64>, bytes: u64) {
        allocate(address, bytes, Allocation::Host)
    }

    fn cuMemHostAlloc(address: Out<u64>, bytes: u64, _flags: u32) {
        allocate(address, bytes, Allocation::Host)
    }

    fn cuMemFree_v2(address: u64) {
        release(address)
    }

    fn cuMemFreeAsync + "_ptsz" (address: u64, stream: Handle) {
        Error::UNIMPLEMENTED.unless(state().capture(stream)?.is_none())?;
        release(address)
    }

    fn cuMemFreeHost(address: u64) {
        release(address)
    }

    fn cuMemHostRegister_v2(address: u64, bytes: u64, _flags: u32) {
        Error::INVALID_VALUE.unless(address != 0 && bytes != 0)?;
        Error::ALREADY_REGISTERED.unless(MEMORY.find(address).is_none())?;
        // SAFETY: the API has the caller keep the range until it is unregistered.
        unsafe { MEMORY.adopt(address, bytes) };
        state().allocations.insert(address, Allocation::Host);
        Ok(())
    }

    fn cuMemHostUnregister(address: u64) {
        release(address)
    }

    fn cuMemHostGetDevicePointer_v2(device: Out<u64>, host: u64, _flags: u32) {
        check_known(host).and_then(|()| device.set(host))
    }

    fn cuMemGetAddressRange_v2(start: Out<u64>, bytes: Out<u64>, address: u64) {
        let region = MEMORY.find(address).ok_or(Error::NOT_FOUND)?;
        start.offer(region.start());
        bytes.offer(region.bytes());
        Ok(())
    }

    fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) {
        free.offer(total_memory().saturating_sub(MEMORY.used_bytes()));
        total.offer(total_memory());
        Ok(())
    }

    /// This and the next are hints on where to keep memory, and there is only one place.
    fn cuMemPrefetchAsync + "_ptsz" + "_v2" + "_v2_ptsz" (address: u64) {
        check_known(address)
    }

    fn cuMemAdvise + "_v2" (address: u64) {
        check_known(address)
    }

    fn cuPointerGetAttribute(value: Out<u8>, attribute: u32, address: u64) {
        check_known(address).and_then(|()| describe(value, attribute, address))
    }

    fn cuPointerGetAttributes(count: u32, attributes: In<u32>, values: In<Out<u8>>, address: u64) {
        (0..count as usize).try_for_each(|at| describe(values.at(at)?, attributes.at(at)?, address))
    }
}
