//! Decodes and records copies and memsets. A `SIZE` parameter is the position of the size argument.

use warplens_record::{Direction, Event, TransferKind};

use super::Call;
use crate::driver::{self, Pointer};

/// `CUmemorytype`
const HOST: u32 = 1;
const UNIFIED: u32 = 4;

pub struct Transfer {
    /// Its kind and bytes. Absent for a batch, whose parts only the device reports.
    size: Option<(TransferKind, u64)>,
    pub operands: Operands,
}

/// The memory that a transfer works on, where that is simple enough to follow.
pub enum Operands {
    Host(HostRange),
    /// Contiguous device memory that a memset fills.
    Filled {
        address: usize,
        bytes: u64,
    },
    /// The driver may read the sources at any later time.
    ReadLate,
    Other,
}

/// Contiguous host memory that is copied to or from a device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HostRange {
    pub direction: Direction,
    pub host: usize,
    pub device: usize,
    pub bytes: usize,
    pub is_pageable: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Memory {
    Pageable,
    Pinned,
    /// Managed memory that the driver counts as the host's. Reading it would move it.
    Managed,
    Device,
}

/// One side of a `CUDA_MEMCPY2D` or `CUDA_MEMCPY3D`, which differ in the fields around its core.
#[repr(C)]
#[derive(Clone, Copy)]
struct Side<const BEFORE: usize, const AFTER: usize> {
    origin: [usize; BEFORE],
    memory_type: u32,
    host: usize,
    device: usize,
    layout: [usize; AFTER],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Region<const BEFORE: usize, const AFTER: usize, const DIMENSIONS: usize> {
    source: Side<BEFORE, AFTER>,
    target: Side<BEFORE, AFTER>,
    extent: [u64; DIMENSIONS],
}

impl Memory {
    /// Memory that the driver does not know is pageable.
    fn at(address: usize) -> Self {
        match driver::describe_pointer(address).unwrap_or_default() {
            Pointer { memory_type: 0, .. } => Self::Pageable,
            Pointer { memory_type: HOST, is_managed: true } => Self::Managed,
            Pointer { memory_type: HOST, .. } => Self::Pinned,
            _ => Self::Device,
        }
    }

    fn is_readable(self) -> bool {
        matches!(self, Self::Pageable | Self::Pinned)
    }
}

/// Makes the call, and records the transfer if it will run.
pub fn run(call: &Call, transfer: &Transfer) {
    if let Some(tracer) = call.cuda.tracer().filter(|_| !call.is_captured) {
        tracer.expect_transfer(transfer.size);
    }
    if !call.forward() {
        return;
    }
    match transfer.size {
        Some((kind, bytes)) if bytes > 0 && !call.is_captured => {
            let device = call.cuda.device_of(None);
            let transfer = warplens_record::Transfer { call: call.id, device, kind, bytes };
            call.sink.record(Event::Transfer(transfer));
        }
        None if call.cuda.tracer().is_none() => call.sink.notice(
            "Batched copies are missing, as only CUPTI reports them: see `warplens doctor`",
        ),
        _ => {}
    }
}

fn copy(direction: Direction, bytes: usize, operands: Operands) -> Transfer {
    Transfer { size: Some((TransferKind::Copy(direction), bytes as u64)), operands }
}

fn direction(from_host: bool, to_host: bool) -> Direction {
    match (from_host, to_host) {
        (true, true) => Direction::OnHost,
        (true, false) => Direction::ToDevice,
        (false, true) => Direction::ToHost,
        (false, false) => Direction::OnDevice,
    }
}

/// A copy of `bytes` to `target` from `source`, each an address and what it holds.
fn linear(target: (usize, Memory), source: (usize, Memory), bytes: usize) -> Operands {
    let (direction, (host, memory), (device, _)) =
        match (source.1.is_readable(), target.1.is_readable()) {
            (true, false) => (Direction::ToDevice, source, target),
            (false, true) => (Direction::ToHost, target, source),
            _ => return Operands::Other,
        };
    let range =
        HostRange { direction, host, device, bytes, is_pageable: memory == Memory::Pageable };
    if host == 0 || bytes == 0 { Operands::Other } else { Operands::Host(range) }
}

fn looked_up(call: &Call, position: usize) -> (usize, Memory) {
    (call.word(position), Memory::at(call.word(position)))
}

pub fn upload(call: &Call) -> Transfer {
    let (target, bytes) = ((call.word(0), Memory::Device), call.word(2));
    copy(Direction::ToDevice, bytes, linear(target, looked_up(call, 1), bytes))
}

pub fn download(call: &Call) -> Transfer {
    let (source, bytes) = ((call.word(1), Memory::Device), call.word(2));
    copy(Direction::ToHost, bytes, linear(looked_up(call, 0), source, bytes))
}

/// A copy whose direction follows from its addresses.
pub fn unified(call: &Call) -> Transfer {
    let (target, source, bytes) = (looked_up(call, 0), looked_up(call, 1), call.word(2));
    let direction = direction(source.1 != Memory::Device, target.1 != Memory::Device);
    copy(direction, bytes, linear(target, source, bytes))
}

pub fn with_attributes(call: &Call) -> Transfer {
    Transfer { operands: Operands::ReadLate, ..unified(call) }
}

pub fn peer(call: &Call) -> Transfer {
    copy(Direction::Peer, call.word(4), Operands::Other)
}

pub fn to_array(call: &Call) -> Transfer {
    copy(Direction::ToDevice, call.word(3), Operands::Other)
}

pub fn from_array(call: &Call) -> Transfer {
    copy(Direction::ToHost, call.word(3), Operands::Other)
}

pub fn on_device<const SIZE: usize>(call: &Call) -> Transfer {
    copy(Direction::OnDevice, call.word(SIZE), Operands::Other)
}

pub fn rectangle(call: &Call) -> Transfer {
    region::<2, 2, 2>(call, None)
}

pub fn cuboid(call: &Call) -> Transfer {
    region::<4, 4, 3>(call, None)
}

pub fn peer_cuboid(call: &Call) -> Transfer {
    region::<4, 4, 3>(call, Some(Direction::Peer))
}

fn region<const BEFORE: usize, const AFTER: usize, const DIMENSIONS: usize>(
    call: &Call,
    known_direction: Option<Direction>,
) -> Transfer {
    let is_on_host = |side: Side<BEFORE, AFTER>| {
        side.memory_type == HOST
            || side.memory_type == UNIFIED && Memory::at(side.device) != Memory::Device
    };
    // SAFETY: the first argument is such a description.
    let region = unsafe { call.read::<Region<BEFORE, AFTER, DIMENSIONS>>(0) };
    let size = region.map(|Region { source, target, extent }| {
        let direction =
            known_direction.unwrap_or_else(|| direction(is_on_host(source), is_on_host(target)));
        (TransferKind::Copy(direction), extent.into_iter().fold(1, u64::saturating_mul))
    });
    Transfer { size, operands: Operands::Other }
}

pub fn batch(_: &Call) -> Transfer {
    Transfer { size: None, operands: Operands::ReadLate }
}

pub fn fill<const ELEMENT_BYTES: usize>(call: &Call) -> Transfer {
    let (address, bytes) = (call.word(0), call.word(2).saturating_mul(ELEMENT_BYTES) as u64);
    let operands = Operands::Filled { address, bytes };
    Transfer { size: Some((TransferKind::Memset, bytes)), operands }
}

pub fn fill_rectangle<const ELEMENT_BYTES: usize>(call: &Call) -> Transfer {
    let bytes = call.word(3).saturating_mul(call.word(4)).saturating_mul(ELEMENT_BYTES);
    Transfer { size: Some((TransferKind::Memset, bytes as u64)), operands: Operands::Other }
}

#[cfg(test)]
mod tests {
    use super::Memory::*;
    use super::*;

    #[test]
    fn only_a_copy_with_readable_memory_on_one_side_has_a_host_range() {
        let range = |target, source, bytes| match linear((1, target), (2, source), bytes) {
            Operands::Host(it) => Some((it.direction, it.host, it.device, it.is_pageable)),
            _ => None,
        };
        assert_eq!(range(Device, Pageable, 8), Some((Direction::ToDevice, 2, 1, true)));
        assert_eq!(range(Pinned, Managed, 8), Some((Direction::ToHost, 1, 2, false)));
        for (target, source, bytes) in
            [(Device, Managed, 8), (Pinned, Pageable, 8), (Device, Pinned, 0)]
        {
            assert_eq!(range(target, source, bytes), None);
        }
    }
}
