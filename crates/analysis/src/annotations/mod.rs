//! What one process said about itself through NVTX.

mod collect;
mod gpu_work;
mod innermost;
pub mod mpi;
pub mod tasks;

use std::collections::BTreeMap;

use warplens_record::{Label, Named, Oddity, Payload};

pub use self::collect::Collector;
pub use self::gpu_work::{GpuWork, Launched};
pub use self::innermost::Innermost;
use crate::trace::Span;

const NEVER: u64 = u64::MAX;
const NO_PAYLOAD: u32 = u32::MAX;

/// Kept small, as there may be many millions.
#[derive(Clone, Copy)]
pub struct Occurrence {
    pub time_ns: u64,
    pub tid: u32,
    /// An index into [`Annotations::labels`].
    pub label: u32,
    payload: u32,
}

#[derive(Clone, Copy)]
pub struct Range {
    pub start: Occurrence,
    end_ns: u64,
}

impl Range {
    /// Absent if it never closed.
    pub fn time(&self) -> Option<Span> {
        (self.end_ns != NEVER).then(|| self.reach())
    }

    /// For ever, if it never closed.
    pub fn reach(&self) -> Span {
        Span { start_ns: self.start.time_ns, end_ns: self.end_ns }
    }
}

#[derive(Default)]
pub struct Annotations {
    /// Each is different.
    pub labels: Vec<Label>,
    /// Each thread's are in the order in which they opened.
    pub ranges: Vec<Range>,
    pub marks: Vec<Occurrence>,
    payloads: Vec<Payload>,
    /// The last name given to each.
    pub names: BTreeMap<Named, String>,
    pub oddities: BTreeMap<Oddity, u64>,
    /// When capture was on, in order; absent if the whole run was recorded.
    pub captured: Option<Vec<Span>>,
}

impl Annotations {
    pub fn label(&self, occurrence: &Occurrence) -> &Label {
        &self.labels[occurrence.label as usize]
    }

    pub fn payload(&self, occurrence: &Occurrence) -> Option<Payload> {
        self.payloads.get(occurrence.payload as usize).copied()
    }

    /// Whether capture was on for the whole span.
    pub fn covers(&self, time: Span) -> bool {
        self.captured.as_ref().is_none_or(|captured| {
            let begun = captured.partition_point(|window| window.start_ns <= time.start_ns);
            captured[..begun].last().is_some_and(|window| time.end_ns <= window.end_ns)
        })
    }

    /// When the last range or mark was seen.
    pub fn last_ns(&self) -> Option<u64> {
        let end = |range: &Range| range.time().map_or(range.start.time_ns, |time| time.end_ns);
        self.ranges.iter().map(end).chain(self.marks.iter().map(|mark| mark.time_ns)).max()
    }
}
