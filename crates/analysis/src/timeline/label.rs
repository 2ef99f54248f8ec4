//! What many slices of one process have in common.

use serde::Serialize;

use super::Slice;
use crate::Location;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Kernel,
    /// The device ran launches that were not timed: of a storm, or under the program's own profiler.
    Untimed,
    /// Untimed launches took at least this much longer than their estimates.
    Stall,
    ToDevice,
    ToHost,
    OnDevice,
    Memset,
    Call,
    /// warplens was building probes or hashing copies.
    Overhead,
    Step,
    /// A part of the critical path.
    Critical,
    Throttled,
    Range,
    Mark,
    AccData,
    AccCompute,
    AccImplicitWait,
    AccWait,
    Initializing,
    Executing,
    Waiting,
    MemWait,
    Shutdown,
}

impl Kind {
    pub fn is_on_device(self) -> bool {
        self <= Self::Memset
    }

    pub fn is_openacc(self) -> bool {
        (Self::AccData..=Self::AccWait).contains(&self)
    }

    pub fn is_task_state(self) -> bool {
        self >= Self::Initializing
    }
}

#[derive(Debug)]
pub struct Label {
    pub process: u32,
    pub kind: Kind,
    pub name: String,
    /// What it works on: a call's kernel, a copy's variable, a state's task or a range's domain.
    pub subject: Option<String>,
    /// The full name of the kernel that it is or launches.
    pub kernel: Option<String>,
    /// RGB, as the program gave it.
    pub color: Option<u32>,
    pub location: Option<Location>,
    /// In place of the location.
    pub address: Option<String>,
    /// Names and values, such as a kernel's grid.
    pub facts: Vec<(&'static str, String)>,
    pub is_probed: bool,
    /// For [`Profile::frames`](crate::Profile::frames).
    pub stack: Option<u32>,
    pub(super) is_mpi_call: bool,
    /// How many slices have it, their summed durations, and the longest of them.
    pub count: u64,
    pub total_ns: u64,
    pub longest: Slice,
    /// The one halfway through them, which is seldom part of a warm-up.
    pub middle: Slice,
}

impl Label {
    pub(super) fn new(process: u32, kind: Kind, name: impl Into<String>) -> Self {
        Self {
            process,
            kind,
            name: name.into(),
            subject: None,
            kernel: None,
            color: None,
            location: None,
            address: None,
            facts: Vec::new(),
            is_probed: false,
            stack: None,
            is_mpi_call: false,
            count: 0,
            total_ns: 0,
            longest: Slice::default(),
            middle: Slice::default(),
        }
    }

    pub(super) fn count_in(&mut self, slice: &Slice) {
        if self.count == 0 || slice.duration_ns() > self.longest.duration_ns() {
            self.longest = *slice;
        }
        self.count += 1;
        self.total_ns = self.total_ns.saturating_add(slice.duration_ns());
    }
}
