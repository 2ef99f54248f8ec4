//! Sorts a stream's events into lists. They come in any order, so nothing is looked up yet.

use rustc_hash::FxHashMap;
use warplens_record::{
    Activity, Annotation, CallId, DROPPED, Event, Kernel, KernelId, Launch, Process, Shape,
    Transfer, UNWRITTEN, Work,
};

use super::interner::Interner;
use super::{Call, Operation, Samples, Setup, Span, Trace};
use crate::annotations;

/// A launch as the host saw it, less its call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Request {
    pub kernel: KernelId,
    pub shape: Shape,
    pub resident_blocks: Option<u32>,
    pub probed: bool,
    pub node: Option<CallId>,
}

/// Records that mean something only once joined to others.
#[derive(Default)]
pub struct Loose {
    pub kernels: FxHashMap<KernelId, Kernel>,
    pub correlations: Vec<(u32, CallId)>,
    /// With an index into `requests`.
    pub launches: Vec<(CallId, u32)>,
    pub requests: Interner<Request>,
    pub transfers: Vec<Transfer>,
    pub skipped: Vec<(KernelId, String)>,
    pub ptx: Vec<(KernelId, String)>,
    pub switches: Vec<(CallId, bool)>,
    /// The latest record of each call that was seen before it had returned.
    pub unfinished: FxHashMap<CallId, (Call, Option<KernelId>)>,
    /// Launches or kernels may be missing, but none up to this call.
    pub gap_after: Option<CallId>,
}

impl Loose {
    #[inline(always)]
    fn add_launch(&mut self, call: CallId, launch: Launch, node: Option<CallId>) {
        let Launch { kernel, shape, resident_blocks, probed, .. } = launch;
        let request = Request { kernel, shape, resident_blocks, probed, node };
        self.launches.push((call, self.requests.intern(request)));
    }
}

pub struct Collector {
    pub trace: Trace,
    pub loose: Loose,
    pub samples: Samples,
    pub annotations: annotations::Collector,
}

impl Collector {
    pub fn new(number: u32, process: Process) -> Self {
        let trace = Trace {
            number,
            process,
            emulated: false,
            end_ns: None,
            last_seen_ns: None,
            has_failed: false,
            has_unseen_access: false,
            unfinished: Vec::new(),
            partitions: Default::default(),
            refused_launches: 0,
            are_launches_in_order: false,
            names: Default::default(),
            devices: Default::default(),
            calls: Vec::new(),
            launches: Vec::new(),
            setups: Default::default(),
            untimed: Vec::new(),
            kernel_names: Default::default(),
            transfers: Vec::new(),
            motion: Default::default(),
            overhead: Vec::new(),
            overhead_threads: Vec::new(),
            annotations: Default::default(),
            tasks: Vec::new(),
            skipped: Vec::new(),
            ptx: Vec::new(),
            notices: Vec::new(),
            lost: Vec::new(),
            unknown_records: 0,
        };
        Self {
            trace,
            loose: Loose::default(),
            samples: Samples::default(),
            annotations: Default::default(),
        }
    }

    /// The kinds that come by the million are taken without a call.
    #[inline(always)]
    pub fn add(&mut self, tid: u32, event: Event) {
        match event {
            Event::Annotation(Annotation::Push(at)) => self.annotations.push(tid, at),
            Event::Annotation(Annotation::Pop { time, label }) => {
                self.annotations.pop(tid, label, time)
            }
            Event::Call(call) => self.trace.add_call(tid, call),
            Event::Launch(launch) => self.loose.add_launch(launch.call, launch, None),
            Event::Activity(activity) => self.trace.add_activity(activity),
            event => self.add_any(tid, event),
        }
    }

    #[inline(never)]
    fn add_any(&mut self, tid: u32, event: Event) {
        let Self { trace, loose, samples, annotations } = self;
        match event {
            Event::Name { id, text } => trace.names.define(id, text),
            Event::Device(device) => _ = trace.devices.insert(device.ordinal, device),
            Event::Kernel(kernel) => _ = loose.kernels.insert(kernel.id, kernel),
            Event::Call(call) => trace.add_call(tid, call),
            Event::Launch(launch) => loose.add_launch(launch.call, launch, None),
            Event::Node { replay, launch } => {
                loose.add_launch(replay, launch, launch.probed.then_some(launch.call))
            }
            Event::Transfer(transfer) => loose.transfers.push(transfer),
            Event::Activity(activity) => trace.add_activity(activity),
            Event::Correlation { correlation, call } => {
                loose.correlations.push((correlation, call))
            }
            Event::Sites(sites) => _ = samples.sites.insert(sites.id, sites),
            Event::Counts(counts) => _ = samples.counts.insert(counts.call, counts),
            Event::Outputs(outputs) => _ = samples.outputs.insert(outputs.sites, outputs),
            Event::Readings(readings) => {
                _ = samples.readings.insert(readings.call, readings.into())
            }
            Event::Skipped { kernel, reason } => loose.skipped.push((kernel, reason)),
            Event::LaunchesInOrder => trace.are_launches_in_order = true,
            Event::Timing { after, is_on } => loose.switches.push((after, is_on)),
            Event::Ptx { kernel, text } => loose.ptx.push((kernel, text)),
            Event::Overhead { start_ns, end_ns } => {
                trace.overhead.push(Span { start_ns, end_ns });
                trace.overhead_threads.push(tid);
            }
            Event::Data(event) => trace.motion.add(tid, event),
            Event::Notice { text } => trace.notices.push(text),
            Event::Lost { what, count } => trace.lost.push((what, count)),
            Event::End { time_ns } => trace.end_ns = Some(time_ns),
            Event::LastSeen { time_ns } => trace.last_seen_ns = Some(time_ns),
            Event::Failed { .. } => trace.has_failed = true,
            Event::UnseenAccess => trace.has_unseen_access = true,
            Event::Unfinished { call, kernel } => {
                loose
                    .unfinished
                    .insert(call.id, (Call { status: None, ..Call::new(tid, call) }, kernel));
            }
            Event::Dropped { after } => {
                loose.gap_after = Some(loose.gap_after.map_or(after, |known| known.min(after)));
            }
            Event::Partition { call, multiprocessors } => {
                trace.partitions.insert(call, multiprocessors);
            }
            Event::Annotation(annotation) => annotations.add(tid, annotation),
        }
    }

    /// Where the stream does not say at which call records went missing, it may be at any.
    pub fn locate_gap(&mut self, is_damaged: bool) {
        let has_lost = |start| self.trace.lost.iter().any(|(what, _)| what.starts_with(start));
        if is_damaged || has_lost(UNWRITTEN) || has_lost(DROPPED) && self.loose.gap_after.is_none()
        {
            self.loose.gap_after = Some(CallId::AGENT);
        }
    }
}

impl Call {
    #[inline(always)]
    fn new(tid: u32, call: warplens_record::Call) -> Self {
        let time = Span::lasting(call.start_ns, call.duration_ns);
        Self { id: call.id, tid, name: call.name, time, status: Some(call.status) }
    }
}

impl Trace {
    #[inline(always)]
    fn add_call(&mut self, tid: u32, call: warplens_record::Call) {
        self.calls.push(Call::new(tid, call));
    }

    #[inline(always)]
    fn add_activity(&mut self, activity: Activity) {
        match activity.work {
            Work::Kernel { name, shape, resources } => {
                let setup = self.setups.intern(Setup {
                    name: Some(name),
                    shape,
                    resources: Some(resources),
                    resident_blocks: None,
                    probed: false,
                    node: None,
                    estimated_ns: None,
                });
                self.launches.push(Operation::from_device(&activity, setup));
            }
            Work::Transfer { kind, bytes } => {
                self.transfers.push(Operation::from_device(&activity, (kind, bytes)));
            }
        }
    }
}
