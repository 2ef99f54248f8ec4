//! Decides which counted launch stands for each block that was not counted.

use rustc_hash::FxHashMap;
use warplens_record::{CallId, Counts, Shape, ShapeClass, Sites};

use super::launches::{Entry, Run, runs};
use crate::trace::{ProbeResults, Setup, Trace};

/// One counted launch.
pub struct Sample<'a> {
    pub call: CallId,
    pub sites: &'a Sites,
    pub counts: &'a Counts,
    /// The uncounted work that it stands for, as a multiple of its counts.
    pub extra: f64,
    /// Among the kernel's launches.
    position: usize,
    shape: Shape,
}

/// The samples among a kernel's `launches`, which are in launch order.
pub fn weigh<'a>(trace: &Trace, recorded: &'a ProbeResults, launches: &[Entry]) -> Vec<Sample<'a>> {
    if recorded.counts.is_empty() {
        return Vec::new();
    }
    // Each run with the position of its first launch.
    let runs = || {
        runs(trace, launches).scan(0, |next, run| {
            Some((std::mem::replace(next, *next + run.launches as usize), run))
        })
    };
    let sample = |(position, entry, setup): (usize, &Entry, &Setup)| {
        let call = entry.launch(trace).call()?;
        let counts = recorded.counts.get(&setup.node.unwrap_or(call));
        let counts = counts.filter(|counts| counts.probed_blocks > 0)?;
        let sites = recorded.sites.get(&counts.sites)?;
        let uncounted = setup.shape.blocks().saturating_sub(counts.probed_blocks);
        let extra = uncounted as f64 / counts.probed_blocks as f64;
        let sample = Sample { call, sites, counts, extra, position, shape: setup.shape };
        (sites.sites.len() == counts.values.len()).then_some(sample)
    };
    let probed = runs().filter(|(_, run)| run.setup.probed).flat_map(|(first, run)| {
        (first..).zip(run.entries).map(move |(position, entry)| (position, entry, run.setup))
    });
    let mut samples: Vec<_> = probed.filter_map(sample).collect();
    if samples.is_empty() {
        return samples;
    }

    // A first launch is often a warm-up, unlike the rest.
    let skip_first = samples.len() > 1 && samples[0].position == 0;
    let stand_ins: Vec<_> = (usize::from(skip_first)..samples.len()).collect();
    let mut by_class = FxHashMap::<ShapeClass, Vec<usize>>::default();
    for &index in &stand_ins {
        by_class.entry(samples[index].shape.class()).or_default().push(index);
    }

    for (first, Run { setup: &Setup { shape, probed, .. }, launches: count, .. }) in runs() {
        let candidates = by_class.get(&shape.class()).unwrap_or(&stand_ins);
        let threads = shape.blocks() as f64 * shape.threads_per_block() as f64;
        for position in first..first + count as usize {
            if probed && samples.binary_search_by_key(&position, |sample| sample.position).is_ok() {
                continue;
            }
            let Some(index) = nearest(candidates, &samples, position) else { break };
            // Scaled by threads, which within a class is the same as by blocks.
            let sample = &mut samples[index];
            sample.extra += threads
                / (sample.counts.probed_blocks as f64
                    * sample.shape.threads_per_block().max(1) as f64);
        }
    }
    samples
}

/// The earlier of two that are equally near.
fn nearest(candidates: &[usize], samples: &[Sample], position: usize) -> Option<usize> {
    let after = candidates.partition_point(|&index| samples[index].position < position);
    let neighbours = candidates[after.saturating_sub(1)..].iter().take(2);
    neighbours.copied().min_by_key(|&index| samples[index].position.abs_diff(position))
}
