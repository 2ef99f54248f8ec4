//! What a fix would do to a graph's nodes.

use std::fmt;

use rustc_hash::FxHashSet;

use super::{CallNodes, Graph, NodeId, Part};
use crate::trace::{Setup, Work};

#[derive(Clone, Copy)]
pub(super) struct Edit {
    pub node: NodeId,
    /// The share of its duration that stays.
    pub factor: f32,
    /// It follows what it waits for by no more than this.
    pub max_lag_ns: u32,
    pub keeps_waiting: bool,
}

/// Where several changes shorten one node, each takes its share of what the others leave.
#[derive(Clone, Default)]
pub struct Change(pub(super) Vec<Edit>);

impl fmt::Debug for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "a change of {} nodes", self.0.len())
    }
}

impl Change {
    fn edit(&mut self, node: NodeId, factor: f64, max_lag_ns: u32, keeps_waiting: bool) {
        let factor = if factor.is_nan() { 1.0 } else { factor.max(0.0) as f32 };
        self.0.push(Edit { node, factor, max_lag_ns, keeps_waiting });
    }

    pub fn scale(&mut self, node: NodeId, factor: f64) {
        self.edit(node, factor, u32::MAX, true);
    }

    /// Work starts no later than this after the work before it, or its call.
    pub fn hasten(&mut self, node: NodeId, max_lag_ns: u32) {
        self.edit(node, 1.0, max_lag_ns, true);
    }

    /// The node takes no time, and waits for no work.
    pub fn remove(&mut self, node: NodeId) {
        self.edit(node, 0.0, 0, false);
    }

    /// The host goes on without waiting for the GPU.
    pub fn stop_waiting(&mut self, node: NodeId) {
        self.edit(node, 1.0, u32::MAX, false);
    }

    /// The call is not made. The host's work before it stays.
    pub fn remove_call(&mut self, call: &CallNodes) {
        call.all().for_each(|node| self.remove(node));
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    /// Whether it touches most of the nodes that the other does.
    pub fn covers(&self, other: &Self) -> bool {
        let own: FxHashSet<_> = self.nodes().collect();
        2 * other.nodes().filter(|node| own.contains(node)).count() > other.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The nodes that it touches, some of them several times.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.0.iter().map(|edit| edit.node)
    }
}

impl Graph<'_> {
    /// What the change takes off the GPU's own work in the whole run, hidden or not.
    pub fn gpu_saving_ns(&self, change: &Change) -> u64 {
        let of_work =
            change.0.iter().filter(|edit| matches!(self.node(edit.node).part, Part::Work(_)));
        let saved = |edit: &Edit| {
            let scale = self.call_around(edit.node).map_or(1.0, |call| self.scale(call.phase));
            scale * self.node(edit.node).duration_ns as f64 * (1.0 - f64::from(edit.factor))
        };
        of_work.map(saved).sum::<f64>() as u64
    }

    /// Scales each launch for whose setup `factor` gives one.
    pub fn scale_kernels(&self, factor: impl Fn(&Setup) -> Option<f64>) -> Change {
        let (factors, mut change) =
            (Vec::from_iter(self.trace.setups.values().iter().map(factor)), Change::default());
        for (id, node) in (0..).zip(&self.nodes) {
            if let Part::Work(Work::Launch(index)) = node.part
                && let Some(factor) = factors[self.trace.launches[index as usize].work as usize]
            {
                change.scale(id, factor);
            }
        }
        change
    }
}
