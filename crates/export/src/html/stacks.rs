//! The stacks of both flame graphs and of the timeline's slices, within one budget.
//!
//! All go into one tree. If that is too large, the nodes with the largest share of any of the three
//! kinds of time are kept. A caller's share is never less than its callee's, so what is kept is a
//! tree again. The time of a stack that is cut goes to the last of its nodes that was kept, so
//! every total on the page stays true.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;
use warplens_analysis::Profile;
use warplens_analysis::origins::Weight;
use warplens_analysis::timeline::{Label, Timeline};

use super::budget;
use super::stack_tree::{Frame, Kind, ROOT, StackTree};

/// A node has two indices, and often a time or two.
const NODE_BYTES: usize = 40;

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "StackData"))]
pub struct Stacks {
    frames: Vec<Frame>,
    /// Each node's caller, and its index into `frames`. The first node is the empty stack.
    nodes: Vec<(usize, usize)>,
    gpu: Flame,
    host: Flame,
    /// The node of each process's stacks that slices are in, if all of the stack was kept.
    #[serde(skip)]
    of_slices: FxHashMap<(u32, u32), usize>,
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "FlameData"))]
struct Flame {
    /// Nodes, each with the time of the stack that ends there.
    whole: Vec<(usize, u64)>,
    /// Nodes, each with the time of the stacks that were cut there.
    cut: Vec<(usize, u64)>,
}

/// What became of a node of the whole tree.
#[derive(Clone, Copy)]
enum Fate {
    Kept(usize),
    CutAt(usize),
}

impl Stacks {
    pub fn new(profile: &Profile, timeline: &Timeline) -> Self {
        let mut tree = StackTree::new();
        let process_frame = |process: u32| {
            let found = timeline.processes.iter().find(|it| it.number == process);
            let found = found.filter(|_| timeline.processes.len() > 1)?;
            Some(Frame::other(&format!("[{process}] {}", found.name)))
        };
        let [gpu, host] = [Weight::GpuTime, Weight::HostSamples].map(|weight| {
            let stacks = profile.folded_stacks(weight).map(|stack| {
                let mut frames: Vec<_> = stack.frames.into_iter().map(Frame::from).collect();
                if let Some(work) = frames.last_mut().filter(|_| weight == Weight::GpuTime) {
                    work.kind = Kind::GpuWork;
                }
                (tree.insert(process_frame(stack.process).into_iter().chain(frames)), stack.time_ns)
            });
            stacks.collect::<Vec<_>>()
        });
        let (mut of_slices, mut slice_times) = (FxHashMap::default(), Vec::new());
        for label in &timeline.labels {
            let Some(stack) = label.stack else { continue };
            let node = *of_slices.entry((label.process, stack)).or_insert_with(|| {
                let frames = profile.frames(label.process, stack).into_iter().rev();
                tree.insert(process_frame(label.process).into_iter().chain(frames.map(Frame::from)))
            });
            slice_times.push((node, label.total_ns));
        }

        let mut stacks = Self::default();
        let fates = stacks.keep_largest(&tree, [&gpu, &host, &slice_times]);
        [stacks.gpu, stacks.host] = [gpu, host].map(|times| Flame::new(&times, &fates));
        for (key, node) in of_slices {
            if let Fate::Kept(node) = fates[node] {
                stacks.of_slices.insert(key, node);
            }
        }
        stacks
    }

    /// Absent if the label has no stack, or if that did not fit.
    pub fn node_of(&self, label: &Label) -> Option<usize> {
        self.of_slices.get(&(label.process, label.stack?)).copied()
    }

    fn keep_largest(&mut self, tree: &StackTree, times: [&[(usize, u64)]; 3]) -> Vec<Fate> {
        let shares = times.map(|times| tree.shares(times));
        let share = |node: usize| shares.iter().map(|it| it[node]).fold(0.0, f64::max);
        // The sort is stable, so a caller comes before a callee that has all of its time.
        let mut order = Vec::from_iter(1..tree.nodes.len());
        order.sort_by(|&a, &b| share(b).total_cmp(&share(a)));

        let (mut budget, mut frames) = (budget::STACKS, FxHashMap::default());
        let mut kept = vec![None; tree.nodes.len()];
        kept[ROOT] = Some(ROOT);
        self.nodes.push((ROOT, 0));
        for index in order {
            let node = tree.nodes[index];
            let (frame, is_known) = (&tree.frames[node.frame], frames.contains_key(&node.frame));
            let has_room = budget.spend_bytes(NODE_BYTES) && (is_known || budget.spend(frame));
            let Some(caller) = kept[node.caller].filter(|_| has_room) else { break };
            let frame = *frames.entry(node.frame).or_insert_with(|| {
                self.frames.push(frame.clone());
                self.frames.len() - 1
            });
            kept[index] = Some(self.nodes.len());
            self.nodes.push((caller, frame));
        }
        let mut fates = Vec::with_capacity(kept.len());
        for (node, kept) in tree.nodes.iter().zip(kept) {
            let cut = || {
                let (Fate::Kept(last) | Fate::CutAt(last)) = fates[node.caller];
                Fate::CutAt(last)
            };
            fates.push(kept.map_or_else(cut, Fate::Kept));
        }
        fates
    }
}

impl Flame {
    fn new(times: &[(usize, u64)], fates: &[Fate]) -> Self {
        let (mut whole, mut cut) = (BTreeMap::<_, u64>::new(), BTreeMap::new());
        for &(node, time_ns) in times {
            let total = match fates[node] {
                Fate::Kept(node) => whole.entry(node).or_default(),
                Fate::CutAt(node) => cut.entry(node).or_default(),
            };
            *total = total.saturating_add(time_ns);
        }
        Self { whole: Vec::from_iter(whole), cut: Vec::from_iter(cut) }
    }
}
