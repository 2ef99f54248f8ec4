//! What a woven kernel's counters mean, and how the kernel is told where they are.
//!
//! A *slot* is one 64-bit counter. A *shard* is a copy of all the slots; warps add to different
//! shards, so that their atomics do not queue. A *site* is one metric at one place in the source,
//! and its value is a weighted sum of slots.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::buffers::Buffers;
use crate::callers::{Callers, Share};
use crate::lynx_layout::WordSum;
use crate::{Footprint, Output, Ratio};

/// A 64-bit counter's index within a shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Slot(pub u32);

impl Slot {
    /// How many blocks ran the probes, in a sampled launch.
    pub const SAMPLED_BLOCKS: Self = Self(0);
    pub const DROPPED_ACCESSES: Self = Self(1);
    pub const DROPPED_RECORDS: Self = Self(2);
    pub const CUT_LOOPS: Self = Self(3);
    pub const FIRST_FREE: Self = Self(4);

    pub fn offset(self) -> u32 {
        8 * self.0
    }
}

/// Counters, each times a factor. The arithmetic wraps, so a factor may stand for a negative one.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Sum(pub BTreeMap<Slot, u64>);

impl Sum {
    pub fn of(slot: Slot) -> Self {
        Self([(slot, 1)].into())
    }

    pub fn plus(mut self, other: &Self, times: i64) -> Self {
        for (&slot, factor) in &other.0 {
            let own = self.0.entry(slot).or_default();
            *own = own.wrapping_add(factor.wrapping_mul(times.cast_unsigned()));
        }
        self
    }

    pub fn value(&self, totals: &[u64]) -> u64 {
        let products =
            self.0.iter().map(|(slot, &factor)| totals[slot.0 as usize].wrapping_mul(factor));
        products.fold(0, u64::wrapping_add)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// The number of counters in one shard.
    pub slots: usize,
    /// Every sum that the probes name, whether or not a site adds to it. Any counts of
    /// [untested accesses](crate::untested_output) follow.
    pub metrics: Vec<String>,
    pub sites: Vec<Site>,
    /// Kinds of access or call that the probes cannot see into.
    pub uncounted: Vec<String>,
    /// The outputs and the source locations that [`crate::Readings`] refer to by index.
    pub outputs: Vec<Output>,
    pub places: Vec<Vec<Frame>>,
    pub ratios: Vec<Ratio>,
    /// This is empty without [`crate::Options::footprints`].
    pub footprints: Vec<Footprint>,
    pub(crate) cells: Vec<(Cell, CellSource)>,
    pub(crate) buffers: Buffers,
    pub(crate) callers: Callers,
    pub(crate) word_sums: Vec<WordSumSite>,
}

/// A site whose value comes from a probe's `globalMem`, and not from counters.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WordSumSite {
    /// Indices among the probes, and into [`Layout::sites`].
    pub probe: usize,
    pub site: usize,
    pub sum: WordSum,
}

/// An output at a key that is known when weaving.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cell {
    pub output: usize,
    pub key: Option<u64>,
    pub place: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum CellSource {
    Terms(Vec<Term>),
    /// The slot of an extreme, or of a histogram's first bucket.
    Slot(Slot),
}

/// A counter times a fraction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Term {
    pub slot: Slot,
    pub factor: u64,
    pub divisor: u32,
}

/// The wrapping sum of terms, which are sorted by divisor. A counter may be negative, so the terms
/// that share a divisor are added up before they are divided.
pub(crate) fn sum(terms: &[Term], totals: &[u64]) -> u64 {
    let quotient = |alike: &[Term]| {
        let products =
            alike.iter().map(|term| totals[term.slot.0 as usize].wrapping_mul(term.factor));
        products.fold(0, u64::wrapping_add) / u64::from(alike[0].divisor)
    };
    terms.chunk_by(|one, next| one.divisor == next.divisor).map(quotient).fold(0, u64::wrapping_add)
}

/// One metric at one place in the source.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    /// An index into [`Layout::metrics`].
    pub metric: usize,
    /// The line itself, then the calls that it was inlined into or, in a library, reached by.
    pub frames: Vec<Frame>,
    pub(crate) terms: Vec<Term>,
    /// This is present if the site gets only the part of its terms' sum that one calling line
    /// accounts for.
    pub(crate) share: Option<Share>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub file: Arc<str>,
    pub line: u32,
}

impl Layout {
    /// A launch's totals are each slot's sum over all shards, then each slot's maximum.
    pub fn total_words(&self) -> usize {
        2 * self.slots
    }

    /// Does on the host what the collecting kernel does, for shards without gaps.
    pub fn totals(&self, shards: &[u64]) -> Vec<u64> {
        let column = |slot| shards.iter().copied().skip(slot).step_by(self.slots);
        let sums = (0..self.slots).map(|slot| column(slot).fold(0, u64::wrapping_add));
        sums.chain((0..self.slots).map(|slot| column(slot).max().unwrap_or(0))).collect()
    }

    /// The size of [`LaunchParameter::memory`], in 64-bit words; zero if the probes need none.
    pub fn memory_words(&self, blocks: u64) -> usize {
        self.buffers.words(blocks) as usize
    }

    /// The value of each site, from a launch's totals.
    pub fn decode(&self, totals: &[u64]) -> Vec<u64> {
        let weights = self.callers.weights(totals);
        let value = |site: &Site| {
            let whole = sum(&site.terms, totals);
            site.share.map_or(whole, |share| weights.part(share, whole))
        };
        self.sites.iter().map(value).collect()
    }

    /// As [`Self::decode`], and with the sums that probes in Lynx's manner leave in the launch's memory.
    pub fn decode_with_memory(&self, totals: &[u64], memory: &[u64]) -> Vec<u64> {
        let mut values = self.decode(totals);
        for &WordSumSite { probe, site, sum } in &self.word_sums {
            let by_key = sum.by_key(self.buffers.global_memory(probe, memory));
            values[site] = by_key.into_values().fold(0, u64::wrapping_add);
        }
        values
    }

    /// How many blocks ran the probes. Only a kernel woven with [`crate::Options::sampled`] counts
    /// them.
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
    /// The bytes from one shard to the next: at least 8 × [`Layout::slots`].
    pub shard_bytes: u32,
    /// In a sampled launch, the share of blocks to probe, out of 2³².
    pub sample_share: u32,
    /// A different seed puts different blocks into the sample.
    pub sample_seed: u32,
    /// The device address of the probes' buffers, which must be zero before the launch.
    pub memory: u64,
}
