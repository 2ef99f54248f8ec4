//! A construct that has begun.

use warplens_acc::Event;
use warplens_record::data::{CallerId, Construct, ConstructKind, DataEvent};
use warplens_record::now_ns;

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
    pub caller: CallerId,
    pub kind: ConstructKind,
    implicit: bool,
    queue: Option<i64>,
    start_ns: u64,
    spent_before_ns: u64,
}

impl Span {
    pub fn open(caller: CallerId, kind: ConstructKind, implicit: bool, queue: Option<i64>) -> Self {
        let (spent_before_ns, start_ns) = (spent_by_thread_ns(), now_ns());
        Self { caller, kind, implicit, queue, start_ns, spent_before_ns }
    }

    pub fn close(self, openacc: &OpenAcc) {
        let Self { caller, kind, implicit, queue, start_ns, spent_before_ns } = self;
        let (duration_ns, overhead_ns) =
            (now_ns() - start_ns, spent_by_thread_ns() - spent_before_ns);
        let construct =
            Construct { caller, kind, implicit, queue, start_ns, duration_ns, overhead_ns };
        openacc.record(DataEvent::Construct(construct));
    }
}
