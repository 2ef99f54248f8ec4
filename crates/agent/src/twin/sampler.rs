//! Which launches and blocks are probed by default.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use warplens_record::{Shape, ShapeClass};

/// Grids up to twice this size are probed whole.
const MIN_BLOCKS: u64 = 256;
/// Rare events, such as the branches along an edge, take about this many to estimate within 5%.
const AMPLE_BLOCKS: u64 = 4096;
/// The most that is probed of a large grid, and the least, as one block in so many.
const DENSEST: u64 = 16;
const SPARSEST: u64 = 64;
/// Longer than an autotuner spends on one candidate.
const TIMED_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Sampler(FxHashMap<ShapeClass, Schedule>);

/// The first launch is probed, as it may be the only one and is otherwise warm-up. Then the gaps
/// grow fourfold.
#[derive(Default)]
pub struct Schedule {
    launches: u64,
    next: u64,
    last: Option<Instant>,
}

impl Schedule {
    pub fn is_next(&self) -> bool {
        self.launches >= self.next
    }

    /// Counts a launch. One that is not `suitable` leaves its turn to the next.
    pub fn is_due(&mut self, suitable: bool) -> bool {
        let is_due = suitable && self.is_next();
        if is_due {
            // The odd step keeps the samples out of step with a program's own periods.
            (self.next, self.last) = (4 * self.launches + 7, Some(Instant::now()));
        }
        self.launches += 1;
        is_due
    }
}

impl Sampler {
    /// Counts launches that are still to come, short of the next that is due. It is few enough not
    /// to matter if they never do.
    pub fn pass_over(&mut self, shape: &Shape) -> u64 {
        let schedule = self.0.entry(shape.class()).or_default();
        let count = schedule.next.saturating_sub(schedule.launches).min(schedule.launches / 8);
        schedule.launches += count;
        count
    }

    /// Launches that the program times itself are mostly left alone.
    pub fn is_due(&mut self, shape: &Shape, is_timed: bool) -> bool {
        let schedule = self.0.entry(shape.class()).or_default();
        let is_recent = |last: Instant| last.elapsed() < TIMED_INTERVAL;
        schedule.is_due(!(is_timed && schedule.is_next() && schedule.last.is_some_and(is_recent)))
    }
}

/// The share of blocks to probe, out of 2³²; absent if it is all of them.
pub fn block_share(blocks: u64) -> Option<u32> {
    let wanted = AMPLE_BLOCKS.clamp(blocks / SPARSEST, blocks / DENSEST).max(MIN_BLOCKS);
    (blocks > 2 * MIN_BLOCKS).then(|| ((u128::from(wanted) << 32) / u128::from(blocks)) as u32)
}
