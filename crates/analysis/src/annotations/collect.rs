//! Pairs the two ends of each range.

use rustc_hash::FxHashMap;
use warplens_record::{self as record, Annotation, Label, LabelId, Oddity};

use super::{Annotations, NEVER, NO_PAYLOAD, Occurrence, Range};
use crate::names::UNKNOWN;
use crate::trace::Span;

#[derive(Default)]
pub struct Collector {
    done: Annotations,
    distinct: FxHashMap<Label, u32>,
    labels: FxHashMap<LabelId, u32>,
    /// Indices of open ranges, by thread and label.
    pushed: FxHashMap<(u32, LabelId), Vec<usize>>,
    /// Ids with indices, and ids with times. An end may come first, being another thread's.
    started: Vec<(u64, usize)>,
    ends: Vec<(u64, u64)>,
    switches: Vec<(u64, bool)>,
}

impl Collector {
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
            Annotation::Push(at) => {
                let index = self.open(tid, at);
                self.pushed.entry((tid, at.label)).or_default().push(index);
            }
            Annotation::Pop { time, label } => {
                match self.pushed.get_mut(&(tid, label)).and_then(Vec::pop) {
                    Some(index) => self.done.ranges[index].end_ns = time.ns(),
                    None => self.count(Oddity::PopWithoutPush),
                }
            }
            Annotation::Start { id, at } => {
                let index = self.open(tid, at);
                self.started.push((id, index));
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

    fn open(&mut self, tid: u32, at: record::Occurrence) -> usize {
        let start = self.occurrence(tid, at);
        self.done.ranges.push(Range { start, end_ns: NEVER });
        self.done.ranges.len() - 1
    }

    fn occurrence(&mut self, tid: u32, at: record::Occurrence) -> Occurrence {
        let label = self.labels.get(&at.label).copied().unwrap_or_else(|| {
            self.index_of(Label { name: Some(UNKNOWN.into()), ..Label::default() })
        });
        let payload = at.payload.map_or(NO_PAYLOAD, |payload| {
            self.done.payloads.push(payload);
            self.done.payloads.len() as u32 - 1
        });
        Occurrence { time_ns: at.time.ns(), tid, label, payload }
    }
}
