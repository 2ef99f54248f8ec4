//! A recording as rows of slices on one clock: what the page draws and what Perfetto is given.

mod device;
mod health;
mod highlights;
mod host;
mod label;
mod nesting;
mod ranges;
mod steps;

use std::collections::BTreeMap;

use serde::Serialize;

pub use self::highlights::Highlight;
pub use self::label::{Kind, Label};
use crate::Profile;
use crate::store::Column;
use crate::trace::{Span, Trace};

/// Its times count from when the first process began to record.
#[derive(Default)]
pub struct Timeline {
    pub duration_ns: u64,
    pub processes: Vec<Process>,
    pub labels: Vec<Label>,
    values: Column<Value>,
    /// The time of the recording that is 0 here.
    first_ns: u64,
    /// Every [`Slice::link`] is at most this.
    pub last_link: u32,
}

pub struct Process {
    pub number: u32,
    pub pid: u32,
    /// Such as `heat, rank 2 on node7`.
    pub name: String,
    /// Steps, streams, tasks, threads, and the GPUs' health.
    pub rows: Vec<Row>,
    /// Launches, copies and memsets that are on no stream, as the device gave no times.
    pub untimed: usize,
}

#[derive(Default)]
pub struct Row {
    pub name: String,
    /// Such as the device of a stream.
    pub note: String,
    pub tracks: Vec<Track>,
    /// Times and values, in order: of a figure in this unit, or else of a task's queue.
    pub curve: Column<(u64, u64)>,
    pub unit: Option<&'static str>,
}

/// Slices that overlap without nesting are on tracks of one name, one after the other.
pub struct Track {
    pub name: String,
    /// In order of start, outer ones first.
    pub slices: Column<Slice>,
}

/// Kept small, as there may be many millions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slice {
    pub start_ns: u64,
    pub end_ns: u64,
    /// An index into [`Timeline::labels`].
    pub label: u32,
    /// How many slices of its track it lies within.
    pub depth: u32,
    /// A call and the device work that it caused have the same one; 0 for none.
    pub link: u32,
    /// One more than an index into the values; 0 for none.
    value: u32,
}

/// A transfer's bytes, a step's number, or a range's or mark's payload.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    Unsigned(u64),
    Signed(i64),
    Real(f64),
}

impl Slice {
    fn new(time: Span, label: u32) -> Self {
        let Span { start_ns, end_ns } = time;
        Self { start_ns, end_ns: end_ns.max(start_ns), label, ..Self::default() }
    }

    pub fn duration_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }
}

impl Row {
    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.tracks.iter().flat_map(|track| &track.slices)
    }
}

/// Slices in any order, by the name of their track.
type Unsorted = Vec<(String, Column<Slice>)>;

impl Profile {
    pub fn timeline(&self) -> Timeline {
        let mut timeline = Timeline::default();
        self.traces.iter().for_each(|trace| timeline.add(self, trace));
        timeline.count_from_first(&self.traces);
        timeline.count_labels();
        timeline
    }
}

impl Timeline {
    pub fn value(&self, slice: &Slice) -> Option<Value> {
        Some(self.values[slice.value.checked_sub(1)? as usize])
    }

    pub fn label(&self, slice: &Slice) -> &Label {
        &self.labels[slice.label as usize]
    }

    /// A time of the recording, on the timeline's clock.
    pub fn time_of(&self, recorded_ns: u64) -> u64 {
        since(self.first_ns, recorded_ns)
    }

    fn add_label(&mut self, label: Label) -> u32 {
        self.labels.push(label);
        self.labels.len() as u32 - 1
    }

    fn add_value(&mut self, value: Value) -> u32 {
        self.values.push(value);
        self.values.len() as u32
    }

    fn add(&mut self, profile: &Profile, trace: &Trace) {
        let mut calls = host::Calls::new(trace, profile.sources());
        let steps = profile.analysis().steps.iter().find(|steps| steps.process == trace.number);
        let mut rows = Vec::from_iter(steps.map(|steps| steps::row(self, trace, steps)));
        rows.extend(device::streams(self, trace, &mut calls));
        rows.extend(device::storms(self, trace));
        rows.extend(device::handovers(self, trace));
        let mut threads = BTreeMap::<u32, Unsorted>::new();
        rows.extend(ranges::add(self, trace, &mut threads));
        host::add_constructs(self, trace, profile.sources(), &mut threads);
        host::add_spans(self, trace, &mut threads);
        calls.add(self, &mut threads);
        rows.extend(threads.into_iter().map(|(tid, tracks)| host::thread(trace, tid, tracks)));
        rows.extend(health::rows(self, profile, trace));
        self.processes.push(Process {
            number: trace.number,
            pid: trace.process.pid,
            name: process_name(trace, &profile.traces),
            rows,
            untimed: trace.unknown_times(),
        });
    }

    fn count_labels(&mut self) {
        let slices =
            || self.processes.iter().flat_map(|process| &process.rows).flat_map(Row::slices);
        for slice in slices() {
            self.labels[slice.label as usize].count_in(slice);
            self.duration_ns = self.duration_ns.max(slice.end_ns);
        }
        let mut seen = vec![0; self.labels.len()];
        for slice in slices() {
            let (label, seen) =
                (&mut self.labels[slice.label as usize], &mut seen[slice.label as usize]);
            if *seen == label.count / 2 {
                label.middle = *slice;
            }
            *seen += 1;
        }
    }

    /// The reader has put all hosts on one clock.
    fn count_from_first(&mut self, traces: &[Trace]) {
        let rows = self.processes.iter().flat_map(|process| &process.rows);
        let tracks = rows.flat_map(|row| &row.tracks);
        let starts = tracks.filter_map(|track| Some(track.slices.first()?.start_ns));
        let starts = starts.chain(traces.iter().map(|trace| trace.process.start_ns));
        let first_ns = starts.min().unwrap_or(0);
        self.first_ns = first_ns;
        let shift = |ns: &mut u64| *ns = since(first_ns, *ns);
        for row in self.processes.iter_mut().flat_map(|process| &mut process.rows) {
            row.curve.iter_mut().for_each(|(time_ns, _)| shift(time_ns));
            for slice in row.tracks.iter_mut().flat_map(|track| &mut track.slices) {
                shift(&mut slice.start_ns);
                shift(&mut slice.end_ns);
            }
        }
    }
}

fn since(first_ns: u64, time_ns: u64) -> u64 {
    time_ns.saturating_sub(first_ns).min(i64::MAX as u64)
}

fn process_name(trace: &Trace, all: &[Trace]) -> String {
    let process = &trace.process;
    let program = process.command.first().and_then(|program| program.rsplit('/').next());
    let mut name = program.unwrap_or("process").to_string();
    name.extend(process.rank.map(|rank| format!(", rank {rank}")));
    if all.iter().any(|other| other.process.host != process.host) {
        name += &format!(" on {}", process.host);
    }
    name
}
