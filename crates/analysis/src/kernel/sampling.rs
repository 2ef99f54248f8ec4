//! Decides which counted launches stand for each one that was not counted.
//!
//! They are the nearest in launch order among those of its stratum; or if none of those was counted,
//! of its class; or else of all. Where the nearest is one of a pair, the two stand for it together.

use rustc_hash::FxHashMap;
use warplens_record::{CallId, Counts, Shape, ShapeClass, Sites};

use super::launches::{Entry, Run, runs};
use crate::trace::{Setup, Trace};

/// One counted launch.
pub struct Sample<'a> {
    pub call: CallId,
    pub sites: &'a Sites,
    pub counts: &'a Counts,
    pub shape: Shape,
    stratum: u32,
    /// The threads of other launches that it stands for, and the sum of the squares of their shares.
    pub other_threads: f64,
    pub other_threads_squared: f64,
    /// Among the kernel's launches, and among those of its stratum.
    position: u64,
    position_in_stratum: u64,
}

impl Sample<'_> {
    pub fn probed_threads(&self) -> f64 {
        self.counts.probed_blocks as f64 * self.shape.threads_per_block().max(1) as f64
    }

    /// What its counts are multiplied by to give those of its whole launch.
    pub fn to_launch(&self) -> f64 {
        (self.shape.blocks() as f64 / self.counts.probed_blocks as f64).max(1.0)
    }

    /// The uncounted work that it stands for, as a multiple of its counts.
    pub fn extra(&self) -> f64 {
        self.to_launch() - 1.0 + self.other_threads / self.probed_threads()
    }

    fn is_next_to(&self, other: &Self) -> bool {
        self.position.abs_diff(other.position) == 1
            || self.stratum == other.stratum
                && self.position_in_stratum.abs_diff(other.position_in_stratum) == 1
    }
}

/// A kernel's counted launches, in launch order. The lists hold indices of those.
#[derive(Default)]
pub struct Samples<'a> {
    pub all: Vec<Sample<'a>>,
    by_stratum: FxHashMap<(ShapeClass, u32), Vec<usize>>,
    by_class: FxHashMap<ShapeClass, Vec<usize>>,
    of_any_class: Vec<usize>,
}

pub fn threads(shape: &Shape) -> f64 {
    shape.blocks() as f64 * shape.threads_per_block() as f64
}

/// Each run with the position of its first launch.
fn placed<'a>(trace: &'a Trace, launches: &'a [Entry]) -> impl Iterator<Item = (u64, Run<'a>)> {
    runs(trace, launches)
        .scan(0, |next, run| Some((std::mem::replace(next, *next + run.launches), run)))
}

impl<'a> Samples<'a> {
    /// `launches` are one kernel's, in launch order.
    pub fn weigh(trace: &'a Trace, launches: &[Entry]) -> Self {
        let mut samples = Self { all: counted(trace, launches), ..Self::default() };
        if samples.all.is_empty() {
            return samples;
        }
        samples.group();
        let mut weights = vec![[0.0; 2]; samples.all.len()];
        for (first, Run { setup, launches: count, .. }) in placed(trace, launches) {
            let (candidates, threads) = (samples.candidates(setup), threads(&setup.shape));
            for position in first..first + count {
                if !setup.probed || samples.at(position).is_none() {
                    for index in samples.nearest(candidates, position) {
                        weights[index][0] += threads / 2.0;
                        weights[index][1] += threads * threads / 2.0;
                    }
                }
            }
        }
        for (sample, [sum, squares]) in samples.all.iter_mut().zip(weights) {
            (sample.other_threads, sample.other_threads_squared) = (sum, squares);
        }
        samples
    }

    fn group(&mut self) {
        for (index, sample) in self.all.iter().enumerate() {
            let class = sample.shape.class();
            self.by_stratum.entry((class, sample.stratum)).or_default().push(index);
            self.by_class.entry(class).or_default().push(index);
            self.of_any_class.push(index);
        }
        // A first launch is often a warm-up, unlike the rest.
        let lists = self.by_stratum.values_mut().chain(self.by_class.values_mut());
        for list in lists.chain([&mut self.of_any_class]) {
            if list.len() > 1 && self.all[list[0]].position == 0 {
                list.remove(0);
            }
        }
    }

    fn at(&self, position: u64) -> Option<usize> {
        self.all.binary_search_by_key(&position, |sample| sample.position).ok()
    }

    fn candidates(&self, setup: &Setup) -> &[usize] {
        let class = setup.shape.class();
        let own = self.by_stratum.get(&(class, setup.stratum));
        own.or_else(|| self.by_class.get(&class)).unwrap_or(&self.of_any_class)
    }

    /// Each stands for half of the launch. They are the same unless they are a pair.
    fn nearest(&self, candidates: &[usize], position: u64) -> [usize; 2] {
        let sample = |at: usize| Some((*candidates.get(at)?, &self.all[*candidates.get(at)?]));
        let after = candidates.partition_point(|&index| self.all[index].position < position);
        let sides = [(after.wrapping_sub(1), after.wrapping_sub(2)), (after, after + 1)];
        let sides = sides.into_iter().filter_map(|(near, far)| Some((sample(near)?, sample(far))));
        let nearest = sides.min_by_key(|((_, near), _)| near.position.abs_diff(position));
        let ((index, near), far) = nearest.expect("no list of candidates is empty");
        [index, far.filter(|(_, far)| far.is_next_to(near)).map_or(index, |(index, _)| index)]
    }

    /// The samples whose counts, times these factors, add up to those of the launch at a position.
    pub fn shares(&self, setup: &Setup, position: u64) -> [(usize, f64); 2] {
        let indices = match self.at(position) {
            Some(own) => return [(own, self.all[own].to_launch()), (own, 0.0)],
            None => self.nearest(self.candidates(setup), position),
        };
        indices.map(|it| (it, threads(&setup.shape) / 2.0 / self.all[it].probed_threads()))
    }

    /// The samples around one that are of the launches most like it. There are none if it is the only one.
    pub fn neighbours(&self, index: usize) -> impl Iterator<Item = usize> {
        const REACH: usize = 3;
        let Sample { shape, stratum, .. } = &self.all[index];
        let lists = [
            &self.by_stratum[&(shape.class(), *stratum)],
            &self.by_class[&shape.class()],
            &self.of_any_class,
        ];
        let has_others = |list: &&Vec<usize>| list.iter().any(|&other| other != index);
        let list = lists.into_iter().find(has_others).map_or(&[][..], Vec::as_slice);
        let at = list.partition_point(|&other| other < index);
        let around = &list[at.saturating_sub(REACH)..list.len().min(at + REACH + 1)];
        // Only the warm-up is in no list.
        let warm_up = (list.is_empty() && self.all.len() > 1).then_some(0);
        around.iter().copied().filter(move |&other| other != index).chain(warm_up)
    }
}

fn counted<'a>(trace: &'a Trace, launches: &[Entry]) -> Vec<Sample<'a>> {
    let (recorded, mut samples) = (&*trace.probe_results, Vec::new());
    if recorded.counts.is_empty() {
        return samples;
    }
    let mut strata = FxHashMap::<_, u64>::default();
    for (first, Run { setup, entries, launches: count }) in placed(trace, launches) {
        let next = strata.entry((setup.shape.class(), setup.stratum)).or_default();
        let first_in_stratum = std::mem::replace(next, *next + count);
        let sample = |(offset, entry): (u64, &Entry)| {
            let call = entry.launch(trace).call()?;
            let counts = recorded.counts.get(&setup.node.unwrap_or(call));
            let counts = counts.filter(|counts| counts.probed_blocks > 0)?;
            let sites = recorded.sites.get(&counts.sites)?;
            (sites.sites.len() == counts.values.len()).then_some(Sample {
                call,
                sites,
                counts,
                shape: setup.shape,
                stratum: setup.stratum,
                other_threads: 0.0,
                other_threads_squared: 0.0,
                position: first + offset,
                position_in_stratum: first_in_stratum + offset,
            })
        };
        if setup.probed {
            samples.extend((0..).zip(entries).filter_map(sample));
        }
    }
    samples
}
