//! Turns calls and their work into nodes and edges.
//!
//! Of a node's edges, the one that held it up gets the lag that was measured. The others get a typical
//! lag, or less if there was no room for that. So the replay starts the node when it really started.

mod device;
mod host;
mod imported;

use rustc_hash::{FxHashMap, FxHashSet};
use warplens_record::{CallClass, CallId, StackId};

use super::gaps::LongGap;
use super::profiler_cost::ProfilerCost;
use super::streams::{Moment, Stream, Streams};
use super::threads::Threads;
use super::windows::Window;
use super::{CallNodes, Edge, EdgeKind, Graph, Node, NodeId, Part, Segment, Times};
use crate::kernel::TrueDurations;
use crate::steps::Phase;
use crate::store::Column;
use crate::trace::{Request, Span, Spans, Trace};

/// The typical lag from a call's end to its work, and between two kernels that are both queued.
const TYPICAL_LAG_NS: u64 = 1_500;
/// Clocks may disagree by this much about the end of work that a call waited for.
const CLOCK_SLACK_NS: u64 = 20_000;
/// A pageable copy of this size keeps its call waiting, though it ends after it.
const MIN_STAGED_BYTES: u64 = 64 << 10;

pub fn graph<'a>(trace: &'a Trace, windows: &[Window]) -> Graph<'a> {
    let (launch_ns, is_python) = (typical_launch_ns(trace), trace.is_python());
    let staged =
        trace.motion.copies.iter().filter(|it| it.is_pageable && it.bytes >= MIN_STAGED_BYTES);
    let mut builder = Builder {
        graph: Graph {
            trace,
            is_python,
            has_loader: crate::origins::host::has_loader(trace),
            nodes: Column::new(),
            edges: Column::new(),
            calls: Column::new(),
            gaps: Vec::new(),
            segments: Vec::new(),
            scales: [1.0; Phase::ALL.len()],
            weights: [1.0; Phase::ALL.len()],
            launch_ns,
            active_ns: active_ns(trace) as f64,
            as_measured: Times::default(),
            baseline: Times::default(),
        },
        // warplens has added nothing to an imported trace.
        cost: ProfilerCost {
            launch_ns: if trace.import.is_some() { 0 } else { launch_ns },
            is_python,
        },
        durations: TrueDurations::new(trace),
        overhead: Spans::new(trace.overhead_spans()),
        staged: staged.filter_map(|copy| copy.call).collect(),
        threads: Threads::default(),
        streams: Streams::default(),
        long_gaps: Vec::new(),
        hidden_gaps: FxHashMap::default(),
        places: FxHashMap::default(),
        probed: FxHashSet::default(),
    };
    windows.iter().for_each(|window| builder.add_window(window));
    if trace.import.is_none() {
        builder.warm_hidden_gaps();
    }
    builder.explain_gaps();
    if trace.import.is_some() {
        builder.explain_gaps_by_spans();
    }
    let mut graph = builder.graph;
    graph.replay_unchanged(
        windows.len() > 1 || !trace.handovers.is_empty() || !trace.light.is_empty(),
    );
    graph.fit_to_light_steps();
    graph
}

fn active_ns(trace: &Trace) -> u64 {
    let ends = [trace.launches.first(), trace.launches.last()]
        .into_iter()
        .flatten()
        .map(|it| (it.time(), trace.call_of(it)));
    let transfers = [trace.transfers.first(), trace.transfers.last()].into_iter().flatten();
    let ends = ends.chain(transfers.map(|it| (it.time(), trace.call_of(it))));
    let time =
        ends.filter_map(|(time, call)| time.or(call.map(|call| call.time))).reduce(Span::hull);
    let start_up =
        trace.calls_where(|call| call.class == CallClass::LoadCode).map(|call| call.time);
    time.map_or(0, |time| {
        Spans::new(start_up.chain(trace.overhead_spans()).chain(trace.handover_spans()))
            .free_within(time)
    })
}

/// The lower quartile, as calls that wait for room in the queue may be most.
fn typical_launch_ns(trace: &Trace) -> u64 {
    let sampled = trace.calls.iter().step_by(trace.calls.len().div_ceil(20_000) | 1);
    let launches = sampled.filter(|call| trace.class(call).runs_code());
    let mut times: Vec<_> = launches.map(|call| call.time.duration_ns()).collect();
    times.sort_unstable();
    times.get(times.len() / 4).map_or(5_000, |&ns| ns.min(20_000))
}

struct Builder<'a> {
    graph: Graph<'a>,
    cost: ProfilerCost,
    durations: TrueDurations<'a>,
    overhead: Spans,
    staged: FxHashSet<CallId>,
    threads: Threads,
    streams: Streams,
    long_gaps: Vec<LongGap>,
    /// The gaps while the host was far ahead, by their place and the stack of the call after them.
    hidden_gaps: FxHashMap<([u64; 2], Option<StackId>), Vec<NodeId>>,
    /// For each signature, a hash of its stack without the operators.
    places: FxHashMap<u32, u64>,
    /// Probed launches. Work of warplens's own follows each.
    probed: FxHashSet<NodeId>,
}

impl Builder<'_> {
    fn add_window(&mut self, window: &Window) {
        let trace = self.graph.trace;
        (self.threads, self.streams) = Default::default();
        let mut requests: Column<_> = trace.requests_within(window.time).collect();
        let order = |call: usize| (trace.calls[call].time.start_ns, call);
        requests.sort_by_key(|it| (order(it.call), it.work.time(trace)));
        // Calls are in order of id, which is nearly that of time.
        let before = |time_ns| trace.calls.partition_point(|call| call.time.start_ns < time_ns);
        let mut calls: Column<_> =
            (before(window.time.start_ns)..before(window.time.end_ns)).collect();
        // A thread that only watches the GPU holds nothing up.
        let working: FxHashSet<_> = requests.iter().map(|it| trace.calls[it.call].tid).collect();
        calls.retain(|&call| {
            let tid = trace.calls[call].tid;
            tid == trace.process.pid || working.contains(&tid)
        });
        calls.sort_by_key(|&call| order(call));

        let (mut rest, mut previous, mut part) = (&requests[..], None, None);
        for &index in &calls {
            let start_ns = trace.calls[index].time.start_ns;
            let step = trace.steps.at(start_ns);
            let phase = step
                .map_or_else(|| trace.steps.phase_at(start_ns), |it| trace.steps.all[it].phase());
            let is_lead_in = start_ns < window.counted_from_ns;
            let opens = part.replace((step, phase, is_lead_in)) != Some((step, phase, is_lead_in));
            if opens {
                let first = self.graph.nodes.len() as NodeId;
                self.graph.segments.push(Segment { nodes: first..first, phase, step, is_lead_in });
            }
            rest = &rest[rest.iter().take_while(|it| order(it.call) < order(index)).count()..];
            let own;
            (own, rest) = rest.split_at(rest.iter().take_while(|it| it.call == index).count());
            self.add_call(index, previous.replace(index), own, phase, opens && step.is_some());
            if opens && step == Some(0) && !trace.is_sample_of_steps() {
                self.leave_gap_to_start_up();
            }
            self.close_segment();
        }
        if let Some(last) = self.threads.last().filter(|_| window.time.end_ns == u64::MAX) {
            let first = self.graph.nodes.len() as NodeId;
            let segment =
                Segment { nodes: first..first, phase: Phase::Rest, step: None, is_lead_in: false };
            self.graph.segments.push(segment);
            // What is still queued must end before the process can.
            let ends = self.all_work(None);
            self.edge(last, EdgeKind::Host, 0);
            ends.iter().for_each(|&end| self.edge(end, EdgeKind::Stream, 0));
            let start_ns = ends.iter().fold(last.time_ns, |latest, end| latest.max(end.time_ns));
            let time = Span { start_ns, end_ns: trace.life().end_ns.max(start_ns) };
            self.node(Part::Gap, time, self.overhead.free_within(time));
            self.close_segment();
        }
    }

    /// The first step begins with its first call, which has just been added.
    fn leave_gap_to_start_up(&mut self) {
        let (Some(call), Some(mut first)) = (self.graph.calls.last(), self.graph.segments.pop())
        else {
            return;
        };
        let before = Segment {
            nodes: first.nodes.start..call.own(),
            phase: Phase::StartUp,
            step: None,
            ..first
        };
        first.nodes.start = call.own();
        self.long_gaps
            .last_mut()
            .filter(|gap| gap.node == call.gap)
            .into_iter()
            .for_each(|gap| gap.phase = Phase::StartUp);
        self.graph.segments.extend([before, first]);
    }

    fn close_segment(&mut self) {
        if let Some(segment) = self.graph.segments.last_mut() {
            segment.nodes.end = self.graph.nodes.len() as NodeId;
        }
    }

    /// Adds an edge to the next node.
    fn edge(&mut self, from: Moment, kind: EdgeKind, measured_lag_ns: i64) {
        let lag_ns = match self.probed.contains(&from.node) {
            true => measured_lag_ns.min(TYPICAL_LAG_NS as i64),
            false => measured_lag_ns,
        };
        self.graph.edges.push(Edge { from: from.node, kind, measured_lag_ns, lag_ns });
    }

    fn node(&mut self, part: Part, time: Span, duration_ns: u64) -> Moment {
        add_node(&mut self.graph, part, time, duration_ns)
    }

    fn all_work(&mut self, device: Option<u32>) -> Vec<Moment> {
        self.streams.all_work(device, |ends| join(&mut self.graph, ends))
    }

    fn add_call(
        &mut self,
        index: usize,
        previous: Option<usize>,
        work: &[Request],
        phase: Phase,
        opens_step: bool,
    ) {
        let trace = self.graph.trace;
        let (call, signature) = (&trace.calls[index], trace.signature(&trace.calls[index]));
        // Joins come first, so that a call's nodes are consecutive.
        let mut awaited = self.inferred_wait(call).unwrap_or_else(|| self.order_streams(signature));
        awaited.retain(|end| end.time_ns <= call.time.end_ns.saturating_add(CLOCK_SLACK_NS));
        let stream = Stream::of(trace, signature.stream, work.first().map(|it| it.work));
        let mut sources = Vec::new();
        if !work.is_empty() {
            self.streams.before(stream, &mut sources);
        }
        let tail = join(&mut self.graph, &sources);

        let gap = self.add_gap(call, previous.map(|it| &trace.calls[it]), phase);
        let blocks =
            signature.class == CallClass::Copy && work.iter().any(|it| self.blocks(call, it.work));
        let issued =
            self.add_own(call, gap, &awaited, tail, work.first().map(|it| it.work), blocks);
        let ends = self.add_work(issued, tail, work);
        let mut returned = issued;
        if let Some(&done) = ends.iter().max().filter(|_| blocks) {
            let start_ns = done.time_ns.clamp(issued.time_ns, call.time.end_ns.max(issued.time_ns));
            self.edge(issued, EdgeKind::Host, 0);
            self.edge(done, EdgeKind::Wait, lag(done.time_ns, start_ns).min(0));
            let time = Span { start_ns, end_ns: call.time.end_ns.max(start_ns) };
            returned = self.node(
                Part::Return,
                time,
                self.cost.call_without(CallClass::Wait, time.duration_ns()),
            );
        }
        self.threads.add(call.tid, gap, returned);
        self.graph.calls.push(CallNodes {
            index: index as u32,
            phase,
            opens_step,
            gap: gap.node,
            work_count: work.len() as u32,
            has_return: returned.node != issued.node,
            waits: blocks || signature.class == CallClass::Wait,
        });
        if let Some(end) = join(&mut self.graph, &ends) {
            self.streams.extend(stream, end);
        }
    }
}

fn lag(from_ns: u64, to_ns: u64) -> i64 {
    (i128::from(to_ns) - i128::from(from_ns)).clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

fn add_node(graph: &mut Graph, part: Part, time: Span, duration_ns: u64) -> Moment {
    graph.nodes.push(Node { part, time, duration_ns, last_edge: graph.edges.len() as u32 });
    Moment { time_ns: time.end_ns, node: graph.nodes.len() as NodeId - 1 }
}

/// One moment that is the latest of several.
fn join(graph: &mut Graph, moments: &[Moment]) -> Option<Moment> {
    let latest = *moments.iter().max()?;
    if moments.len() == 1 {
        return Some(latest);
    }
    let edge =
        |it: &Moment| Edge { from: it.node, kind: EdgeKind::Stream, measured_lag_ns: 0, lag_ns: 0 };
    graph.edges.extend(moments.iter().map(edge));
    Some(add_node(graph, Part::Join, Span::lasting(latest.time_ns, 0), 0))
}
