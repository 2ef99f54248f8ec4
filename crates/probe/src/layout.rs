//! What a woven kernel's counters mean, and how it is told where they are.

use std::sync::Arc;

/// A 64-bit counter's index within a shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Slot(pub u32);

impl Slot {
    /// How many blocks ran the probes, in a sampled launch.
    pub const SAMPLED_BLOCKS: Self = Self(0);
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// Counters in one shard.
    pub slots: usize,
    /// All that the probes name, whether or not a site adds to them.
    pub metrics: Vec<String>,
    pub sites: Vec<Site>,
    /// Kinds of access or call that the probes cannot see into.
    pub uncounted: Vec<String>,
}

/// One metric at one place in the source.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    /// An index into [`Layout::metrics`].
    pub metric: usize,
    /// The line itself, then the calls it was inlined into.
    pub frames: Vec<Frame>,
    /// The value is the wrapping sum of these counters, each times its factor.
    pub(crate) terms: Vec<(Slot, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub file: Arc<str>,
    pub line: u32,
}

impl Layout {
    /// Each site's value, from the [`Self::slots`] counters summed over all shards.
    pub fn decode(&self, totals: &[u64]) -> Vec<u64> {
        let term = |&(slot, factor): &(Slot, u64)| totals[slot.0 as usize].wrapping_mul(factor);
        self.sites
            .iter()
            .map(|site| site.terms.iter().map(term).fold(0, u64::wrapping_add))
            .collect()
    }

    /// Only a kernel woven with [`crate::Options::sampled`] counts them.
    pub fn sampled_blocks(&self, totals: &[u64]) -> u64 {
        totals[Slot::SAMPLED_BLOCKS.0 as usize]
    }
}

/// The parameter that weaving appends to each kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct LaunchParameter {
    /// The device address of the shards, which must be zero before the launch.
    pub counters: u64,
    /// The number of shards, a power of two, less one.
    pub shard_mask: u32,
    /// From one shard to the next: at least 8 × [`Layout::slots`].
    pub shard_bytes: u32,
    /// In a sampled launch, the share of blocks to probe, out of 2³².
    pub sample_share: u32,
    /// Varies which blocks those are.
    pub sample_seed: u32,
}
