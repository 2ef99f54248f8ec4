//! The source for OpenACC.
//!
//! GCC's entry points are hooked (`gcc`), since its events say too little. Any other runtime is
//! followed through the Profiling Interface (`interface`). As an observer of the driver, this source
//! finds the construct that each of the driver's calls belongs to.

mod construct;
mod gcc;
mod interface;
mod running;
mod span;
mod tools;

use parking_lot::Mutex;
use warplens_gomp::PresentTable;
use warplens_record::data::{DataEvent, Move, Purpose};
use warplens_record::{Event, Header, StackId, Timed};

pub use self::gcc::hook_for;
pub use self::interface::register_with;
use self::running::Running;
use crate::cuda::{Call, Cuda, HostRange, Observer, Operands, Origin, Request};
use crate::guest;
use crate::session::{Session, Sink, Source, Sources};
use crate::stacks::Stacks;

pub struct OpenAcc {
    sink: &'static Sink,
    cuda: &'static Cuda,
    stacks: &'static Stacks,
    /// What a GPU would hold, while the device is the host.
    would_be_present: Mutex<PresentTable>,
    locations: tools::Locations,
}

impl Source for OpenAcc {
    fn start(earlier: &Sources) -> Self {
        Self {
            sink: earlier.sink,
            cuda: earlier.layer(),
            stacks: earlier.layer(),
            would_be_present: Default::default(),
            locations: Default::default(),
        }
    }
}

impl Observer for OpenAcc {
    fn around(&self, call: &Call, request: Request, proceed: &dyn Fn()) {
        let Some(running) = Running::current() else { return proceed() };
        match request {
            Request::Transfer(transfer) => match &transfer.operands {
                Operands::Host(range) if !call.is_captured => running.copy(call, range, proceed),
                _ => proceed(),
            },
            Request::Wait { blocks: true, .. } => running.wait(proceed),
            _ => proceed(),
        }
    }

    fn before_launch(&self) {
        Running::current().inspect(|running| running.end_entry());
    }

    fn origin(&self, range: Option<&HostRange>) -> Option<Origin> {
        let Some(running) = Running::current() else { return interface::current_origin() };
        let purpose = range.map_or(Purpose::Runtime, |it| running.purpose(it.host, it.bytes));
        Some(Origin { stack: running.stack.id, purpose })
    }
}

impl OpenAcc {
    /// A move without a time is one that a GPU would have made, while the device is the host.
    fn record_move(&self, stack: StackId, time_ns: Option<u64>, moved: Move) {
        let stack = Some(stack);
        self.sink.record(match time_ns {
            Some(start_ns) => {
                Event::Timed(Header { start_ns, duration_ns: 0, stack }, Timed::Move(moved))
            }
            None => Event::Data(DataEvent::PredictedMove { stack, moved }),
        });
    }
}

/// The way into the agent for a runtime's calls and events.
fn inside(work: impl FnOnce(&'static OpenAcc)) {
    let work = |openacc: &'static OpenAcc| openacc.sink.contain(|| work(openacc));
    guest::uncancellable(|| Session::enter(work));
}
