//! How much the counts of a series of probed launches differ, and so how densely it must be probed.

use warplens_probe::Layout;

/// The standard error that a total should have.
const WANTED_ERROR: f64 = 0.04;
const GROWTH: [f64; 2] = [0.01, 2.0];
/// Launches differ if one has this much more than the one before.
const MIN_JUMP: f64 = 0.05;
/// The metrics that measure work.
pub const KINDS: [&str; 6] = [
    "global_load_sectors",
    "global_store_sectors",
    "global_atomic_sectors",
    "shared_load_wavefronts",
    "shared_store_wavefronts",
    "warp_instructions",
];
/// A count that is a smaller share of the instructions is of rare events, which differ by chance.
const MIN_SHARE: f64 = 0.002;

/// A block's mean counts in one launch, by kind.
#[derive(Clone, Copy, Default)]
pub struct Work(pub [f64; KINDS.len()]);

impl Work {
    pub fn of(layout: &Layout, values: &[u64], blocks: u64) -> Self {
        let kind = |metric: &String| KINDS.iter().position(|kind| metric == kind);
        let (kinds, mut work) = (Vec::from_iter(layout.metrics.iter().map(kind)), Self::default());
        for (site, &value) in layout.sites.iter().zip(values) {
            kinds[site.metric].inspect(|&kind| work.0[kind] += value as f64 / blocks.max(1) as f64);
        }
        let least = MIN_SHARE * work.instructions();
        Self(work.0.map(|count| count.max(least)))
    }

    pub fn instructions(&self) -> f64 {
        self.0[KINDS.len() - 1]
    }
}

/// It goes by the differences between neighbours, as a slow drift needs few samples.
#[derive(Default)]
pub struct Agreement {
    pub results: u64,
    pub has_jumped: bool,
    last: Work,
    sums: Work,
    squared_differences: Work,
}

impl Agreement {
    pub fn add(&mut self, work: Work) {
        for (kind, (&now, before)) in work.0.iter().zip(self.last.0).enumerate() {
            let difference = if self.results == 0 { 0.0 } else { now - before };
            self.has_jumped |= difference.abs() > MIN_JUMP * now.min(before);
            self.sums.0[kind] += now;
            self.squared_differences.0[kind] += difference * difference;
        }
        (self.results, self.last) = (self.results + 1, work);
    }

    /// With gaps of `growth` times the launches so far, a total rests on about 2 ÷ `growth` samples.
    pub fn growth(&self) -> f64 {
        let results = self.results as f64;
        let relative_variance = |(sum, squares): (&f64, f64)| {
            squares / (2.0 * (results - 1.0)) / (sum / results).powi(2)
        };
        let variances = self.sums.0.iter().zip(self.squared_differences.0).map(relative_variance);
        (2.0 * WANTED_ERROR.powi(2) / variances.fold(0.0, f64::max)).clamp(GROWTH[0], GROWTH[1])
    }
}
