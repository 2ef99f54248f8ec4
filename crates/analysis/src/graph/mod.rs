//! What waited for what in one process, so that the run can be replayed with other durations.
//!
//! A *node* is something that takes time: the host's own work before a call, the call, or the work
//! that it gave the GPU. An *edge* says that a node cannot start until some time after another has
//! ended. Edges are the order of a thread, the order of a stream, from a call to its work, and waits.
//!
//! ```text
//! host  ─ gap ─ launch ─ gap ─ launch ─ gap ─ wait ─ gap ─
//!                   │             │            ↑
//! GPU               └─ kernel ────┴─ kernel ───┘
//! ```
//!
//! Replaying starts each node as soon as its edges allow. With the measured durations, that gives the
//! measured run. A [`Change`] shortens some nodes, and saves what the replay then gains. So work that
//! is hidden behind other work saves nothing.
//!
//! Nodes are numbered so that every edge leads forwards. A long run is sampled: see `windows`.
//!
//! | File | Its job |
//! | --- | --- |
//! | `build` | Adds the nodes of each call |
//! | `threads`, `streams` | What each thread and each stream last did |
//! | `gaps` | What the host was doing between two calls |
//! | `profiler_cost`, `light` | How much of a node is warplens's own doing |
//! | `change`, `replay` | Changes, and the times that follow from them |
//! | `critical_path` | The chain of nodes that decides the time |

mod build;
mod change;
mod critical_path;
mod gaps;
mod light;
mod profiler_cost;
mod replay;
mod streams;
mod threads;
mod windows;

use std::ops::Range;

pub use self::change::Change;
pub use self::critical_path::Bound;
pub use self::gaps::{HostGap, MIN_LONG_GAP_NS};
pub use self::replay::{Saving, Times};
use crate::steps::Phase;
use crate::store::Column;
use crate::trace::{Call, Signature, Span, Trace, Work};

pub type NodeId = u32;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// The host's own work between two calls.
    Gap,
    /// A call, less the time in which it waited for the GPU.
    Call,
    Work(Work),
    /// The end of a copy's call, which waited for the copy.
    Return,
    /// It only gathers edges.
    Join,
}

#[derive(Clone, Copy)]
pub struct Node {
    pub part: Part,
    /// As measured, or as estimated for a launch of a storm.
    pub time: Span,
    /// Without the profiler's cost.
    pub duration_ns: u64,
    /// Its edges end here, and begin where those of the node before it end.
    last_edge: u32,
}

#[derive(Clone, Copy)]
struct Edge {
    from: NodeId,
    kind: EdgeKind,
    /// As measured, and without the profiler's cost. It is negative where the two overlapped.
    measured_lag_ns: i64,
    lag_ns: i64,
}

#[derive(Clone, Copy, PartialEq)]
enum EdgeKind {
    /// The order of a thread, or from a call to its work.
    Host,
    /// Work follows other work.
    Stream,
    /// The host waits for work.
    Wait,
}

/// The nodes of one call.
#[derive(Clone, Copy)]
pub struct CallNodes {
    /// An index into the trace's calls.
    pub index: u32,
    pub phase: Phase,
    /// It is the first call of a step.
    pub opens_step: bool,
    pub gap: NodeId,
    /// The gap is followed by the call's own node, and that by its work.
    work_count: u32,
    has_return: bool,
    /// The host does not go on until the GPU has done something.
    pub waits: bool,
}

impl CallNodes {
    pub fn own(&self) -> NodeId {
        self.gap + 1
    }

    pub fn work(&self) -> Range<NodeId> {
        self.gap + 2..self.gap + 2 + self.work_count
    }

    /// The call's own node, its work and its return.
    pub fn all(&self) -> Range<NodeId> {
        self.own()..self.work().end + NodeId::from(self.has_return)
    }
}

/// Consecutive nodes of one step, or of one phase outside the steps.
#[derive(Clone)]
struct Segment {
    nodes: Range<NodeId>,
    phase: Phase,
    step: Option<usize>,
    /// It begins a window, so nothing before it is known. Its time is not counted.
    is_lead_in: bool,
}

pub struct Graph<'a> {
    pub trace: &'a Trace,
    pub is_python: bool,
    /// Its steps get their input from a `DataLoader`.
    has_loader: bool,
    pub nodes: Column<Node>,
    edges: Column<Edge>,
    /// In order of time.
    pub calls: Column<CallNodes>,
    /// The long ones, in order.
    pub gaps: Vec<HostGap>,
    segments: Vec<Segment>,
    /// For each phase, how many times longer it is in the run than in the graph.
    scales: [f64; Phase::ALL.len()],
    /// The same for its number of calls, of which those that lead in count too.
    weights: [f64; Phase::ALL.len()],
    /// How long a launch's call takes, as a rule.
    pub launch_ns: u64,
    /// From the GPU's first work to its last, less what went on starting CUDA and on warplens.
    pub active_ns: f64,
    /// The replay with no change: as measured, and without the profiler's cost.
    pub as_measured: Times,
    pub baseline: Times,
}

impl<'a> Graph<'a> {
    /// Absent without the GPU's times. The more processes have one, the smaller each is kept.
    pub fn of(trace: &'a Trace, processes: usize) -> Option<Self> {
        (trace.census.timed > 0 && !trace.emulated && !trace.calls.is_empty())
            .then(|| build::graph(trace, &windows::choose(trace, processes)))
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    fn edge_range(&self, id: NodeId) -> Range<usize> {
        let first = id.checked_sub(1).map_or(0, |before| self.node(before).last_edge);
        first as usize..self.node(id).last_edge as usize
    }

    pub fn call(&self, nodes: &CallNodes) -> &'a Call {
        &self.trace.calls[nodes.index as usize]
    }

    pub fn signature(&self, nodes: &CallNodes) -> &'a Signature {
        self.trace.signature(self.call(nodes))
    }

    /// The work of a call.
    pub fn work(&self, nodes: &CallNodes) -> impl Iterator<Item = (NodeId, Work)> + use<'_, 'a> {
        nodes.work().filter_map(|id| match self.node(id).part {
            Part::Work(work) => Some((id, work)),
            _ => None,
        })
    }

    /// The position in `calls` of the first call that began at this time or later.
    pub fn first_call_from(&self, time_ns: u64) -> usize {
        self.calls.partition_point(|nodes| self.call(nodes).time.start_ns < time_ns)
    }

    /// Its position in `calls`; absent if it is in no window.
    pub fn position_of(&self, call: &Call) -> Option<usize> {
        let own = |&position: &usize| self.call(&self.calls[position]);
        let later = self.first_call_from(call.time.start_ns)..self.calls.len();
        let mut at_once = later.take_while(|it| own(it).time.start_ns == call.time.start_ns);
        at_once.find(|it| own(it).id == call.id)
    }

    /// Absent for a brief gap.
    pub fn long_gap(&self, node: NodeId) -> Option<&HostGap> {
        Some(&self.gaps[self.gaps.binary_search_by_key(&node, |gap| gap.node).ok()?])
    }

    /// The call that a node belongs to, or comes before.
    pub fn call_around(&self, id: NodeId) -> Option<&CallNodes> {
        self.calls.get(self.calls.partition_point(|nodes| nodes.all().end <= id))
    }

    pub fn steady_steps(&self) -> impl Iterator<Item = usize> {
        self.segments
            .iter()
            .filter(|it| it.phase == Phase::Steady && !it.is_lead_in)
            .filter_map(|it| it.step)
    }

    /// How many of its like in the run one call of the graph stands for.
    pub fn scale(&self, phase: Phase) -> f64 {
        self.weights[phase as usize]
    }
}
