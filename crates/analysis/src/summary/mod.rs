//! The report as data. Its fields are those of `warplens report --json`.

mod faults;
mod kernels;
mod lines;
mod missing;
mod openacc;
mod probes;
mod ranges;
mod ranks;
mod skipped;
mod storms;
mod tasks;
mod time;
mod unfinished;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use warplens_record::{Exit, TransferKind};

pub use self::kernels::KernelSummary;
pub use self::lines::LineSummary;
pub use self::openacc::{MotionSummary, OpenAcc};
pub use self::probes::{Figures, ProbeSummary};
pub use self::ranges::RangeSummary;
pub use self::ranks::RankSummary;
pub use self::tasks::TaskSummary;
pub use self::time::{CallTotal, Time};
pub use self::unfinished::Unfinished;
use crate::trace::Trace;
use crate::{Check, Finding, Profile};

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Summary {
    pub command: Vec<String>,
    #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
    pub exit: Option<Exit>,
    /// If so, there are no device times, and `time` is the host's, emulation included.
    pub emulated: bool,
    pub processes: usize,
    pub ranks: Vec<RankSummary>,
    pub devices: BTreeSet<String>,
    pub launches: usize,
    /// Those in storms that have estimates for times, which makes the totals in `time` estimates.
    pub estimated_launches: usize,
    /// Launches, and loads of their code, that the driver refused.
    pub refused_launches: usize,
    pub copies: usize,
    pub copied_bytes: u64,
    pub memsets: usize,
    pub time: Time,
    pub unfinished: Vec<Unfinished>,
    pub findings: Vec<Finding>,
    pub checks: Vec<Check>,
    /// Longest first; without times, by instructions.
    pub kernels: Vec<KernelSummary>,
    /// The worst ones, worst first.
    pub lines: Vec<LineSummary>,
    pub openacc: Option<OpenAcc>,
    /// Longest first.
    pub ranges: Vec<RangeSummary>,
    pub marks: usize,
    pub tasks: Vec<TaskSummary>,
    /// How often the program misused NVTX in each way.
    pub oddities: BTreeMap<&'static str, u64>,
    /// A line for each thing that the recording lacks.
    pub missing: Vec<String>,
}

impl Profile {
    pub fn summary(&self) -> Summary {
        let first_command = self.traces.first().map(|trace| &trace.process.command);
        let command = self.manifest.as_ref().map(|manifest| &manifest.command).or(first_command);
        let transfers = || self.traces.iter().flat_map(|trace| &trace.transfers);
        let copies = || transfers().filter(|transfer| transfer.work.0 != TransferKind::Memset);
        let devices = self.traces.iter().flat_map(|trace| trace.devices.values());
        Summary {
            command: command.cloned().unwrap_or_default(),
            exit: self.manifest.as_ref().and_then(|manifest| manifest.exit),
            emulated: self.is_emulated(),
            processes: self.traces.len(),
            ranks: self.ranks(),
            devices: devices.map(|device| device.name.clone()).collect(),
            launches: self.traces.iter().map(|trace| trace.launches.len()).sum(),
            estimated_launches: self.traces.iter().map(Trace::estimated_launches).sum(),
            refused_launches: self.traces.iter().map(|trace| trace.refused_launches).sum(),
            copies: copies().count(),
            copied_bytes: copies().map(|copy| copy.work.1).fold(0, u64::saturating_add),
            memsets: transfers().count() - copies().count(),
            time: Time::new(self),
            unfinished: unfinished::of_processes(&self.traces),
            findings: self.findings.clone(),
            checks: self.checks.clone(),
            kernels: kernels::ranked(&self.kernels),
            lines: lines::worst(&self.kernels),
            openacc: openacc::totals(self),
            ranges: ranges::totals(&self.traces),
            marks: self.traces.iter().map(|trace| trace.annotations.marks.len()).sum(),
            tasks: self.traces.iter().flat_map(tasks::of_process).collect(),
            oddities: ranges::oddities(&self.traces),
            missing: missing::lines(self),
        }
    }
}
