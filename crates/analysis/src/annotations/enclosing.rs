//! The ranges that a thread is in, at times that only go forwards.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Annotations;
use crate::store::Column;
use crate::trace::Span;

pub struct Enclosing(FxHashMap<u32, Thread>);

#[derive(Default)]
struct Thread {
    /// Each with its label, in the order in which they opened.
    ranges: Column<(Span, u32)>,
    opened: usize,
    /// The end and the label of those that had opened, and not closed, at the last time asked about.
    open: BTreeSet<(u64, u32)>,
}

impl Enclosing {
    pub fn new(annotations: &Annotations) -> Self {
        let mut threads = FxHashMap::<u32, Thread>::default();
        for range in &annotations.ranges {
            let owner = annotations.owner(&range.start);
            threads.entry(owner.tid).or_default().ranges.push((range.reach(), owner.label));
        }
        Self(threads)
    }

    pub fn labels(&mut self, tid: u32, time_ns: u64) -> BTreeSet<u32> {
        let Some(Thread { ranges, opened, open }) = self.0.get_mut(&tid) else {
            return BTreeSet::new();
        };
        while let Some(&(time, label)) = ranges.get(*opened).filter(|it| it.0.start_ns <= time_ns) {
            open.extend((time.end_ns > time_ns).then_some((time.end_ns, label)));
            *opened += 1;
        }
        open.retain(|&(end_ns, _)| end_ns > time_ns);
        open.iter().map(|&(_, label)| label).collect()
    }
}
