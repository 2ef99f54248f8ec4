//! A construct that has begun.

use warplens_acc::Event;
use warplens_record::data::{Construct, ConstructKind};
use warplens_record::{Header, StackId, Timed, now_ns};

use super::OpenAcc;
use crate::session::spent_by_thread_ns;

pub const KINDS: [ConstructKind; 5] = {
    use ConstructKind::*;
    [Compute, EnterData, ExitData, Update, Wait]
};

pub fn start_event(kind: ConstructKind) -> Event {
    match kind {
        ConstructKind::Compute => Event::COMPUTE_START,
        ConstructKind::EnterData => Event::ENTER_DATA_START,
        ConstructKind::ExitData => Event::EXIT_DATA_START,
        ConstructKind::Update => Event::UPDATE_START,
        ConstructKind::Wait => Event::WAIT_START,
    }
}

pub struct Span {
    pub stack: StackId,
    pub kind: ConstructKind,
    implicit: bool,
    queue: Option<i64>,
    start_ns: u64,
    spent_before_ns: u64,
}

impl Span {
    pub fn open(stack: StackId, kind: ConstructKind, implicit: bool, queue: Option<i64>) -> Self {
        let (spent_before_ns, start_ns) = (spent_by_thread_ns(), now_ns());
        Self { stack, kind, implicit, queue, start_ns, spent_before_ns }
    }

    pub fn close(self, openacc: &OpenAcc) {
        let Self { stack, kind, implicit, queue, start_ns, spent_before_ns } = self;
        let (duration_ns, overhead_ns) =
            (now_ns() - start_ns, spent_by_thread_ns() - spent_before_ns);
        let header = Header { start_ns, duration_ns, stack: Some(stack) };
        let construct = Timed::Construct(Construct { kind, implicit, queue, overhead_ns });
        openacc.sink.record(warplens_record::Event::Timed(header, construct));
    }
}
