//! Which launches and blocks are probed by default.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use warplens_record::{Shape, ShapeClass};

/// Grids up to twice this size are probed whole.
const MIN_BLOCKS: u64 = 256;
const BLOCKS_PER_SAMPLE: u64 = 64;
/// Longer than an autotuner spends on one candidate.
const TIMED_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Sampler(FxHashMap<ShapeClass, Schedule>);

#[derive(Default)]
struct Schedule {
    launches: u64,
    next: u64,
    last: Option<Instant>,
}

impl Sampler {
    /// The first launch is probed, as it may be the only one and is otherwise warm-up. Then the
    /// gaps grow fourfold, and launches that the program times itself are mostly left alone.
    pub fn is_due(&mut self, shape: &Shape, is_timed: bool) -> bool {
        let schedule = self.0.entry(shape.class()).or_default();
        let number = schedule.launches;
        schedule.launches += 1;
        if number < schedule.next
            || is_timed && schedule.last.is_some_and(|last| last.elapsed() < TIMED_INTERVAL)
        {
            return false;
        }
        // The odd step keeps the samples out of step with a program's own periods.
        (schedule.next, schedule.last) = (4 * number + 7, Some(Instant::now()));
        true
    }
}

/// The share of blocks to probe, out of 2³²; absent if it is all of them.
pub fn block_share(blocks: u64) -> Option<u32> {
    let wanted = (blocks / BLOCKS_PER_SAMPLE).max(MIN_BLOCKS);
    (blocks > 2 * MIN_BLOCKS).then(|| ((u128::from(wanted) << 32) / u128::from(blocks)) as u32)
}
