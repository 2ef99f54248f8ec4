//! Which blocks of a launch are probed by default.

/// Grids up to twice this size are probed whole.
const MIN_BLOCKS: u64 = 256;
/// Rare events, such as the branches along an edge, take about this many to estimate within 5%.
const AMPLE_BLOCKS: u64 = 4096;
/// The most that is probed of a large grid, and the least, as one block in so many.
const DENSEST: u64 = 16;
const SPARSEST: u64 = 64;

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
}
