//! Copies and memsets as the host asks for them. A `SIZE` parameter is the position of the size
//! argument; the stream of an `Async` call follows that.

use warplens_record::{Direction, Event, Transfer, TransferKind};

use super::driver::{self, Stream};
use crate::interpose::Call;

/// `CUmemorytype`
const HOST: u32 = 1;
const UNIFIED: u32 = 4;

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

/// Forwards the call; `describe` runs only if that succeeded and the work is not being captured.
fn record(call: &Call, stream: usize, describe: impl FnOnce() -> Option<(TransferKind, u64)>) {
    let (session, cuda) = (call.session, &call.session.cuda);
    let is_captured = || {
        call.hook.name().ends_with("Async")
            && cuda.captures.include(Stream::of(call, call.word(stream)))
    };
    if !call.forward() || cuda.captures.any() && is_captured() {
        return;
    }
    if let Some((kind, bytes)) = describe().filter(|&(_, bytes)| bytes > 0) {
        let device = cuda.contexts.current(session).map(|context| context.device.ordinal);
        session.record(Event::Transfer(Transfer { call: call.id, device, kind, bytes }));
    }
}

fn copy(call: &Call, size: usize, direction: impl FnOnce() -> Direction) {
    record(call, size + 1, || Some((TransferKind::Copy(direction()), call.word(size) as u64)));
}

fn direction(from_host: bool, to_host: bool) -> Direction {
    match (from_host, to_host) {
        (true, true) => Direction::OnHost,
        (true, false) => Direction::ToDevice,
        (false, true) => Direction::ToHost,
        (false, false) => Direction::OnDevice,
    }
}

/// Memory that the driver does not know is pageable host memory.
fn is_on_host(address: usize) -> bool {
    driver::memory_type(address).unwrap_or(HOST) == HOST
}

pub fn unified(call: &Call) {
    copy(call, 2, || direction(is_on_host(call.word(1)), is_on_host(call.word(0))));
}

pub fn with_attributes(call: &Call) {
    let direction = || direction(is_on_host(call.word(1)), is_on_host(call.word(0)));
    record(call, 4, || Some((TransferKind::Copy(direction()), call.word(2) as u64)));
}

pub fn peer(call: &Call) {
    copy(call, 4, || Direction::Peer);
}

pub fn to_device<const SIZE: usize>(call: &Call) {
    copy(call, SIZE, || Direction::ToDevice);
}

pub fn to_host<const SIZE: usize>(call: &Call) {
    copy(call, SIZE, || Direction::ToHost);
}

pub fn on_device<const SIZE: usize>(call: &Call) {
    copy(call, SIZE, || Direction::OnDevice);
}

pub fn rectangle(call: &Call) {
    region::<2, 2, 2>(call);
}

pub fn cuboid(call: &Call) {
    region::<4, 4, 3>(call);
}

fn region<const BEFORE: usize, const AFTER: usize, const DIMENSIONS: usize>(call: &Call) {
    record(call, 1, || {
        // SAFETY: the first argument is such a description.
        let Region::<BEFORE, AFTER, DIMENSIONS> { source, target, extent } =
            unsafe { call.read(0) }?;
        let [from_host, to_host] = [source, target].map(|side| {
            side.memory_type == HOST || side.memory_type == UNIFIED && is_on_host(side.device)
        });
        let direction = if call.hook.name().contains("Peer") {
            Direction::Peer
        } else {
            direction(from_host, to_host)
        };
        Some((TransferKind::Copy(direction), extent.into_iter().fold(1, u64::saturating_mul)))
    });
}

pub fn batch(call: &Call) {
    if call.forward() && call.session.cuda.cupti().is_none() {
        call.session.notice(
            "Batched copies are missing, as only CUPTI reports them: see `warplens doctor`",
        );
    }
}

pub fn fill<const ELEMENT_BYTES: usize>(call: &Call) {
    record(call, 3, || Some((TransferKind::Memset, (call.word(2) * ELEMENT_BYTES) as u64)));
}

pub fn fill_rectangle<const ELEMENT_BYTES: usize>(call: &Call) {
    record(call, 5, || {
        Some((TransferKind::Memset, (call.word(3) * call.word(4) * ELEMENT_BYTES) as u64))
    });
}
