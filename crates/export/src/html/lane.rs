//! One line of the timeline, as columns of small numbers.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde::Serialize;
use warplens_analysis::timeline::{Slice, Timeline, Value};

/// An item is a slice or a block. A column that would say nothing is empty.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "LaneData"))]
pub struct Lane {
    /// From the end of the item before.
    gap: Vec<u64>,
    length: Vec<u64>,
    /// Of a block, the main one.
    label: Vec<u32>,
    link: Vec<u32>,
    /// As text, since a script's numbers have only 53 bits.
    value: Vec<String>,
    /// How many slices it stands for, how many of those have its name, and their summed lengths.
    count: Vec<usize>,
    alike: Vec<usize>,
    busy: Vec<u64>,
}

/// Numbers the labels that the page needs.
#[derive(Default)]
pub struct UsedLabels {
    numbers: FxHashMap<u32, u32>,
    pub in_order: Vec<u32>,
}

impl UsedLabels {
    pub fn number(&mut self, label: u32) -> u32 {
        *self.numbers.entry(label).or_insert_with(|| {
            self.in_order.push(label);
            self.in_order.len() as u32 - 1
        })
    }

    pub fn get(&self, label: u32) -> Option<u32> {
        self.numbers.get(&label).copied()
    }
}

/// Gives one number to the labels that a reader takes for the same, as only their stacks differ.
pub struct Names(Vec<u32>);

impl Names {
    pub fn new(timeline: &Timeline) -> Self {
        let mut firsts = FxHashMap::default();
        let numbers = (0..).zip(&timeline.labels).map(|(index, label)| match label.stack {
            Some(_) => *firsts.entry((label.kind, &label.name, &label.subject)).or_insert(index),
            None => index,
        });
        Self(numbers.collect())
    }

    pub fn of(&self, label: u32) -> u32 {
        self.0[label as usize]
    }
}

impl Lane {
    pub fn new(
        timeline: &Timeline,
        names: &Names,
        runs: &[&[&Slice]],
        labels: &mut UsedLabels,
    ) -> Self {
        let (mut lane, mut reached_ns) = (Self::default(), 0);
        for &run in runs {
            let (first, last, label) =
                (run[0], run[run.len() - 1], main_label(timeline, names, run));
            let single = (run.len() == 1).then_some(first);
            lane.gap.push(first.start_ns - reached_ns);
            lane.length.push(last.end_ns - first.start_ns);
            lane.label.push(labels.number(label));
            lane.link.push(single.map_or(0, |slice| slice.link));
            lane.value
                .push(single.and_then(|it| timeline.value(it)).map(spell).unwrap_or_default());
            lane.count.push(run.len());
            lane.alike.push(run.iter().filter(|it| names.of(it.label) == names.of(label)).count());
            lane.busy.push(run.iter().map(|slice| slice.duration_ns()).sum());
            reached_ns = last.end_ns;
        }
        if lane.link.iter().all(|&link| link == 0) {
            lane.link.clear();
        }
        if lane.value.iter().all(String::is_empty) {
            lane.value.clear();
        }
        if lane.count.iter().all(|&count| count == 1) {
            (lane.count, lane.alike, lane.busy) = Default::default();
        }
        lane
    }
}

/// Of the kind that fills most of the run, so that many kernels outweigh one frequent copy.
fn main_label(timeline: &Timeline, names: &Names, run: &[&Slice]) -> u32 {
    if run.iter().all(|slice| slice.label == run[0].label) {
        return run[0].label;
    }
    let kind = longest_by(run.iter().map(|slice| (timeline.label(slice).kind, *slice)));
    let of_kind = run.iter().filter(|slice| Some(timeline.label(slice).kind) == kind);
    let name = longest_by(of_kind.map(|slice| (names.of(slice.label), *slice)));
    let of_name = run.iter().filter(|slice| Some(names.of(slice.label)) == name);
    longest_by(of_name.map(|slice| (slice.label, *slice))).unwrap_or(run[0].label)
}

fn longest_by<'a, Key: Copy + Ord + Hash>(
    slices: impl Iterator<Item = (Key, &'a Slice)>,
) -> Option<Key> {
    let mut times = FxHashMap::<Key, u64>::default();
    slices.for_each(|(key, slice)| *times.entry(key).or_default() += slice.duration_ns() + 1);
    times.into_iter().max_by_key(|&(key, ns)| (ns, key)).map(|(key, _)| key)
}

fn spell(value: Value) -> String {
    match value {
        Value::Unsigned(number) => number.to_string(),
        Value::Signed(number) => number.to_string(),
        Value::Real(number) => format!("{number:?}"),
    }
}
