//! Which range each thread was in, at any time.

use rustc_hash::FxHashMap;

use super::Annotations;
use crate::store::Column;
use crate::trace::Span;

/// By thread: stretches in order that do not overlap, each with the label of the range that was
/// opened last among those open.
pub struct Innermost(FxHashMap<u32, Column<(Span, u32)>>);

#[derive(Default)]
struct Sweep {
    /// The end and the label of each open range.
    open: Column<(u64, u32)>,
    now_ns: u64,
    stretches: Column<(Span, u32)>,
}

impl Sweep {
    fn advance(&mut self, until_ns: u64) {
        while let Some(&(end_ns, label)) = self.open.last() {
            let time = Span { start_ns: self.now_ns, end_ns: end_ns.min(until_ns) };
            if time.duration_ns() > 0 {
                self.stretches.push((time, label));
                self.now_ns = time.end_ns;
            }
            if end_ns > until_ns {
                break;
            }
            self.open.truncate(self.open.len() - 1);
        }
        self.now_ns = self.now_ns.max(until_ns);
    }
}

impl Innermost {
    pub fn new(annotations: &Annotations) -> Self {
        let mut sweeps = FxHashMap::<u32, Sweep>::default();
        for range in &annotations.ranges {
            let owner = annotations.owner(&range.start);
            let sweep = sweeps.entry(owner.tid).or_default();
            sweep.advance(range.start.time_ns);
            sweep.open.push((range.reach().end_ns, owner.label));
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
        self.0.get(&tid).map_or(&[], |stretches| stretches)
    }
}
