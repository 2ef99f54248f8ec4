//! The host's nodes: the gap before a call, and the call less its waiting.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use warplens_record::{CallClass, Direction, StackFrame, TransferKind};

use super::{Builder, lag};
use crate::graph::gaps::{self, LongGap, MAX_FRAMEWORK_GAP_NS, MIN_LONG_GAP_NS};
use crate::graph::streams::Moment;
use crate::graph::{Edge, EdgeKind, NodeId, Part};
use crate::origins::operator::is_backward;
use crate::steps::Phase;
use crate::trace::{Call, Span, Work};

/// A call that takes this many typical launches may have waited for the GPU.
const LONG_CALL: u64 = 4;
/// The driver queues about a thousand kernels, and fewer graphs.
const FULL_QUEUE: usize = 400;
const FULL_QUEUE_OF_GRAPHS: usize = 8;
/// With this much work queued, the GPU does not notice the host's pace.
const FAR_AHEAD: usize = 100;
/// A call waited for a graph to leave the queue if it took this long, and returned this soon after.
const GRAPH_WAIT_NS: [u64; 2] = [500_000, 50_000];

impl Builder<'_> {
    pub(super) fn add_gap(&mut self, call: &Call, previous: Option<&Call>, phase: Phase) -> Moment {
        let (trace, end_ns) = (self.graph.trace, call.time.start_ns);
        let (from, own) = self.threads.before(trace, call, self.graph.is_python);
        let first_ns = if self.graph.nodes.is_empty() { trace.process.start_ns } else { end_ns };
        let mut time =
            Span { start_ns: from.map_or(first_ns, |it| it.time_ns).min(end_ns), end_ns };
        // A trace's first step begins at its mark, and the gap counts towards that step.
        if trace.is_sample_of_steps() && trace.steps.at(end_ns) == Some(0) {
            time.start_ns = time.start_ns.max(trace.steps.time(0).start_ns.min(end_ns));
        }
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
                follows_callback: previous
                    .is_some_and(|it| trace.class(it) == CallClass::HostFunction),
                changes_thread: previous.is_some_and(|it| it.tid != call.tid),
            });
        }
        if let Some(previous) = previous.filter(|_| self.graph.is_python)
            && time.duration_ns() <= MAX_FRAMEWORK_GAP_NS
            && self.streams.done_by(end_ns).1 >= FAR_AHEAD
        {
            let place = [self.place(previous), self.place(call)];
            let node = self.graph.nodes.len() as NodeId;
            self.hidden_gaps.entry((place, trace.signature(call).stack)).or_default().push(node);
        }
        let free_ns = self.overhead.free_within(time);
        self.node(Part::Gap, time, self.cost.gap_without(trace, trace.signature(call), free_ns))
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
    pub(super) fn blocks(&self, call: &Call, work: Work) -> bool {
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
    pub(super) fn add_own(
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

    /// A host that is far ahead of the GPU keeps being stopped, and starts again with cold caches. A
    /// fix that speeds up the GPU ends that. So no such gap counts for more than is typical of its like.
    pub(super) fn warm_hidden_gaps(&mut self) {
        let nodes = &mut self.graph.nodes;
        for alike in self.hidden_gaps.values_mut() {
            let middle = (alike.len() - 1) / 2;
            let (_, &mut typical, slower) =
                alike.select_nth_unstable_by_key(middle, |&it| nodes[it as usize].duration_ns);
            for &node in &*slower {
                nodes[node as usize].duration_ns = nodes[typical as usize].duration_ns;
            }
        }
    }

    /// A gap that waited for the GPU keeps only the time after that.
    pub(super) fn explain_gaps(&mut self) {
        for (gap, done) in gaps::explain(self.graph.trace, &self.long_gaps, self.graph.is_python) {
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
