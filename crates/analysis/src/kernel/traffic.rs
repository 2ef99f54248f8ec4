//! Estimates, from a launch's footprints, how far each global access reaches into the memory system.

use itertools::Itertools;
use warplens_record::Footprint;

use super::sampling::Sample;

pub const SECTOR_BYTES: f64 = 32.0;
/// What one pass through the banks of shared memory, or of the first-level cache, can move.
pub const PASS_BYTES: f64 = 128.0;
/// The first-level cache looks up this many sectors in one pass.
pub const SECTORS_PER_PASS: f64 = 4.0;
/// Fewer first touches say too little of how far the addresses reach. Atomics are sampled densely.
const MIN_FIRST_TOUCHES: u32 = 6;
/// Accesses of which no sector was sampled have about this many distinct ones, in this many blocks.
const MAX_UNSEEN_SECTORS: f64 = 32.0;
const FOLLOWED_BLOCKS: f64 = 64.0;
/// The span of a sample is rough, so it bounds the bytes only where it is clearly less.
const SURE_SPAN_SHARE: f64 = 0.8;
/// Data of up to this size stays in each multiprocessor's cache from one block to the next.
const RESIDENT_BYTES: f64 = 65_536.0;
/// Evenly spaced lanes are in as many lines as share a bank. Lanes that share far fewer are scattered.
const MIN_EVEN_SHARE: f64 = 0.6;
/// The first-level cache looks up about this many lines in one pass.
const LINES_PER_PASS: f64 = 2.0;

/// What one site's sectors cost.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    /// Passes through the banks of the first-level cache.
    pub passes: f64,
    /// The sectors that were new to their block, and so not in that cache.
    pub first_touches: f64,
    /// Its part of the distinct bytes that the accesses of its kind touch.
    pub footprint_bytes: f64,
    /// What memory moves for those.
    pub memory_bytes: f64,
    /// The 128-byte lines of each request, summed.
    pub lines: f64,
}

impl Traffic {
    /// Where nothing is known, each sector is taken to be new.
    pub fn without_reuse(sectors: f64) -> Self {
        let bytes = sectors * SECTOR_BYTES;
        let passes = sectors / SECTORS_PER_PASS;
        Self {
            passes,
            first_touches: sectors,
            footprint_bytes: bytes,
            memory_bytes: bytes,
            lines: passes,
        }
    }

    /// `in_one_bank` is the sum of each request's addresses in one bank.
    fn new(sectors: f64, in_one_bank: f64, first_share: f64) -> Self {
        let fewest = sectors / SECTORS_PER_PASS;
        let is_even = in_one_bank >= MIN_EVEN_SHARE * fewest;
        let lines = if is_even { in_one_bank.clamp(fewest, sectors) } else { sectors };
        let own = Self::without_reuse(sectors * first_share);
        // Memory moves sectors in pairs, even where only one is wanted.
        let overfetch = (2.0 * lines / sectors.max(1.0)).max(0.5) * 2.0;
        Self {
            passes: if is_even { lines } else { lines / LINES_PER_PASS },
            memory_bytes: own.footprint_bytes * overfetch.min(2.0),
            lines,
            ..own
        }
    }

    pub fn add(&mut self, other: Self, factor: f64) {
        self.passes += factor * other.passes;
        self.first_touches += factor * other.first_touches;
        self.footprint_bytes += factor * other.footprint_bytes;
        self.memory_bytes += factor * other.memory_bytes;
        self.lines += factor * other.lines;
    }
}

/// Accesses of one kind whose addresses overlap.
struct Region {
    lowest: u64,
    highest: u64,
    first_touches: f64,
    sites: Vec<usize>,
}

/// For a whole launch, by the index of a site that counts sectors. `requests` gives such a site's
/// requests in the probed blocks, and `is_atomic` its kind.
pub fn of_launch(
    sample: &Sample,
    multiprocessors: f64,
    requests: impl Fn(usize) -> f64,
    is_atomic: impl Fn(usize) -> bool,
) -> Vec<Option<Traffic>> {
    let (values, scale) = (&sample.counts.values, sample.to_launch());
    let (mut traffic, mut regions) = (vec![None; values.len()], Vec::new());
    let followed_share = (FOLLOWED_BLOCKS / sample.counts.probed_blocks as f64).min(1.0);
    for (sites, footprint) in sample.sites.footprints.iter().zip(&sample.counts.footprints) {
        let sites = sites.iter().map(|&site| site as usize).filter(|&site| site < values.len());
        let (sites, Footprint { touches, first_touches, lowest, highest, .. }) =
            (sites.collect_vec(), *footprint);
        let Some(&first) = sites.first() else { continue };
        let sectors: f64 = sites.iter().map(|&site| values[site] as f64).sum();
        let share = match touches {
            0 => MAX_UNSEEN_SECTORS / (sectors * followed_share).max(1.0),
            _ => f64::from(first_touches) / f64::from(touches),
        }
        .min(1.0);
        let conflicts = f64::from(footprint.lanes_in_bank.max(1))
            / f64::from(footprint.lanes_at_address.max(1));
        for &site in &sites {
            let sectors = values[site] as f64 * scale;
            traffic[site] = Some(Traffic::new(sectors, requests(site) * scale * conflicts, share));
        }
        if first_touches >= if is_atomic(first) { 1 } else { MIN_FIRST_TOUCHES }
            && lowest <= highest
        {
            let region = Region { lowest, highest, first_touches: first_touches.into(), sites };
            regions.push((sample.sites.sites[first].metric.0, region));
        }
    }
    regions.sort_by_key(|(kind, region)| (*kind, region.lowest));
    let merged = regions.into_iter().coalesce(|(kind, mut region), (next_kind, next)| {
        if kind != next_kind || next.lowest > region.highest {
            return Err(((kind, region), (next_kind, next)));
        }
        region.highest = region.highest.max(next.highest);
        region.first_touches += next.first_touches;
        region.sites.extend(next.sites);
        Ok((kind, region))
    });
    merged.for_each(|(_, region)| region.bound(&mut traffic, multiprocessors));
    traffic
}

impl Region {
    /// Blocks that touch the same sectors bring them from memory only once.
    fn bound(&self, traffic: &mut [Option<Traffic>], multiprocessors: f64) {
        // The sampled addresses fall short of both ends.
        let stretch = 1.0 + 2.0 / self.first_touches;
        let span_bytes = (self.highest - self.lowest) as f64 * stretch + SECTOR_BYTES;
        let bytes: f64 =
            self.sites.iter().filter_map(|&it| Some(traffic[it]?.footprint_bytes)).sum();
        let share = span_bytes / bytes.max(1.0);
        let kept = if share < SURE_SPAN_SHARE { share } else { 1.0 };
        for &site in &self.sites {
            let Some(own) = &mut traffic[site] else { continue };
            own.memory_bytes = own.memory_bytes.min(own.footprint_bytes * kept.max(share));
            own.footprint_bytes *= kept;
            if span_bytes <= RESIDENT_BYTES {
                own.first_touches *= (share * multiprocessors).min(1.0);
            }
        }
    }
}
