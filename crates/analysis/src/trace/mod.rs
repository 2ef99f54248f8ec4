//! One process's timeline: its calls, and the device work that they caused.

mod call;
mod captures;
mod carry_over;
mod census;
mod clock;
mod collect;
mod communication;
mod duration;
mod exchanges;
mod gpu;
mod handovers;
mod host_launches;
mod interner;
mod join;
mod light;
mod operation;
mod order;
mod requests;
mod resumed;
pub mod series;
mod spans;
mod stack_work;
mod stacks;
mod stalls;
mod storms;
mod untimed;

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use warplens_record::{
    AllocatorState, CallClass, CallId, Counts, Damage, Detail, Device, DeviceStream, Event, Import,
    NameId, Process, Resources, Shape, Sites, SitesId, StackId, Stream, StreamId, Tool,
};

pub use self::call::{Call, Signature};
pub use self::communication::{Carrier, Exchange};
pub use self::duration::Duration;
pub use self::gpu::{DeviceUse, by_gpu};
use self::interner::Interner;
pub use self::operation::{Launch, Operation, Transfer};
pub use self::requests::{Request, Work};
pub use self::spans::{Span, Spans, clipped, covered, covered_by};
pub use self::stack_work::{Done, StackWork, stack_totals};
pub use self::stacks::used_stacks;
pub use self::untimed::{Untimed, untimed_total};
use crate::annotations::tasks::Task;
use crate::annotations::{Annotations, RangeTotal};
use crate::motion::Motion;
use crate::names::{KernelName, Names};
use crate::steps::Steps;
use crate::store::{Column, Lazy};

/// What many launches have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Setup {
    pub name: Option<NameId>,
    pub shape: Shape,
    /// Of the program's own build.
    pub resources: Option<Resources>,
    pub resident_blocks: Option<u32>,
    pub probed: bool,
    /// Launches of a kernel and class with one number had the same origin and scalar arguments.
    pub stratum: u32,
    /// For a probed kernel of a graph: what its counts go by, in place of its call.
    pub node: Option<CallId>,
    /// For a launch in a storm or a light step, which has no time: how long those like it took.
    pub estimated_ns: Option<u64>,
    /// For a kernel of a graph: where it was captured.
    pub captured_in: Option<StackId>,
}

/// What the probes counted, as recorded.
#[derive(Default, Serialize, Deserialize)]
pub struct ProbeResults {
    pub sites: FxHashMap<SitesId, Sites>,
    pub counts: FxHashMap<CallId, Counts>,
    pub outputs: FxHashMap<SitesId, warplens_record::Outputs>,
    pub readings: FxHashMap<CallId, std::sync::Arc<warplens_record::Readings>>,
}

/// Time that a program's thread spent in warplens.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Overhead {
    pub time: Span,
    pub tid: u32,
}

/// What the store keeps of one process. What grows with the number of calls or ranges is in columns.
/// Only the probed launches' results, and the calls in green contexts, are on the heap.
#[derive(Default, Serialize, Deserialize)]
pub struct Trace {
    /// From 1; unique in the recording.
    pub number: u32,
    pub process: Process,
    /// The emulator allots no registers, so what it says of them and of occupancy is not shown.
    pub emulated: bool,
    /// Present if it was made from another tool's trace.
    pub import: Option<Import>,
    /// Absent unless the process exited normally.
    pub end_ns: Option<u64>,
    /// When a process that was killed was last known to be alive.
    pub last_seen_ns: Option<u64>,
    /// It was still being recorded when this was read.
    #[serde(skip)]
    pub is_running: bool,
    /// It exited with another status than 0.
    pub has_failed: bool,
    /// Something that the recording does not show may have used the device's memory.
    pub has_unseen_access: bool,
    /// The calls that never returned, each with the kernel that it was launching.
    pub unfinished: Vec<(CallId, Option<KernelName>)>,
    /// For the calls whose kernels had only a part of their device, its multiprocessors; 0 if unknown.
    pub partitions: FxHashMap<CallId, u32>,
    /// Launches, and loads of their code, that the driver refused.
    pub refused_launches: usize,
    /// Untagged kernels can be paired with their calls by order. It also shows that CUPTI started.
    are_launches_in_order: bool,
    /// The device's times were not collected, or not to the end.
    lacks_device_times: bool,
    pub census: census::Census,
    pub names: Names,
    pub devices: BTreeMap<u32, Device>,
    pub streams: BTreeMap<StreamId, DeviceStream>,
    /// In order of id.
    pub calls: Column<Call>,
    pub signatures: Interner<Signature>,
    /// In launch order.
    pub launches: Column<Launch>,
    pub setups: Interner<Setup>,
    /// In order.
    pub untimed: Vec<Untimed>,
    /// The untimed launches after which the device was found to have kept up with the host, in order.
    kept_up: Vec<CallId>,
    /// When the program's own profiler had the device's times, in order. The last may never end.
    pub handovers: Vec<Span>,
    /// When its steps were light, in order. The last stretch may never end.
    pub light: Vec<Span>,
    /// Empty without those.
    transfer_estimates: Column<u32>,
    kernel_names: FxHashMap<Option<NameId>, KernelName>,
    /// Copies that involve a device, and memsets, in order.
    pub transfers: Column<Transfer>,
    pub communication: communication::Communication,
    pub motion: Lazy<Motion>,
    pub stacks: Lazy<stacks::Stacks>,
    /// The device's work, summed for each stack that asked for it.
    pub stack_work: Lazy<Vec<StackWork>>,
    /// For each device, the highest peak of a framework's allocator and its latest refusal.
    pub allocator_states: Vec<AllocatorState>,
    /// The driver's latest refusal to allocate: the call, its bytes and its device.
    pub failed_allocation: Option<(CallId, u64, Option<u32>)>,
    pub series: Lazy<series::Series>,
    pub probe_results: Lazy<ProbeResults>,
    pub counters: Lazy<crate::counters::Samples>,
    pub overhead: Column<Overhead>,
    pub annotations: Annotations,
    /// One for each name that a range has, in the order of domain and name.
    pub range_totals: Column<RangeTotal>,
    pub tasks: Vec<Task>,
    pub steps: Steps,
    /// Kernels and reasons.
    pub skipped: Vec<(KernelName, String)>,
    /// The PTX of each probed kernel.
    pub ptx: Lazy<Vec<(KernelName, String)>>,
    pub notices: Vec<String>,
    pub lost: Vec<(String, u64)>,
    pub unknown_records: u64,
    pub damage: Vec<Damage>,
}

/// Where one of these processes is among them. They are in order of number, but need not be all.
pub fn position_of(traces: &[Trace], process: u32) -> usize {
    traces.partition_point(|trace| trace.number < process)
}

impl Trace {
    pub fn read(number: u32, stream: &Stream) -> Self {
        let mut collector = collect::Collector::new(number, stream.process.clone());
        let mut work = collect::WorkCollector::default();
        let read = || {
            stream.read_in_parallel(
                #[inline(always)]
                |_, event| work.add(event),
                #[inline(always)]
                |tid, event| collector.add(tid, event),
            )
        };
        let Some(flaws) = crate::parallel::with_spare_core(read).flatten() else {
            return Self::read_only(number, stream, |_| true);
        };
        collector.work = work;
        collector.finish(flaws)
    }

    /// Reads the stream as if it had no other events than the wanted ones.
    pub fn read_only(
        number: u32,
        stream: &Stream,
        mut is_wanted: impl FnMut(&Event) -> bool,
    ) -> Self {
        let mut collector = collect::Collector::new(number, stream.process.clone());
        let flaws = stream.read(
            #[inline(always)]
            |tid, event| {
                if is_wanted(&event) {
                    collector.add(tid, event);
                }
            },
        );
        collector.finish(flaws)
    }

    #[inline]
    pub fn call(&self, id: CallId) -> Option<&Call> {
        call::find_call(&self.calls, id)
    }

    /// An index into `calls`.
    #[inline]
    pub fn call_position(&self, id: CallId) -> Option<usize> {
        call::position(&self.calls, id)
    }

    #[inline]
    pub fn signature(&self, call: &Call) -> &Signature {
        &self.signatures[call.signature]
    }

    #[inline]
    pub fn class(&self, call: &Call) -> CallClass {
        self.signature(call).class
    }

    pub fn call_name(&self, call: &Call) -> &str {
        self.names.text(self.signature(call).name)
    }

    /// The calls whose signatures pass the test. If none does, no call is looked at.
    pub fn calls_where(
        &self,
        test: impl Fn(&Signature) -> bool,
    ) -> impl DoubleEndedIterator<Item = &Call> {
        let passes: Vec<_> = self.signatures.values().iter().map(test).collect();
        let calls = if passes.contains(&true) { &self.calls[..] } else { &[] };
        calls.iter().filter(move |call| passes[call.signature as usize])
    }

    #[inline]
    pub fn setup(&self, launch: &Launch) -> &Setup {
        &self.setups[launch.work]
    }

    pub fn kernel_name(&self, launch: &Launch) -> &KernelName {
        self.name_of(self.setup(launch).name)
    }

    /// The name is that of one of its setups.
    pub fn name_of(&self, kernel: Option<NameId>) -> &KernelName {
        &self.kernel_names[&kernel]
    }

    /// Every copy of a launched kernel's name.
    pub fn kernel_names_mut(&mut self) -> impl Iterator<Item = &mut KernelName> {
        self.kernel_names.values_mut().chain(self.skipped.iter_mut().map(|(name, _)| name))
    }

    #[inline]
    pub fn call_of<Work: Pod>(&self, operation: &Operation<Work>) -> Option<&Call> {
        self.call(operation.call()?)
    }

    /// Where the program launched the kernel, or captured it into a graph.
    #[inline]
    pub fn launch_stack(&self, launch: &Launch) -> Option<StackId> {
        self.setup(launch).captured_in.or_else(|| self.signature(self.call_of(launch)?).stack)
    }

    /// How many multiprocessors the launch could use.
    pub fn multiprocessors(&self, launch: &Launch) -> Option<u32> {
        let part = launch.call().and_then(|call| self.partitions.get(&call).copied());
        let whole = || Some(self.devices.get(&launch.device()?)?.multiprocessors);
        part.or_else(whole).filter(|&count| count > 0)
    }

    /// Whether work that finished would have a time.
    pub fn is_timed_throughout(&self) -> bool {
        (self.are_launches_in_order || self.census.timed > 0)
            && self.lost.is_empty()
            && !self.lacks_device_times
    }

    /// Whether it is an imported trace that lacks this.
    #[inline]
    pub fn lacks(&self, detail: Detail) -> bool {
        self.import.as_ref().is_some_and(|import| import.lacks.contains(&detail))
    }

    /// Whether it is a few steps that another profiler took from a long run. However little time a
    /// fix saves in those, it saves the same share of the run.
    pub fn is_sample_of_steps(&self) -> bool {
        self.import.as_ref().is_some_and(|import| import.step_range.is_some()) && self.steps.exist()
    }

    pub fn uses_pytorch(&self) -> bool {
        !self.allocator_states.is_empty()
            || self.import.as_ref().is_some_and(|import| import.tool == Tool::PyTorchProfiler)
            || self.stacks.operators.values().any(|it| it.library.is_none())
    }

    /// Whether Python code gave the GPU its work.
    pub fn is_python(&self) -> bool {
        self.import.is_some() && self.uses_pytorch()
            || self.stack_work.iter().any(|work| self.stacks.has_python(work.stack))
    }

    pub fn estimated_launches(&self) -> usize {
        self.untimed.iter().map(|stretch| stretch.launches.len()).sum()
    }

    /// How many launches and transfers have neither a time nor an estimate.
    pub fn unknown_times(&self) -> usize {
        let all = self.launches.len() + self.transfers.len();
        all - self.census.timed - self.estimated_launches() - self.estimated_transfers().count()
    }

    /// From the process's first event to its last.
    pub fn life(&self) -> Span {
        let ends = [
            Some(self.census.last_ns),
            self.end_ns.or(self.last_seen_ns),
            self.annotations.last_ns,
        ];
        let start_ns = self.process.start_ns;
        Span { start_ns, end_ns: ends.into_iter().flatten().fold(start_ns, u64::max) }
    }

    /// The parts of its life in which capture was on.
    pub fn recorded(&self) -> Vec<Span> {
        let (life, captured) = (self.life(), self.annotations.captured.as_ref());
        captured
            .map_or(vec![life], |windows| windows.iter().map(|window| window.clip(life)).collect())
    }

    /// All launches that have times are in these, each of which comes with its first one's index.
    pub fn launches_outside_storms(&self) -> impl Iterator<Item = (usize, &[Launch])> {
        let storms = || self.untimed.iter().map(|stretch| &stretch.launches);
        let starts = [0].into_iter().chain(storms().map(|launches| launches.end));
        let ends = storms().map(|launches| launches.start).chain([self.launches.len()]);
        starts.zip(ends).map(|(start, end)| (start, &self.launches[start..end]))
    }

    /// The device and time of every timed launch.
    pub fn kernel_spans(&self) -> impl Iterator<Item = (Option<u32>, Span)> {
        let launches = self.launches_outside_storms().flat_map(|(_, launches)| launches);
        launches.filter_map(|launch| Some((launch.device(), launch.time()?)))
    }

    /// The device and time of every timed launch and transfer.
    pub fn device_spans(&self) -> impl Iterator<Item = (Option<u32>, Span)> {
        let transfers = self.transfers.iter().filter_map(|it| Some((it.device(), it.time()?)));
        self.kernel_spans().chain(transfers)
    }

    pub fn host_spans(&self) -> impl Iterator<Item = Span> {
        self.calls.iter().map(|call| call.time).chain(self.overhead_spans())
    }

    pub fn overhead_spans(&self) -> impl Iterator<Item = Span> {
        self.overhead.iter().map(|overhead| overhead.time)
    }
}
