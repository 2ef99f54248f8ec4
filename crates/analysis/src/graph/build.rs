//! Turns calls and their work into nodes and edges.
//!
//! Of a node's edges, the one that held it up gets the lag that was measured. The others get a typical
//! lag, or less if there was no room for that. So the replay starts the node when it really started.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use warplens_record::{CallClass, CallId, Direction, StackFrame, TransferKind, WaitTarget};

use super::gaps::{self, LongGap, MIN_LONG_GAP_NS};
use super::profiler_cost::ProfilerCost;
use super::streams::{Moment, Stream, Streams};
use super::threads::Threads;
use super::windows::Window;
use super::{CallNodes, Edge, EdgeKind, Graph, Node, NodeId, Part, Segment, Times};
use crate::kernel::TrueDurations;
use crate::origins::operator::is_backward;
use crate::steps::Phase;
use crate::store::Column;
use crate::trace::{Call, Request, Signature, Span, Spans, Trace, Work};

/// The typical lag from a call's end to its work, and between two kernels that are both queued.
pub const TYPICAL_LAG_NS: u64 = 1_500;
/// Clocks may disagree by this much about the end of work that a call waited for.
const CLOCK_SLACK_NS: u64 = 20_000;
/// A call that takes this many typical launches may have waited for the GPU.
const LONG_CALL: u64 = 4;
/// The driver queues about a thousand kernels, and fewer graphs.
const FULL_QUEUE: usize = 400;
const FULL_QUEUE_OF_GRAPHS: usize = 8;
/// A call waited for a graph to leave the queue if it took this long, and returned this soon after.
const GRAPH_WAIT_NS: [u64; 2] = [500_000, 50_000];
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
            nodes: Column::new(),
            edges: Column::new(),
            calls: Column::new(),
            gaps: Vec::new(),
            segments: Vec::new(),
            scales: [1.0; Phase::ALL.len()],
            launch_ns,
            active_ns: active_ns(trace) as f64,
            as_measured: Times::default(),
            baseline: Times::default(),
        },
        cost: ProfilerCost { launch_ns, is_python },
        durations: TrueDurations::new(trace),
        overhead: Spans::new(trace.overhead_spans()),
        staged: staged.filter_map(|copy| copy.call).collect(),
        threads: Threads::default(),
        streams: Streams::default(),
        long_gaps: Vec::new(),
        places: FxHashMap::default(),
        probed: FxHashSet::default(),
    };
    windows.iter().for_each(|window| builder.add_window(window));
    builder.explain_gaps();
    let mut graph = builder.graph;
    graph.replay_unchanged(windows.len() > 1);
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
    time.map_or(0, |time| Spans::new(start_up.chain(trace.overhead_spans())).free_within(time))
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
        let mut awaited = self.order_streams(signature);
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

    /// Follows events and streams' waits, and gives the work that the call itself waits for.
    fn order_streams(&mut self, signature: &Signature) -> Vec<Moment> {
        let (trace, mut sources) = (self.graph.trace, Vec::new());
        let stream = |id| Stream::of(trace, id, None);
        match (signature.class, signature.waits_for) {
            (CallClass::Wait | CallClass::StreamWait, Some(WaitTarget::Event(event))) => {
                sources.extend(self.streams.events.get(&event));
            }
            (CallClass::Wait, Some(WaitTarget::Stream(id))) => {
                self.streams.before(stream(Some(id)), &mut sources)
            }
            (CallClass::Wait, Some(WaitTarget::Device(device))) => {
                sources = self.all_work(Some(device))
            }
            (CallClass::Wait, None) => sources = self.all_work(None),
            // Freeing in a stream does not wait.
            (CallClass::Free, _) if signature.stream.is_none() => sources = self.all_work(None),
            _ => {}
        }
        if matches!(signature.class, CallClass::StreamWait | CallClass::RecordEvent) {
            self.streams.before(stream(signature.stream), &mut sources);
            let joined = join(&mut self.graph, &std::mem::take(&mut sources));
            match (signature.event, joined) {
                (Some(event), Some(joined)) => _ = self.streams.events.insert(event, joined),
                (Some(event), None) => _ = self.streams.events.remove(&event),
                (None, Some(joined)) => self.streams.extend(stream(signature.stream), joined),
                (None, None) => {}
            }
        }
        sources
    }

    fn add_gap(&mut self, call: &Call, previous: Option<&Call>, phase: Phase) -> Moment {
        let (trace, end_ns) = (self.graph.trace, call.time.start_ns);
        let (from, own) = self.threads.before(trace, call);
        let first_ns = if self.graph.nodes.is_empty() { trace.process.start_ns } else { end_ns };
        let time = Span { start_ns: from.map_or(first_ns, |it| it.time_ns).min(end_ns), end_ns };
        for moment in from.into_iter().chain(own) {
            self.edge(moment, EdgeKind::Host, lag(moment.time_ns, time.start_ns).min(0));
        }
        if time.duration_ns() >= MIN_LONG_GAP_NS
            && let Some(from) = from
        {
            // This edge is for the work that the gap may turn out to have waited for.
            self.edge(from, EdgeKind::Host, lag(from.time_ns, time.start_ns).min(0));
            let (done, queued) = self.streams.done_by(end_ns);
            // These threads sleep for each other.
            let stacks =
                [previous, Some(call)].into_iter().filter_map(|it| trace.signature(it?).stack);
            let is_for_backward =
                own.is_some() && stacks.into_iter().any(|it| is_backward(trace, it));
            let place = [previous.map_or(0, |it| self.place(it)), self.place(call)];
            self.long_gaps.push(LongGap {
                node: self.graph.nodes.len() as NodeId,
                time,
                tid: call.tid,
                phase,
                place,
                done: done.filter(|done| done.time_ns > time.start_ns && !is_for_backward),
                is_drained: queued == 0,
            });
        }
        self.node(Part::Gap, time, self.cost.gap_without(self.overhead.free_within(time)))
    }

    fn place(&mut self, call: &Call) -> u64 {
        let (trace, signature) = (self.graph.trace, self.graph.trace.signature(call));
        *self.places.entry(call.signature).or_insert_with(|| {
            let frames = signature.stack.into_iter().flat_map(|stack| trace.stacks.frames(stack));
            let lines = frames
                .filter(|it| matches!(it, StackFrame::Address { .. } | StackFrame::Source { .. }));
            FxBuildHasher.hash_one((signature.name, Vec::from_iter(lines)))
        })
    }

    /// Whether a copy's call waited for the copy.
    fn blocks(&self, call: &Call, work: Work) -> bool {
        let (trace, Work::Transfer(index)) = (self.graph.trace, work) else { return false };
        let transfer = &trace.transfers[index as usize];
        let is_with_host =
            matches!(transfer.kind(), TransferKind::Copy(Direction::ToDevice | Direction::ToHost));
        transfer.time().filter(|_| is_with_host).is_some_and(|time| {
            time.end_ns <= call.time.end_ns
                || time.start_ns < call.time.end_ns && self.staged.contains(&call.id)
        })
    }

    /// Adds the call up to its return, or up to where it issued a copy that it then waited for.
    fn add_own(
        &mut self,
        call: &Call,
        gap: Moment,
        awaited: &[Moment],
        tail: Option<Moment>,
        work: Option<Work>,
        blocks: bool,
    ) -> Moment {
        let (trace, launch_ns) = (self.graph.trace, self.graph.launch_ns);
        let mut time = Span { end_ns: call.time.end_ns.max(call.time.start_ns), ..call.time };
        let is_long = time.duration_ns() > LONG_CALL * launch_ns;
        let tail = tail.filter(|tail| tail.time_ns > time.start_ns);
        self.edge(gap, EdgeKind::Host, 0);
        if blocks {
            let begun_ns = work.and_then(|it| it.time(trace)).map_or(time.end_ns, |it| it.start_ns);
            let latest_ns = tail
                .map_or(time.end_ns, |_| time.start_ns.saturating_add(launch_ns).min(time.end_ns));
            time.end_ns = begun_ns.clamp(time.start_ns, latest_ns);
        } else if let Some(tail) = tail.filter(|it| {
            is_long && it.time_ns <= time.end_ns && trace.class(call) == CallClass::Copy
        }) {
            // The driver waits for the stream before it stages an upload.
            self.edge(tail, EdgeKind::Wait, 0);
            time.start_ns = tail.time_ns;
        } else if is_long
            && awaited.is_empty()
            && let (Some(done), queued) = self.streams.done_by(time.end_ns)
        {
            let class = trace.class(call);
            let is_full = queued >= FULL_QUEUE
                || queued >= FULL_QUEUE_OF_GRAPHS
                    && time.duration_ns() >= GRAPH_WAIT_NS[0]
                    && time.end_ns - done.time_ns <= GRAPH_WAIT_NS[1];
            if is_full && !matches!(class, CallClass::Allocate | CallClass::LoadCode) {
                time.start_ns = time.end_ns - launch_ns;
                self.edge(done, EdgeKind::Wait, lag(done.time_ns, time.start_ns));
            } else if queued == 0
                && done.time_ns > time.start_ns
                && (class.is_start_up() || class == CallClass::Other)
            {
                // Loading code and destroying a context wait for the device.
                time.start_ns = done.time_ns;
                self.edge(done, EdgeKind::Wait, 0);
            }
        }
        let ready_ns = awaited
            .iter()
            .fold(time.start_ns, |ready, end| ready.max(end.time_ns))
            .min(time.end_ns);
        awaited
            .iter()
            .for_each(|&end| self.edge(end, EdgeKind::Wait, lag(end.time_ns, ready_ns).min(0)));
        time.start_ns = ready_ns;

        let mut duration_ns = self.cost.call_without(trace.class(call), time.duration_ns());
        // warplens launches kernels of its own around a probed one.
        if work.is_some_and(|it| it.is_probed(trace))
            || awaited.iter().any(|it| self.probed.contains(&it.node))
        {
            duration_ns = duration_ns.min(launch_ns);
        }
        self.node(Part::Call, time, duration_ns)
    }

    /// Gives the ends that no other work of the call follows. A graph's branches are not recorded, so
    /// each of its kernels follows the last that had ended before it.
    fn add_work(&mut self, issued: Moment, tail: Option<Moment>, work: &[Request]) -> Vec<Moment> {
        let (trace, mut ends) = (self.graph.trace, Vec::<Moment>::new());
        for &Request { work, .. } in work {
            let measured = work.time(trace);
            let slack_ns = |time: Span| time.start_ns.saturating_add(TYPICAL_LAG_NS);
            let has_ended =
                |end: &Moment| measured.is_none_or(|time| end.time_ns <= slack_ns(time));
            let branch = ends.iter().enumerate().filter(|it| has_ended(it.1)).max_by_key(|it| it.1);
            let branch = branch.map(|(position, _)| position);
            let follows = branch.map(|position| ends.swap_remove(position)).or(tail);

            let ready_ns = follows.map_or(0, |it| it.time_ns).max(issued.time_ns);
            let estimate = || match work.known_ns(trace) {
                Some(duration_ns) => {
                    Span::lasting(ready_ns.saturating_add(TYPICAL_LAG_NS), duration_ns)
                }
                None => Span::lasting(ready_ns, 0),
            };
            let (time, is_probed) = (measured.unwrap_or_else(estimate), work.is_probed(trace));
            for (from, kind) in [(Some(issued), EdgeKind::Host), (follows, EdgeKind::Stream)] {
                let Some(from) = from else { continue };
                let lag_ns = lag(from.time_ns, time.start_ns);
                let typical_ns = lag_ns.min(TYPICAL_LAG_NS as i64);
                self.edge(from, kind, if from.time_ns == ready_ns { lag_ns } else { typical_ns });
                if let Some(edge) = self.graph.edges.last_mut().filter(|_| is_probed) {
                    edge.lag_ns = typical_ns;
                }
            }
            let true_ns = match work {
                Work::Launch(index) if is_probed => {
                    self.durations.of(&trace.launches[index as usize]).ns()
                }
                _ => None,
            };
            let end = self.node(Part::Work(work), time, true_ns.unwrap_or(time.duration_ns()));
            self.probed.extend(is_probed.then_some(end.node));
            self.streams.queue(end);
            ends.push(end);
        }
        // This keeps the queue short.
        self.streams.done_by(issued.time_ns);
        ends
    }

    /// A gap that waited for the GPU keeps only the time after that.
    fn explain_gaps(&mut self) {
        for (gap, done) in gaps::explain(self.graph.trace, &self.long_gaps) {
            if let Some(done) = done {
                let node = &mut self.graph.nodes[gap.node as usize];
                node.time.start_ns = done.time_ns;
                node.duration_ns = node.duration_ns.min(node.time.duration_ns());
                self.graph.edges[node.last_edge as usize - 1] =
                    Edge { from: done.node, kind: EdgeKind::Wait, measured_lag_ns: 0, lag_ns: 0 };
            }
            self.graph.gaps.push(gap);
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
