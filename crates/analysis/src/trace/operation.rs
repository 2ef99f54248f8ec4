//! Something that the program had a device do.

use bytemuck::{Pod, Zeroable};
use warplens_record::{Activity, CallId, Direction, TransferKind};

use super::Span;

/// Its work is an index into [`Trace::setups`](super::Trace::setups).
pub type Launch = Operation<u32>;
pub type Transfer = Operation<Moved>;

/// What the recording does not say is `None`. There may be many millions, so each field keeps that
/// as a value which no recording has.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Operation<Work> {
    time: Span,
    call: CallId,
    device: u32,
    stream: u32,
    pub(super) correlation: u32,
    pub work: Work,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Moved {
    /// An index into [`KINDS`].
    kind: u32,
    bytes: u64,
}

const KINDS: [TransferKind; 6] = [
    TransferKind::Copy(Direction::ToDevice),
    TransferKind::Copy(Direction::ToHost),
    TransferKind::Copy(Direction::OnDevice),
    TransferKind::Copy(Direction::Peer),
    TransferKind::Copy(Direction::OnHost),
    TransferKind::Memset,
];

impl From<(TransferKind, u64)> for Moved {
    fn from((kind, bytes): (TransferKind, u64)) -> Self {
        let kind = match kind {
            TransferKind::Copy(direction) => direction as u32,
            TransferKind::Memset => KINDS.len() as u32 - 1,
        };
        Self { kind, bytes }
    }
}

impl Transfer {
    pub fn kind(&self) -> TransferKind {
        KINDS[self.work.kind as usize]
    }

    /// As SQL and `diff` spell it; absent for a memset.
    pub fn direction_name(&self) -> Option<&'static str> {
        match self.kind() {
            TransferKind::Copy(Direction::ToDevice) => Some("to_device"),
            TransferKind::Copy(Direction::ToHost) => Some("to_host"),
            TransferKind::Copy(Direction::OnDevice) => Some("on_device"),
            TransferKind::Copy(Direction::Peer) => Some("peer"),
            TransferKind::Copy(Direction::OnHost) => Some("on_host"),
            TransferKind::Memset => None,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.work.bytes
    }
}

const NO_CALL: CallId = CallId(u64::MAX);
const NO_NUMBER: u32 = u32::MAX;
const NO_TIME: Span = Span { start_ns: u64::MAX, end_ns: 0 };

impl<Work: Pod> Operation<Work> {
    #[inline(always)]
    pub(super) fn from_device(activity: &Activity, time: Option<Span>, work: Work) -> Self {
        let Activity { correlation, device, stream, .. } = *activity;
        Self { work, correlation, call: NO_CALL, device, stream, time: time.unwrap_or(NO_TIME) }
    }

    pub(super) fn from_host(call: CallId, device: Option<u32>, work: Work) -> Self {
        let device = device.unwrap_or(NO_NUMBER);
        Self { work, correlation: 0, call, device, stream: NO_NUMBER, time: NO_TIME }
    }

    pub fn call(&self) -> Option<CallId> {
        Some(self.call).filter(|&call| call != NO_CALL)
    }

    pub fn device(&self) -> Option<u32> {
        (self.device != NO_NUMBER).then_some(self.device)
    }

    pub fn stream(&self) -> Option<u32> {
        (self.stream != NO_NUMBER).then_some(self.stream)
    }

    pub fn time(&self) -> Option<Span> {
        Some(self.time).filter(|time| time.start_ns <= time.end_ns)
    }

    pub(super) fn set_call(&mut self, call: Option<CallId>) {
        self.call = call.unwrap_or(NO_CALL);
    }

    pub(super) fn forget_time(&mut self) {
        self.time = NO_TIME;
    }

    pub(super) fn delay(&mut self, by_ns: u64) {
        if let Some(time) = self.time() {
            self.time = Span::lasting(time.start_ns.saturating_add(by_ns), time.duration_ns());
        }
    }
}
