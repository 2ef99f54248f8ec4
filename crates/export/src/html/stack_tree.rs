//! Stacks as a tree, in which those that begin alike share their nodes and each frame is stored once.

use rustc_hash::FxHashMap;
use serde::Serialize;
use warplens_analysis::Location;
use warplens_analysis::origins::{FrameRole, SourceFrame};

use super::budget::clip;
use crate::frame;

/// The node of the empty stack.
pub const ROOT: usize = 0;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "FrameKind"))]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Native,
    Python,
    Operator,
    /// A kernel, a copy or a memset.
    GpuWork,
    /// It is no code, but a process or a remark such as `(blocked)`.
    Other,
}

#[derive(Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "StackFrame"))]
pub struct Frame {
    pub kind: Kind,
    name: String,
    location: Option<Location>,
    is_library: bool,
}

impl std::hash::Hash for Frame {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        (&self.name, self.location.as_ref().map(|at| (&at.file, at.line))).hash(hasher);
    }
}

impl Frame {
    pub fn other(name: &str) -> Self {
        Self { kind: Kind::Other, name: clip(name), location: None, is_library: false }
    }
}

impl From<SourceFrame> for Frame {
    fn from(source: SourceFrame) -> Self {
        let name = clip(frame::name(&source));
        let kind = match source.role {
            FrameRole::Native => Kind::Native,
            FrameRole::Python => Kind::Python,
            FrameRole::Operator if name.starts_with('(') => Kind::Other,
            FrameRole::Operator => Kind::Operator,
        };
        Self { kind, name, location: source.location, is_library: source.is_library }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Node {
    /// An index into the nodes, which is lower than this node's own.
    pub caller: usize,
    pub frame: usize,
}

pub struct StackTree {
    pub frames: Vec<Frame>,
    pub nodes: Vec<Node>,
    frame_indices: FxHashMap<Frame, usize>,
    node_indices: FxHashMap<Node, usize>,
}

impl StackTree {
    pub fn new() -> Self {
        Self {
            frames: Vec::new(),
            nodes: vec![Node::default()],
            frame_indices: FxHashMap::default(),
            node_indices: FxHashMap::default(),
        }
    }

    /// Takes a stack's frames, outermost first, and returns the node of the innermost.
    pub fn insert(&mut self, frames: impl Iterator<Item = Frame>) -> usize {
        frames.fold(ROOT, |caller, frame| {
            let frame = *self.frame_indices.entry(frame).or_insert_with_key(|frame| {
                self.frames.push(frame.clone());
                self.frames.len() - 1
            });
            *self.node_indices.entry(Node { caller, frame }).or_insert_with_key(|&node| {
                self.nodes.push(node);
                self.nodes.len() - 1
            })
        })
    }

    /// For each node, the share of all the time that is in it or in what it calls.
    pub fn shares(&self, times: &[(usize, u64)]) -> Vec<f64> {
        let mut totals = vec![0.0; self.nodes.len()];
        times.iter().for_each(|&(node, time_ns)| totals[node] += time_ns as f64);
        for (index, node) in self.nodes.iter().enumerate().skip(1).rev() {
            totals[node.caller] += totals[index];
        }
        let whole = totals[ROOT].max(1.0);
        totals.into_iter().map(|total| total / whole).collect()
    }
}
