//! Decodes the calls that allocate, map and free memory. One that allocates writes the address or
//! the handle where its first argument points.

use warplens_record::data::MemoryKind;

use super::{Call, Request};
use crate::driver;
use crate::guest::OrLog;

#[derive(Clone, Copy)]
pub struct Allocation {
    pub bytes: u64,
    pub kind: MemoryKind,
    location: Location,
}

#[derive(Clone, Copy)]
enum Location {
    Host,
    CurrentDevice,
    Device(u32),
    /// Wherever its pool is, which only the new address tells.
    Pool,
}

/// What a call does with memory from `cuMemCreate`.
#[derive(Clone, Copy)]
pub enum Mapping {
    Map {
        address: usize,
        handle: usize,
    },
    Unmap {
        address: usize,
        bytes: usize,
    },
    /// Gives the program one more reference to the memory that is mapped at an address.
    Retain {
        address: usize,
    },
    Release {
        handle: usize,
    },
}

/// The start of `CUmemAllocationProp`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Properties {
    kind: u32,
    handle_types: u32,
    location_type: u32,
    location_id: u32,
}

impl Allocation {
    /// The device that was asked for memory, if it gave none.
    pub fn intended_device(&self, call: &Call) -> Option<u32> {
        let location = if matches!(self.location, Location::Pool) {
            Location::CurrentDevice
        } else {
            self.location
        };
        Self { location, ..*self }.device(call, 0)
    }

    /// The ordinal of the device that holds the memory at `address`; absent for the host.
    pub fn device(&self, call: &Call, address: usize) -> Option<u32> {
        match self.location {
            Location::Host => None,
            Location::CurrentDevice => call.cuda.device_of(None),
            Location::Device(ordinal) => Some(ordinal),
            Location::Pool => driver::device_holding(address).or_log("find a pool's device")?,
        }
    }
}

fn of_size(call: &Call, kind: MemoryKind, location: Location) -> Allocation {
    Allocation { bytes: call.word(1) as u64, kind, location }
}

pub fn plain(call: &Call) -> Allocation {
    of_size(call, MemoryKind::Device, Location::CurrentDevice)
}

pub fn pitched(call: &Call) -> Allocation {
    Allocation { bytes: call.word(2).saturating_mul(call.word(3)) as u64, ..plain(call) }
}

pub fn managed(call: &Call) -> Allocation {
    of_size(call, MemoryKind::Managed, Location::CurrentDevice)
}

pub fn pinned(call: &Call) -> Allocation {
    of_size(call, MemoryKind::PinnedHost, Location::Host)
}

pub fn pooled(call: &Call) -> Allocation {
    of_size(call, MemoryKind::Pool, Location::Pool)
}

pub fn physical(call: &Call) -> Allocation {
    const ON_DEVICE: u32 = 1;
    // SAFETY: the third argument is the allocation's properties.
    let location = match unsafe { call.read(2) } {
        Some(Properties { location_type: ON_DEVICE, location_id, .. }) => {
            Location::Device(location_id)
        }
        _ => Location::Host,
    };
    of_size(call, MemoryKind::Virtual, location)
}

pub fn free(call: &Call) -> Request<'static> {
    Request::Free(call.word(0))
}

pub fn release(call: &Call) -> Request<'static> {
    Request::Mapping(Mapping::Release { handle: call.word(0) })
}

pub fn map(call: &Call) {
    call.announce(Request::Mapping(Mapping::Map { address: call.word(0), handle: call.word(3) }));
}

pub fn unmap(call: &Call) {
    call.announce(Request::Mapping(Mapping::Unmap { address: call.word(0), bytes: call.word(1) }));
}

pub fn retain(call: &Call) {
    call.announce(Request::Mapping(Mapping::Retain { address: call.word(1) }));
}
