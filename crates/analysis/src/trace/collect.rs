//! Sorts a stream's events into columns. They come in any order, so nothing is looked up yet.

use rustc_hash::FxHashMap;
use warplens_record::{
    Activity, AllocatorState, CallId, Event, Flaws, Header, Kernel, KernelId, Launch, LossKind,
    NameId, Occasion, Process, Resources, Shape, Timed, Transfer, Work,
};

use super::captures::Captures;
use super::exchanges::Exchanges;
use super::interner::Interner;
use super::series::{Count, NamedSpan, Sample, Series};
use super::stacks::Stacks;
use super::{
    Call, Operation, Overhead, ProbeResults, Setup, Signature, Span, Trace, carry_over, join,
    light, stack_work, untimed,
};
use crate::annotations::{self, tasks};
use crate::counters;
use crate::motion::Motion;
use crate::steps::Steps;
use crate::store::Column;

/// A launch as the host saw it, less its call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Request {
    pub kernel: KernelId,
    pub shape: Shape,
    pub resident_blocks: Option<u32>,
    pub stratum: u32,
    pub probed: bool,
    pub node: Option<CallId>,
}

/// Records that mean something only once joined to others.
#[derive(Default)]
pub struct Loose {
    pub kernels: FxHashMap<KernelId, Kernel>,
    pub correlations: Column<(u32, CallId)>,
    /// With an index into `requests`.
    pub launches: Column<(CallId, u32)>,
    pub requests: Interner<Request>,
    pub transfers: Column<Transfer>,
    pub skipped: Vec<(KernelId, String)>,
    pub ptx: Vec<(KernelId, String)>,
    pub switches: Vec<(CallId, bool)>,
    /// When the device's times went to the program, or came back.
    pub turns: Vec<(u64, bool)>,
    /// When light steps began, or ended.
    pub light_turns: Vec<(u64, bool)>,
    /// The latest record of each call that was seen before it had returned.
    pub unfinished: FxHashMap<CallId, (Call, Option<KernelId>)>,
    /// Launches or kernels may be missing, but none up to this call.
    pub gap_after: Option<CallId>,
}

/// Launches and activities. They are half of a long stream, so a second thread may collect them.
#[derive(Default)]
pub struct WorkCollector {
    host_launches: Column<(CallId, u32)>,
    requests: Interner<Request>,
    launches: Column<super::Launch>,
    /// What the device says of its kernels. They become the first setups.
    seen: Interner<(NameId, Shape, Resources)>,
    transfers: Column<super::Transfer>,
}

impl WorkCollector {
    #[inline(always)]
    pub fn add(&mut self, event: Event) {
        match event {
            Event::Launch(launch) => self.add_launch(launch.call, launch, None),
            Event::Timed(header, Timed::Activity(activity)) => {
                self.add_activity(
                    activity,
                    Some(Span::lasting(header.start_ns, header.duration_ns)),
                );
            }
            event => return self.add_rare(event),
        }
        // Those kinds own nothing, and dropping an event is a call.
        std::mem::forget(event);
    }

    #[inline(never)]
    fn add_rare(&mut self, event: Event) {
        match event {
            Event::UnfinishedActivity(activity) => self.add_activity(activity, None),
            Event::Node { replay, launch } => {
                self.add_launch(replay, launch, launch.probed.then_some(launch.call));
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn add_launch(&mut self, call: CallId, launch: Launch, node: Option<CallId>) {
        let Launch { kernel, shape, resident_blocks, probed, stratum, .. } = launch;
        let request = Request { kernel, shape, resident_blocks, probed, stratum, node };
        self.host_launches.push((call, self.requests.intern(request)));
    }

    #[inline(always)]
    fn add_activity(&mut self, activity: Activity, time: Option<Span>) {
        match activity.work {
            Work::Kernel { name, shape, resources } => {
                let setup = self.seen.intern((name, shape, resources));
                self.launches.push(Operation::from_device(&activity, time, setup));
            }
            Work::Transfer { kind, bytes } => {
                self.transfers.push(Operation::from_device(&activity, time, (kind, bytes).into()));
            }
        }
    }
}

#[derive(Default)]
pub struct Collector {
    trace: Trace,
    pub work: WorkCollector,
    loose: Loose,
    annotations: annotations::Collector,
    motion: Motion,
    stacks: Stacks,
    captures: Captures,
    exchanges: Exchanges,
    series: Series,
    probes: ProbeResults,
    counters: counters::Samples,
    losses: Vec<LossKind>,
}

impl Collector {
    pub fn new(number: u32, process: Process) -> Self {
        Self { trace: Trace { number, process, ..Trace::default() }, ..Self::default() }
    }

    /// The kinds that come by the million are taken without a call.
    #[inline(always)]
    pub fn add(&mut self, tid: u32, event: Event) {
        match event {
            Event::Timed(header, timed) => self.add_timed(tid, header, timed),
            event => return self.add_any(tid, event),
        }
        // A timed event owns nothing, and dropping an event is a call.
        std::mem::forget(event);
    }

    #[inline(always)]
    fn add_timed(&mut self, tid: u32, header: Header, timed: Timed) {
        let Self { trace, loose, annotations, motion, series, .. } = self;
        let Header { start_ns: time_ns, duration_ns, stack } = header;
        let time = Span::lasting(time_ns, duration_ns);
        match timed {
            Timed::Push(at) => annotations.push(tid, time_ns, at),
            Timed::Pop(label) => annotations.pop(tid, time_ns, label),
            Timed::Mark(at) => annotations.mark(tid, time_ns, at),
            Timed::RangeStart { id, at } => annotations.start(tid, time_ns, id, at),
            Timed::RangeEnd { id } => annotations.end(time_ns, id),
            Timed::Call(call) => {
                let signature = trace.signatures.intern(Signature::new(&call, stack));
                // The agent's own calls are in no view.
                if call.id != CallId::AGENT {
                    trace.calls.push(Call { id: call.id, time, tid, signature });
                }
            }
            Timed::Unfinished { kernel, call } => {
                let signature = Signature { status: None, ..Signature::new(&call, stack) };
                let signature = trace.signatures.intern(signature);
                loose
                    .unfinished
                    .insert(call.id, (Call { id: call.id, time, tid, signature }, kernel));
            }
            Timed::Activity(_) => self.work.add(Event::Timed(header, timed)),
            Timed::Enter(call) => {
                annotations.enter(tid, time_ns, call);
                self.exchanges.enter(tid, header, call.name);
            }
            Timed::Leave { name } => {
                annotations.leave(tid, time_ns, name);
                self.exchanges.leave(tid);
            }
            Timed::Exchange(exchange) => self.exchanges.add(tid, header, exchange),
            Timed::ExchangeEnd(ending) => self.exchanges.end(tid, time_ns, ending),
            Timed::Construct(construct) => motion.add_construct(tid, header, construct),
            Timed::Move(moved) => motion.add_move(tid, Some(time_ns), stack, moved),
            Timed::Span { category, name } => {
                series.spans.push(NamedSpan { tid, time, category, name, stack });
            }
            Timed::Count { counter, value } => {
                series.counts.push(Count { time_ns, counter, value })
            }
            Timed::Sample { tid, is_running } => {
                series.samples.push(Sample {
                    tid,
                    time_ns,
                    weight_ns: duration_ns,
                    is_running,
                    stack,
                });
            }
            Timed::Overhead => trace.overhead.push(Overhead { time, tid }),
            Timed::Capture { is_on } => annotations.switch_capture(time_ns, is_on),
            Timed::HandOver { is_the_programs } => loose.turns.push((time_ns, is_the_programs)),
            Timed::Light { is_on } => loose.light_turns.push((time_ns, is_on)),
            Timed::LastSeen => trace.last_seen_ns = Some(time_ns),
            Timed::End => trace.end_ns = Some(time_ns),
            Timed::DeviceCounters(counted) => self.counters.add_interval(time, counted),
        }
    }

    #[inline(never)]
    fn add_any(&mut self, tid: u32, event: Event) {
        let Self { trace, loose, probes, stacks, .. } = self;
        match event {
            Event::Timed(header, timed) => self.add_timed(tid, header, timed),
            Event::Name { id, text } => trace.names.define(id, text),
            Event::Device(device) => _ = trace.devices.insert(device.ordinal, device),
            Event::Stream(stream) => _ = trace.streams.insert(stream.id, stream),
            Event::Kernel(kernel) => _ = loose.kernels.insert(kernel.id, kernel),
            Event::Launch(_) | Event::Node { .. } | Event::UnfinishedActivity(_) => {
                self.work.add(event)
            }
            Event::Transfer(transfer) => loose.transfers.push(transfer),
            Event::Correlation { correlation, call } => {
                loose.correlations.push((correlation, call))
            }
            Event::LaunchesInOrder => trace.are_launches_in_order = true,
            Event::Timing { after, is_on } => loose.switches.push((after, is_on)),
            Event::KeptUp { after } => trace.kept_up.push(after),
            Event::Dropped { after } => {
                loose.gap_after = Some(loose.gap_after.map_or(after, |known| known.min(after)));
            }
            Event::NoDeviceTimes => trace.lacks_device_times = true,
            Event::Partition { call, multiprocessors } => {
                trace.partitions.insert(call, multiprocessors);
            }
            Event::UnseenAccess => trace.has_unseen_access = true,
            Event::Module(module) => _ = stacks.modules.insert(module.id, module),
            Event::Stack(stack) => _ = stacks.stacks.insert(stack.id, stack),
            Event::Counter(counter) => _ = self.series.counters.insert(counter.id.0, counter),
            Event::Annotation(annotation) => self.annotations.add(tid, annotation),
            Event::Data(event) => self.motion.add(tid, event),
            Event::Sites(sites) => _ = probes.sites.insert(sites.id, sites),
            Event::Counts(counts) => _ = probes.counts.insert(counts.call, counts),
            Event::Outputs(outputs) => _ = probes.outputs.insert(outputs.sites, outputs),
            Event::Readings(readings) => _ = probes.readings.insert(readings.call, readings.into()),
            Event::Ptx { kernel, text } => loose.ptx.push((kernel, text)),
            Event::Skipped { kernel, reason } => loose.skipped.push((kernel, reason)),
            Event::Notice { text } => trace.notices.push(text),
            Event::Lost { what, count, kind } => {
                trace.lost.push((what, count));
                self.losses.push(kind);
            }
            Event::Failed { .. } => trace.has_failed = true,
            Event::Operator(operator) => _ = stacks.operators.insert(operator.id, operator),
            Event::GeneratedFile(file) => _ = stacks.generated_files.insert(file.file, file),
            Event::CapturedKernel { capture, name, shape, stack, batch } => {
                batch.inspect(|&batch| self.exchanges.add_captured_kernel(batch));
                self.captures.add_kernel(capture, name, shape, (stack, batch));
            }
            Event::Replay { call, capture } => self.captures.replays.push((call, capture)),
            Event::Allocator(state) => keep_latest(&mut trace.allocator_states, state),
            Event::AllocationFailed { call, bytes, device } => {
                trace.failed_allocation = trace.failed_allocation.max(Some((call, bytes, device)));
            }
            Event::Stalls(stalls) => self.counters.add_stalls(stalls),
            Event::StallSampling { dropped } => self.counters.note_sampling(dropped),
            Event::Import(import) => trace.import = Some(import),
            Event::CommunicationKernel { kernel, collective } => {
                trace.communication.kernels.insert(kernel, collective);
            }
            Event::Collective(collective) => trace.communication.collectives.push(collective),
            Event::Communicator(communicator) => self.exchanges.define(communicator),
            Event::BatchLaunch { batch, call } => self.exchanges.add_launch(batch, call),
        }
    }

    pub fn finish(self, flaws: Flaws) -> Trace {
        let Self { mut trace, mut loose, annotations, mut motion, losses, .. } = self;
        let WorkCollector { host_launches, requests, launches, seen, transfers } = self.work;
        (loose.launches, loose.requests) = (host_launches, requests);
        (trace.launches, trace.transfers) = (launches, transfers);
        for &(name, shape, resources) in seen.values() {
            trace.setups.intern(Setup {
                name: Some(name),
                shape,
                resources: Some(resources).filter(|it| it.registers > 0 || trace.import.is_none()),
                resident_blocks: None,
                stratum: 0,
                probed: false,
                node: None,
                estimated_ns: None,
                captured_in: None,
            });
        }
        // Where the stream does not say at which call records went missing, it may be at any.
        let is_unplaced = losses.contains(&LossKind::Activities) && loose.gap_after.is_none();
        if !flaws.damage.is_empty() || losses.contains(&LossKind::Any) || is_unplaced {
            loose.gap_after = Some(CallId::AGENT);
        }
        (trace.damage, trace.unknown_records) = (flaws.damage, flaws.unknown_records);
        trace.communication.collectives.sort_by_key(|collective| collective.call);
        trace.annotations = annotations.finish(&trace.names);
        trace.light = light::stretches(std::mem::take(&mut loose.light_turns));
        join::join(&mut trace, loose);
        trace.stacks = self.stacks.into();
        carry_over::operators(&mut trace);
        light::estimate(&mut trace);
        trace.kept_up.sort_unstable();
        trace.untimed = untimed::stretches(&trace);
        let replayed = self.captures.give_stacks(&mut trace);
        self.exchanges.finish(&mut trace, replayed);
        trace.stack_work = stack_work::stack_totals(&trace, |_| true).into();
        trace.tasks = tasks::find(&trace.annotations);
        trace.range_totals = annotations::range_totals(&trace);
        motion.put_in_order();
        (trace.motion, trace.probe_results) = (motion.into(), self.probes.into());
        let mut series = self.series;
        series.samples.sort_by_key(|sample| sample.time_ns);
        series.counts.sort_by_key(|count| count.time_ns);
        trace.series = series.into();
        trace.counters = self.counters.in_order().into();
        trace.steps = Steps::find(&trace);
        trace
    }
}

/// Keeps one state for each device and kind of occasion. A later peak is a higher one.
fn keep_latest(states: &mut Vec<AllocatorState>, state: AllocatorState) {
    let kind = |state: &AllocatorState| (state.device, state.occasion == Occasion::Peak);
    match states.iter_mut().find(|known| kind(known) == kind(&state)) {
        Some(known) if known.time_ns <= state.time_ns => *known = state,
        Some(_) => {}
        None => states.push(state),
    }
}
