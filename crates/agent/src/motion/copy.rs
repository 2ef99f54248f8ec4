//! Copies between contiguous host memory and a device. Each handler is given the one that makes
//! and times the call, so that hashing stays out of that time.

use warplens_record::Direction;
use warplens_record::data::{CallerId, DataEvent, HostCopy, Purpose};

use super::contents::{self, Turn};
use super::hash::Buffer;
use super::wait::{Queue, Unfinished};
use crate::cuda::driver::{self, ContextHandle, Stream};
use crate::interpose::Call;
use crate::openacc;
use crate::session::Session;
use crate::window::OUTSIDE;

#[derive(Clone, Copy, PartialEq)]
enum Memory {
    Pageable,
    Pinned,
    Device,
}

impl Memory {
    fn at(address: usize) -> Self {
        const HOST: u32 = 1;
        match driver::memory_type(address) {
            Err(_) => Self::Pageable,
            // Reading managed memory would move it.
            Ok(HOST) if !driver::is_managed(address) => Self::Pinned,
            Ok(_) => Self::Device,
        }
    }
}

pub fn upload(call: &Call, forward: fn(&Call)) {
    watch(call, Direction::ToDevice, Memory::at(call.word(1)), forward);
}

pub fn download(call: &Call, forward: fn(&Call)) {
    watch(call, Direction::ToHost, Memory::at(call.word(0)), forward);
}

pub fn unified(call: &Call, forward: fn(&Call)) {
    match (Memory::at(call.word(0)), Memory::at(call.word(1))) {
        (Memory::Device, source) => watch(call, Direction::ToDevice, source, forward),
        (target, Memory::Device) => watch(call, Direction::ToHost, target, forward),
        _ => forward(call),
    }
}

/// A copy whose source the driver may read later than usual, so that a hash would prove nothing.
pub fn unhashed(call: &Call, forward: fn(&Call)) {
    call.session.motion.contents.pending.forget(|_| true);
    forward(call);
}

fn watch(call: &Call, direction: Direction, memory: Memory, forward: fn(&Call)) {
    let (session, is_upload) = (call.session, direction == Direction::ToDevice);
    let [host, device] = [is_upload, !is_upload].map(|is_source| call.word(is_source.into()));
    let buffer = Buffer { address: host, bytes: call.word(2) };
    let stream = call.hook.name().ends_with("Async").then(|| Stream::of(call, call.word(3)));
    let is_captured = stream.is_some_and(|stream| session.cuda.captures.include(stream));
    if memory == Memory::Device || host == 0 || buffer.bytes == 0 || is_captured {
        return forward(call);
    }

    let (contents, owner) = (&session.motion.contents, openacc::owner_of(host, buffer.bytes));
    contents.pending.forget(|unfinished| stream.is_none() || unfinished.buffer == buffer);
    let purpose = owner.map_or(Purpose::Cuda, |(_, purpose)| purpose);
    let turn = if purpose == Purpose::Runtime || call.id == OUTSIDE {
        Turn::Skip
    } else {
        contents.turn(session, buffer, direction)
    };
    // The driver has not checked the buffer yet, and the program may be asking for the impossible.
    let unchecked = || contents.hash(session, |deadline_ns| buffer.hash_if_mapped(deadline_ns));
    let replaced = (turn == Turn::HashBeforeToo).then(unchecked).flatten();

    let id = contents.next_copy();
    openacc::around_copy(call, direction, [host, device, buffer.bytes], forward);
    if call.status() != Some(0) {
        return;
    }
    let caller = owner.map(|(caller, _)| caller).or_else(|| session.motion.callers.unwind(session));
    let context = ContextHandle::current().map_or(0, |context| context.0);
    let copy = HostCopy {
        id,
        call: Some(call.id),
        caller,
        purpose,
        direction,
        context: context as u64,
        host: host as u64,
        device: device as u64,
        bytes: buffer.bytes as u64,
        is_pageable: memory == Memory::Pageable,
    };
    super::record(session, DataEvent::Copy(copy));
    // SAFETY: the driver has just accepted the buffer.
    let hash = || contents.hash(session, |deadline_ns| unsafe { buffer.hash(deadline_ns) });
    // The driver has taken its own copy of pageable memory by the time an upload returns.
    match stream.filter(|_| !is_upload || memory == Memory::Pinned) {
        _ if turn == Turn::Skip => {}
        None => contents::record(session, id, hash(), replaced),
        Some(stream) => {
            let before = if is_upload { hash() } else { replaced };
            let queue = Queue::new(context, stream);
            contents.pending.add(Unfinished { id, buffer, queue, is_upload, before });
        }
    }
}

/// A copy that OpenACC's host device leaves out.
pub fn predict(
    session: &Session,
    (caller, purpose): (CallerId, Purpose),
    direction: Direction,
    [host, bytes]: [usize; 2],
) {
    let (contents, buffer) = (&session.motion.contents, Buffer { address: host, bytes });
    let id = contents.next_copy();
    let copy = HostCopy {
        id,
        call: None,
        caller: Some(caller),
        purpose,
        direction,
        context: 0,
        host: host as u64,
        device: host as u64,
        bytes: bytes as u64,
        is_pageable: false,
    };
    super::record(session, DataEvent::Copy(copy));
    if contents.turn(session, buffer, direction) != Turn::Skip {
        let hash = contents.hash(session, |deadline_ns| buffer.hash_if_mapped(deadline_ns));
        contents::record(session, id, hash, None);
    }
}
