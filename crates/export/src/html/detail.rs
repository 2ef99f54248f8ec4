//! Level of detail: which slices a large timeline keeps, and which it merges into blocks.

use rustc_hash::FxHashSet;
use warplens_analysis::Column;
use warplens_analysis::timeline::Slice;

/// Slices that are apart, in order.
pub type Slices<'a> = Column<&'a Slice>;

pub struct Detail {
    /// How many items a lane or a curve may have.
    quota: usize,
    /// A stretch of the run in which nothing is merged; absent if nothing is anywhere.
    pub exact: Option<(u64, u64)>,
    /// Slices that are never merged: by label and start, and by link.
    pinned: FxHashSet<(u32, u64)>,
    pinned_links: FxHashSet<u32>,
}

impl Detail {
    pub fn new(lanes: &[&Slices], curves: &[&[(u64, u64)]], pins: &[Slice], budget: usize) -> Self {
        let sizes = lanes.iter().map(|lane| lane.len());
        let sizes: Vec<_> = sizes.chain(curves.iter().map(|curve| curve.len())).collect();
        let fits = sizes.iter().sum::<usize>() <= budget;
        Self {
            quota: if fits { usize::MAX } else { fair_share(sizes, budget / 4 * 3) },
            exact: (!fits).then(|| exact_stretch(lanes, curves, budget / 4)),
            pinned: pins.iter().map(|slice| (slice.label, slice.start_ns)).collect(),
            pinned_links: pins.iter().map(|slice| slice.link).filter(|&link| link != 0).collect(),
        }
    }

    /// Each run is one slice, or several short ones that are to be drawn as a block.
    pub fn runs<'a>(&self, lane: &'a [&'a Slice]) -> Vec<&'a [&'a Slice]> {
        if lane.len() <= self.quota {
            return lane.chunks(1).collect();
        }
        let is_too_fine =
            |&bits: &u32| lane.chunk_by(|a, b| can_merge(a, b, bits)).nth(self.quota).is_some();
        let bits = Vec::from_iter(0..63).partition_point(is_too_fine) as u32;
        lane.chunk_by(|a, b| can_merge(a, b, bits) && !self.keeps(a) && !self.keeps(b)).collect()
    }

    fn keeps(&self, slice: &Slice) -> bool {
        self.exact.is_some_and(|(from, to)| from <= slice.end_ns && slice.start_ns < to)
            || self.pinned.contains(&(slice.label, slice.start_ns))
            || self.pinned_links.contains(&slice.link)
    }

    /// Outside the exact stretch, only the lowest and the highest of each run of points.
    pub fn curve(&self, points: &[(u64, u64)]) -> Vec<(u64, u64)> {
        let Some((from, to)) = self.exact.filter(|_| points.len() > self.quota) else {
            return points.into();
        };
        let extremes = |points: &[(u64, u64)], run: usize| {
            let pairs = points.chunks(run).flat_map(|run| {
                let size = |point: &&(u64, u64)| point.1;
                let mut pair = [run.iter().min_by_key(size), run.iter().max_by_key(size)];
                pair.sort_unstable();
                pair
            });
            pairs.flatten().copied().collect::<Vec<_>>()
        };
        let run = (2 * points.len()).div_ceil(self.quota);
        let [first, last] = [from, to].map(|ns| points.partition_point(|point| point.0 < ns));
        [&extremes(&points[..first], run), &points[first..last], &extremes(&points[last..], run)]
            .concat()
    }
}

/// Both are shorter than a step of `2^bits` ns, and start in the same one.
fn can_merge(a: &Slice, b: &Slice, bits: u32) -> bool {
    ((a.start_ns ^ b.start_ns) | a.duration_ns() | b.duration_ns()) >> bits == 0
}

/// The largest quota within the budget: small lanes stay whole, and leave the rest to large ones.
fn fair_share(mut sizes: Vec<usize>, mut budget: usize) -> usize {
    sizes.sort_unstable();
    for (index, &size) in sizes.iter().enumerate() {
        let share = budget / (sizes.len() - index);
        if size > share {
            return share.max(1);
        }
        budget -= size;
    }
    usize::MAX
}

/// The widest within the budget, around the middle of the busiest lane.
fn exact_stretch(lanes: &[&Slices], curves: &[&[(u64, u64)]], budget: usize) -> (u64, u64) {
    let busiest = lanes.iter().max_by_key(|lane| lane.len());
    let middle_ns = busiest.and_then(|lane| lane.get(lane.len() / 2)).map_or(0, |it| it.start_ns);
    let stretch = |bits: u32| {
        let reach_ns = (1 << bits) - 1;
        (middle_ns.saturating_sub(reach_ns), middle_ns + reach_ns)
    };
    let before = |ns| -> usize {
        let slices = lanes.iter().map(|lane| lane.partition_point(|slice| slice.start_ns < ns));
        slices.chain(curves.iter().map(|it| it.partition_point(|point| point.0 < ns))).sum()
    };
    let fitting =
        (0..62).map(stretch).take_while(|&(from, to)| before(to) - before(from) <= budget);
    fitting.last().unwrap_or_default()
}
