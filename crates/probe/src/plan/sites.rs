//! Gathers a module's [`Layout`] while its functions are planned.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;
use warplens_ptx::Module;
use warplens_ptx::analysis::SourceLine;

use crate::Probe;
use crate::layout::{Frame, Layout, Site, Slot};

pub struct Sites {
    slots: u32,
    files: FxHashMap<u32, Arc<str>>,
    metrics: IndexSet<String>,
    /// Source lines, and a number that sets an access apart from the others on them.
    places: IndexSet<(Vec<SourceLine>, usize)>,
    /// By place and metric.
    terms: IndexMap<(usize, usize), BTreeMap<Slot, u64>>,
    pub uncounted: BTreeSet<String>,
}

impl Sites {
    pub fn new(module: &Module, probes: &[Probe]) -> Self {
        let counts = probes.iter().flat_map(|probe| &probe.rules).flat_map(|rule| &rule.counts);
        Self {
            slots: Slot::SAMPLED_BLOCKS.0 + 1,
            files: module.files().map(|file| (file.index, file.path().into())).collect(),
            metrics: counts.map(|count| count.metric.clone()).collect(),
            places: IndexSet::new(),
            terms: IndexMap::new(),
            uncounted: BTreeSet::new(),
        }
    }

    pub fn new_slot(&mut self) -> Slot {
        self.slots += 1;
        Slot(self.slots - 1)
    }

    /// Instructions of one line add up, but an access stands alone: a good one must not hide a bad one.
    pub fn place(&mut self, lines: Vec<SourceLine>, is_access: bool) -> usize {
        let number = if is_access { self.places.len() + 1 } else { 0 };
        self.places.insert_full((lines, number)).0
    }

    pub fn add(&mut self, place: usize, metric: &str, slot: Slot, factor: u64) {
        if let Some(metric) = self.metrics.get_index_of(metric).filter(|_| factor != 0) {
            let sum = self.terms.entry((place, metric)).or_default().entry(slot).or_default();
            *sum = sum.wrapping_add(factor);
        }
    }

    pub fn finish(self) -> Layout {
        let frame = |line: &SourceLine| {
            Some(Frame { file: self.files.get(&line.file)?.clone(), line: line.line })
        };
        let sites = self.terms.into_iter().map(|((place, metric), terms)| Site {
            metric,
            frames: self.places[place].0.iter().filter_map(frame).collect(),
            terms: terms.into_iter().collect(),
        });
        Layout {
            slots: self.slots as usize,
            sites: sites.collect(),
            metrics: self.metrics.into_iter().collect(),
            uncounted: self.uncounted.into_iter().collect(),
        }
    }
}
