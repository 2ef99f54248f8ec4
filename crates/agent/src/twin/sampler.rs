//! Which launches and blocks are probed by default.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use warplens_record::{Shape, ShapeClass};

use crate::cuda::Schedule;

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

impl Sampler {
    /// How many launches of this shape may go unprobed without being counted again.
    pub fn pass_over(&mut self, shape: &Shape) -> u64 {
        self.0.entry(shape.class()).or_default().pass_over()
    }

    /// Counts a launch. Those that the program times itself are mostly left alone.
    pub fn is_due(&mut self, shape: &Shape, is_timed: bool) -> bool {
        let schedule = self.0.entry(shape.class()).or_default();
        let is_recent = |last: Instant| last.elapsed() < TIMED_INTERVAL;
        schedule
            .is_due(!(is_timed && schedule.is_next() && schedule.last_due.is_some_and(is_recent)))
    }
}

/// The share of blocks to probe, out of 2³²; absent if it is all of them.
pub fn block_share(blocks: u64) -> Option<u32> {
    let wanted = AMPLE_BLOCKS.clamp(blocks / SPARSEST, blocks / DENSEST).max(MIN_BLOCKS);
    (blocks > 2 * MIN_BLOCKS).then(|| ((u128::from(wanted) << 32) / u128::from(blocks)) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_grids_are_probed_whole_and_large_ones_ever_more_sparsely() {
        let one_in = |blocks| block_share(blocks).map(|share| (1 << 32) / u64::from(share));
        assert_eq!(
            [512, 1024, 1 << 14, 1 << 17, 1 << 24].map(one_in),
            [None, Some(4), Some(16), Some(32), Some(64)]
        );
    }

    #[test]
    fn a_launch_that_the_program_times_is_left_alone_after_the_first() {
        let shape = Shape { grid: [1; 3], block: [1; 3], dynamic_shared_bytes: 0 };
        let probed = |is_timed| {
            let mut sampler = Sampler::default();
            (0..100).filter(|_| sampler.is_due(&shape, is_timed)).count()
        };
        assert_eq!([probed(false), probed(true)], [3, 1]);
    }
}
