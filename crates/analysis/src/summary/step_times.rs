//! The time of each step, for a chart.

use serde::Serialize;

use crate::{Phase, Profile};

/// Consecutive steps that share a bar. Its times are those of the recording.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct StepBar {
    pub first: usize,
    pub count: usize,
    /// Of its longest step.
    pub step: usize,
    pub phase: Phase,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub mean_ns: u64,
}

impl Profile {
    /// A bar for each step, or for equally many if there are more than `most`.
    pub fn step_bars(&self, process: u32, most: usize) -> Vec<StepBar> {
        let Some(trace) = self.traces.iter().find(|trace| trace.number == process) else {
            return Vec::new();
        };
        let (steps, all) = (&trace.steps, trace.steps.all.len());
        let each = all.div_ceil(most).max(1);
        let bar = |first: usize| {
            let end = all.min(first + each);
            let step = (first..end).max_by_key(|&step| steps.time(step).duration_ns())?;
            let (time, count) = (steps.time(step), end - first);
            let mean_ns = steps.time(first).hull(steps.time(end - 1)).duration_ns() / count as u64;
            let phase = steps.all[step].phase();
            Some(StepBar {
                first,
                count,
                step,
                phase,
                start_ns: time.start_ns,
                duration_ns: time.duration_ns(),
                mean_ns,
            })
        };
        (0..all).step_by(each).filter_map(bar).collect()
    }
}
