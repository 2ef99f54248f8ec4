//! Pairs the two ends of each range.

use rustc_hash::FxHashMap;
use warplens_record::{self as record, Annotation, Label, LabelId, Oddity, Timestamp};

use super::{Annotations, NEVER, NO_PAYLOAD, Occurrence, Range};
use crate::names::UNKNOWN;
use crate::trace::Span;

#[derive(Default)]
pub struct Collector {
    done: Annotations,
    distinct: FxHashMap<Label, u32>,
    labels: FxHashMap<LabelId, u32>,
    /// By thread and label.
    pushed: FxHashMap<(u32, LabelId), Stack>,
    /// Ids with indices, and ids with times. An end may come first, being another thread's.
    started: Vec<(u64, usize)>,
    ends: Vec<(u64, u64)>,
    switches: Vec<(u64, bool)>,
}

/// The open ranges of one thread and label.
struct Stack {
    label: u32,
    ranges: Vec<usize>,
}

impl Collector {
    #[inline(always)]
    pub fn push(&mut self, tid: u32, at: record::Occurrence) {
        let index = self.done.ranges.len();
        let label = match self.pushed.get_mut(&(tid, at.label)) {
            Some(stack) => {
                stack.ranges.push(index);
                stack.label
            }
            None => self.start_stack(tid, at.label, index),
        };
        let start = self.labelled(tid, at, label);
        self.done.ranges.push(Range { start, end_ns: NEVER });
    }

    #[cold]
    fn start_stack(&mut self, tid: u32, id: LabelId, range: usize) -> u32 {
        let label = self.look_up(id);
        self.pushed.insert((tid, id), Stack { label, ranges: vec![range] });
        label
    }

    #[inline(always)]
    pub fn pop(&mut self, tid: u32, label: LabelId, time: Timestamp) {
        match self.pushed.get_mut(&(tid, label)).and_then(|stack| stack.ranges.pop()) {
            Some(index) => self.done.ranges[index].end_ns = time.ns(),
            None => self.count(Oddity::PopWithoutPush),
        }
    }

    pub fn add(&mut self, tid: u32, annotation: Annotation) {
        match annotation {
            Annotation::Label(id, label) => {
                let index = self.index_of(*label);
                self.labels.insert(id, index);
            }
            Annotation::Mark(at) => {
                let mark = self.occurrence(tid, at);
                self.done.marks.push(mark);
            }
            Annotation::Push(at) => self.push(tid, at),
            Annotation::Pop { time, label } => self.pop(tid, label, time),
            Annotation::Start { id, at } => {
                let start = self.occurrence(tid, at);
                self.started.push((id, self.done.ranges.len()));
                self.done.ranges.push(Range { start, end_ns: NEVER });
            }
            Annotation::End { id, time } => self.ends.push((id, time.ns())),
            Annotation::Name(named, name) => _ = self.done.names.insert(*named, name),
            Annotation::Oddity(oddity) => self.count(oddity),
            Annotation::Capture { time, is_on } => self.switches.push((time.ns(), is_on)),
        }
    }

    pub fn finish(mut self) -> Annotations {
        self.pair_ends();
        self.switches.sort_unstable();
        let mut captured: Vec<Span> = Vec::new();
        for &(time_ns, is_on) in &self.switches {
            match captured.last_mut().filter(|window| window.end_ns == NEVER) {
                Some(window) if !is_on => window.end_ns = time_ns,
                None if is_on => captured.push(Span { start_ns: time_ns, end_ns: NEVER }),
                _ => {}
            }
        }
        let captured = (!self.switches.is_empty()).then_some(captured);
        let mut labels = vec![Label::default(); self.distinct.len()];
        self.distinct.into_iter().for_each(|(label, index)| labels[index as usize] = label);
        Annotations { labels, captured, ..self.done }
    }

    /// Of a range's ends, the earliest counts.
    fn pair_ends(&mut self) {
        self.started.sort_unstable();
        self.ends.sort_unstable();
        for (id, end_ns) in std::mem::take(&mut self.ends) {
            let found = self.started.binary_search_by_key(&id, |&(id, _)| id).ok();
            match found.map(|position| &mut self.done.ranges[self.started[position].1]) {
                Some(range) if range.end_ns == NEVER && range.start.time_ns <= end_ns => {
                    range.end_ns = end_ns;
                }
                _ => self.count(Oddity::EndWithoutStart),
            }
        }
    }

    fn count(&mut self, oddity: Oddity) {
        *self.done.oddities.entry(oddity).or_default() += 1;
    }

    fn index_of(&mut self, label: Label) -> u32 {
        let next = self.distinct.len() as u32;
        *self.distinct.entry(label).or_insert(next)
    }

    fn look_up(&mut self, id: LabelId) -> u32 {
        self.labels.get(&id).copied().unwrap_or_else(|| {
            self.index_of(Label { name: Some(UNKNOWN.into()), ..Label::default() })
        })
    }

    fn occurrence(&mut self, tid: u32, at: record::Occurrence) -> Occurrence {
        let label = self.look_up(at.label);
        self.labelled(tid, at, label)
    }

    #[inline(always)]
    fn labelled(&mut self, tid: u32, at: record::Occurrence, label: u32) -> Occurrence {
        let payload = at.payload.map_or(NO_PAYLOAD, |payload| {
            self.done.payloads.push(payload);
            self.done.payloads.len() as u32 - 1
        });
        Occurrence { time_ns: at.time.ns(), tid, label, payload }
    }
}
