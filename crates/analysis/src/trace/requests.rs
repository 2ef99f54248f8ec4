//! Launches and transfers together, in the order in which the host asked for them.

use std::ops::Range;

use bytemuck::Pod;
use itertools::Itertools;
use warplens_record::StackId;

use super::{Done, Operation, Span, Trace, clock};

/// An index into the trace's launches or its transfers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Launch(u32),
    Transfer(u32),
}

#[derive(Clone, Copy)]
pub struct Request {
    /// An index into the trace's calls.
    pub call: usize,
    pub work: Work,
}

/// Gives what launches and transfers have in common.
macro_rules! of_either {
    ($work:expr, $trace:expr, $method:ident) => {
        match $work {
            Work::Launch(index) => $trace.launches[index as usize].$method(),
            Work::Transfer(index) => $trace.transfers[index as usize].$method(),
        }
    };
}

impl Work {
    #[inline]
    pub fn time(self, trace: &Trace) -> Option<Span> {
        of_either!(self, trace, time)
    }

    #[inline]
    pub fn device(self, trace: &Trace) -> Option<u32> {
        of_either!(self, trace, device)
    }

    pub fn stream(self, trace: &Trace) -> Option<u32> {
        of_either!(self, trace, stream)
    }

    #[inline]
    pub fn done(self, trace: &Trace) -> Done {
        match self {
            Self::Launch(index) => Done::Kernel(trace.setup(&trace.launches[index as usize]).name),
            Self::Transfer(index) => Done::Transfer(trace.transfers[index as usize].kind()),
        }
    }

    pub fn is_probed(self, trace: &Trace) -> bool {
        matches!(self, Self::Launch(index) if trace.setup(&trace.launches[index as usize]).probed)
    }

    /// Its time as it ran, or else its estimate.
    #[inline]
    pub fn known_ns(self, trace: &Trace) -> Option<u64> {
        self.time(trace).map(|time| time.duration_ns()).or_else(|| match self {
            Self::Launch(index) => trace.setup(&trace.launches[index as usize]).estimated_ns,
            Self::Transfer(_) => None,
        })
    }

    /// Where the program asked for it, or captured it into a graph.
    pub fn stack(self, trace: &Trace) -> Option<StackId> {
        match self {
            Self::Launch(index) => trace.launch_stack(&trace.launches[index as usize]),
            Self::Transfer(index) => {
                trace.signature(trace.call_of(&trace.transfers[index as usize])?).stack
            }
        }
    }
}

impl Trace {
    /// All work whose call is known.
    pub fn requests(&self) -> impl Iterator<Item = Request> {
        self.requests_among(0..self.launches.len(), 0..self.transfers.len())
    }

    /// The work of the calls that began within a time.
    pub fn requests_within(&self, time: Span) -> impl Iterator<Item = Request> {
        self.requests_among(
            self.asked_within(&self.launches, time),
            self.asked_within(&self.transfers, time),
        )
    }

    fn asked_within<T: Pod>(&self, operations: &[Operation<T>], time: Span) -> Range<usize> {
        let before =
            |time_ns| operations.partition_point(|it| clock::asked_ns(it, &self.calls) < time_ns);
        before(time.start_ns)..before(time.end_ns.max(time.start_ns))
    }

    fn requests_among(
        &self,
        launches: Range<usize>,
        transfers: Range<usize>,
    ) -> impl Iterator<Item = Request> {
        let request =
            |call: Option<_>, work| Some(Request { call: self.call_position(call?)?, work });
        let launches = launches
            .filter_map(move |it| request(self.launches[it].call(), Work::Launch(it as u32)));
        let transfers = transfers
            .filter_map(move |it| request(self.transfers[it].call(), Work::Transfer(it as u32)));
        let order = |it: &Request| (self.calls[it.call].time.start_ns, it.call, it.work.time(self));
        launches.merge_by(transfers, move |a, b| order(a) <= order(b))
    }
}
