//! Something that the program had a device do.

use warplens_record::{Activity, CallId};

use super::Span;

/// What the recording does not say is `None`. There may be many millions, so each field keeps that
/// as a value which no recording has.
pub struct Operation<Work> {
    pub work: Work,
    pub(super) correlation: u32,
    call: CallId,
    device: u32,
    stream: u32,
    time: Span,
}

const NO_CALL: CallId = CallId(u64::MAX);
const NO_NUMBER: u32 = u32::MAX;
const NO_TIME: Span = Span { start_ns: u64::MAX, end_ns: 0 };

impl<Work> Operation<Work> {
    #[inline(always)]
    pub(super) fn from_device(activity: &Activity, work: Work) -> Self {
        let Activity { correlation, device, stream, time_ns, .. } = *activity;
        let time = time_ns.map_or(NO_TIME, |(start, duration)| Span::lasting(start, duration));
        Self { work, correlation, call: NO_CALL, device, stream, time }
    }

    pub(super) fn from_host(call: CallId, device: Option<u32>, work: Work) -> Self {
        let device = device.unwrap_or(NO_NUMBER);
        Self { work, correlation: 0, call, device, stream: NO_NUMBER, time: NO_TIME }
    }

    pub fn call(&self) -> Option<CallId> {
        (self.call != NO_CALL).then_some(self.call)
    }

    pub fn device(&self) -> Option<u32> {
        (self.device != NO_NUMBER).then_some(self.device)
    }

    pub fn stream(&self) -> Option<u32> {
        (self.stream != NO_NUMBER).then_some(self.stream)
    }

    pub fn time(&self) -> Option<Span> {
        (self.time.start_ns <= self.time.end_ns).then_some(self.time)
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
