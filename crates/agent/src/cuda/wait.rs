//! Decodes the calls by which the host waits for the device.

use warplens_record::{EventHandle, WaitTarget};

use super::{Call, Cuda};
use crate::driver::{ContextHandle, Stream};

#[derive(Clone, Copy)]
pub enum Awaited {
    /// All work of a context, which is the current one if none is given.
    Context(Option<ContextHandle>),
    Stream(Stream),
    /// The work before the latest recording of the event that has this handle.
    Event(usize),
}

impl Awaited {
    /// What the recording calls it. Absent if the driver will refuse to wait for it.
    pub(super) fn target(self, cuda: &Cuda) -> Option<WaitTarget> {
        match self {
            Self::Context(context) => cuda.device_of(context).map(WaitTarget::Device),
            Self::Stream(stream) if cuda.captures.include(stream) => None,
            Self::Stream(stream) => cuda.stream_id(stream).map(WaitTarget::Stream),
            Self::Event(event) => Some(WaitTarget::Event(EventHandle(event as u64))),
        }
    }
}

pub fn current_context(_: &Call) -> Awaited {
    Awaited::Context(None)
}

pub fn given_context(call: &Call) -> Awaited {
    Awaited::Context(Some(call.word(0)).filter(|&handle| handle != 0).map(ContextHandle))
}

pub fn stream(call: &Call) -> Awaited {
    Awaited::Stream(call.stream_named(call.word(0)))
}

pub fn event(call: &Call) -> Awaited {
    Awaited::Event(call.word(0))
}
