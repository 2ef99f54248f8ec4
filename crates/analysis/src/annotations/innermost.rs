//! Which range each thread was in, at any time.

use rustc_hash::FxHashMap;

use super::{Annotations, Range};
use crate::trace::Span;

/// By thread: stretches in order that do not overlap, each with the label of the range that was
/// opened last among those open.
pub struct Innermost(FxHashMap<u32, Vec<(Span, u32)>>);

#[derive(Default)]
struct Sweep<'a> {
    open: Vec<&'a Range>,
    now_ns: u64,
    stretches: Vec<(Span, u32)>,
}

impl Sweep<'_> {
    fn advance(&mut self, until_ns: u64) {
        while let Some(range) = self.open.last() {
            let time = Span { start_ns: self.now_ns, end_ns: range.end_ns.min(until_ns) };
            if time.duration_ns() > 0 {
                self.stretches.push((time, range.start.label));
                self.now_ns = time.end_ns;
            }
            if range.end_ns > until_ns {
                break;
            }
            self.open.pop();
        }
        self.now_ns = self.now_ns.max(until_ns);
    }
}

impl Innermost {
    pub fn new(annotations: &Annotations) -> Self {
        let mut sweeps = FxHashMap::<u32, Sweep>::default();
        for range in &annotations.ranges {
            let sweep = sweeps.entry(range.start.tid).or_default();
            sweep.advance(range.start.time_ns);
            sweep.open.push(range);
        }
        let finish = |(tid, mut sweep): (u32, Sweep)| {
            sweep.advance(u64::MAX);
            (tid, sweep.stretches)
        };
        Self(sweeps.into_iter().map(finish).collect())
    }

    pub fn all(&self) -> impl Iterator<Item = (Span, u32)> {
        self.0.values().flatten().copied()
    }

    pub fn of_thread(&self, tid: u32) -> &[(Span, u32)] {
        self.0.get(&tid).map_or(&[], Vec::as_slice)
    }
}
