//! One process's timeline: its calls, and the device work that they caused.

mod clock;
mod collect;
mod interner;
mod join;
mod operation;
mod order;
mod spans;
mod storms;
mod untimed;

use rustc_hash::FxHashMap;
use warplens_record::{
    CallId, Counts, Damage, Device, Event, NameId, Process, Resources, Shape, Sites, SitesId,
    Stream, TransferKind,
};

use self::interner::Interner;
pub use self::operation::Operation;
pub use self::spans::{Span, Spans, clipped, covered, covered_by};
pub use self::untimed::{Untimed, untimed_total};
use crate::annotations::Annotations;
use crate::annotations::tasks::{self, Task};
use crate::names::{KernelName, Names};

pub struct Call {
    pub id: CallId,
    pub tid: u32,
    pub name: NameId,
    pub time: Span,
    /// Absent if it never returned.
    pub status: Option<u32>,
}

impl Call {
    pub fn has_failed(&self) -> bool {
        self.status.is_some_and(|status| status != 0)
    }
}

/// Its work is an index into [`Trace::setups`].
pub type Launch = Operation<u32>;
pub type Transfer = Operation<(TransferKind, u64)>;

/// What many launches have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Setup {
    pub name: Option<NameId>,
    pub shape: Shape,
    /// Of the program's own build.
    pub resources: Option<Resources>,
    pub resident_blocks: Option<u32>,
    pub probed: bool,
    /// For a probed kernel of a graph: what its counts go by, in place of its call.
    pub node: Option<CallId>,
    /// For a launch in a storm that has no time: how long those like it took.
    pub estimated_ns: Option<u64>,
}

/// What the probes counted, as recorded.
#[derive(Default)]
pub struct Samples {
    pub sites: FxHashMap<SitesId, Sites>,
    pub counts: FxHashMap<CallId, Counts>,
    pub outputs: FxHashMap<SitesId, warplens_record::Outputs>,
    pub readings: FxHashMap<CallId, std::sync::Arc<warplens_record::Readings>>,
}

pub struct Trace {
    /// From 1; unique in the recording.
    pub number: u32,
    pub process: Process,
    /// The emulator allots no registers, so what it says of them and of occupancy is not shown.
    pub emulated: bool,
    /// Absent unless the process exited normally.
    pub end_ns: Option<u64>,
    /// When a process that was killed was last known to be alive.
    pub last_seen_ns: Option<u64>,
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
    pub names: Names,
    pub devices: FxHashMap<u32, Device>,
    /// In order of id.
    pub calls: Vec<Call>,
    /// In launch order.
    pub launches: Vec<Launch>,
    pub setups: Interner<Setup>,
    /// In order.
    pub untimed: Vec<Untimed>,
    kernel_names: FxHashMap<Option<NameId>, KernelName>,
    /// Copies that involve a device, and memsets, in order.
    pub transfers: Vec<Transfer>,
    pub motion: crate::motion::Motion,
    pub overhead: Vec<Span>,
    /// The thread of each span of `overhead`.
    pub overhead_threads: Vec<u32>,
    pub annotations: Annotations,
    pub tasks: Vec<Task>,
    /// Kernels and reasons.
    pub skipped: Vec<(KernelName, String)>,
    /// The PTX of each probed kernel.
    pub ptx: Vec<(KernelName, String)>,
    pub notices: Vec<String>,
    pub lost: Vec<(String, u64)>,
    pub unknown_records: u64,
}

impl Trace {
    pub fn read(number: u32, stream: &Stream, damage: &mut Vec<Damage>) -> (Self, Samples) {
        Self::read_only(number, stream, damage, |_| true)
    }

    /// Reads the stream as if it had no other events than the wanted ones.
    pub fn read_only(
        number: u32,
        stream: &Stream,
        damage: &mut Vec<Damage>,
        mut is_wanted: impl FnMut(&Event) -> bool,
    ) -> (Self, Samples) {
        let mut collector = collect::Collector::new(number, stream.process.clone());
        let flaws = stream.read(
            #[inline(always)]
            |tid, event| {
                if is_wanted(&event) {
                    collector.add(tid, event);
                }
            },
        );
        collector.locate_gap(!flaws.damage.is_empty());
        damage.extend(flaws.damage);
        collector.trace.unknown_records = flaws.unknown_records;
        collector.trace.annotations = collector.annotations.finish();
        collector.trace.tasks = tasks::find(&collector.trace.annotations);
        join::join(&mut collector.trace, collector.loose);
        collector.trace.motion.put_in_order();
        (collector.trace, collector.samples)
    }

    pub fn call(&self, id: CallId) -> Option<&Call> {
        join::find_call(&self.calls, id)
    }

    pub fn setup(&self, launch: &Launch) -> &Setup {
        &self.setups[launch.work]
    }

    pub fn kernel_name(&self, launch: &Launch) -> &KernelName {
        &self.kernel_names[&self.setup(launch).name]
    }

    pub fn call_of<Work>(&self, operation: &Operation<Work>) -> Option<&Call> {
        self.call(operation.call()?)
    }

    /// How many multiprocessors the launch could use.
    pub fn multiprocessors(&self, launch: &Launch) -> Option<u32> {
        let part = launch.call().and_then(|call| self.partitions.get(&call).copied());
        let whole = || Some(self.devices.get(&launch.device()?)?.multiprocessors);
        part.or_else(whole).filter(|&count| count > 0)
    }

    /// Whether work that finished would have a time.
    pub fn is_timed_throughout(&self) -> bool {
        let has_gap = |notice: &String| notice.starts_with("No GPU time");
        (self.are_launches_in_order || self.device_spans().next().is_some())
            && self.lost.is_empty()
            && !self.notices.iter().any(has_gap)
    }

    pub fn estimated_launches(&self) -> usize {
        self.untimed.iter().map(|stretch| stretch.launches.len()).sum()
    }

    /// How many launches and transfers have neither a time nor an estimate.
    pub fn unknown_times(&self) -> usize {
        let all = self.launches.len() + self.transfers.len();
        all - self.device_spans().count() - self.estimated_launches()
    }

    /// From the process's first event to its last.
    pub fn life(&self) -> Span {
        let spans = self.host_spans().chain(self.device_spans().map(|(_, span)| span));
        let ends = spans
            .map(|span| span.end_ns)
            .chain(self.end_ns.or(self.last_seen_ns))
            .chain(self.annotations.last_ns());
        let start_ns = self.process.start_ns;
        Span { start_ns, end_ns: ends.fold(start_ns, u64::max) }
    }

    /// The parts of its life in which capture was on.
    pub fn recorded(&self) -> Vec<Span> {
        let (life, captured) = (self.life(), self.annotations.captured.as_ref());
        captured
            .map_or(vec![life], |windows| windows.iter().map(|window| window.clip(life)).collect())
    }

    /// The device and time of every timed launch and transfer.
    pub fn device_spans(&self) -> impl Iterator<Item = (Option<u32>, Span)> {
        let launches = self.launches.iter().map(|launch| (launch.device(), launch.time()));
        let transfers = self.transfers.iter().map(|transfer| (transfer.device(), transfer.time()));
        launches.chain(transfers).filter_map(|(device, time)| Some((device, time?)))
    }

    pub fn host_spans(&self) -> impl Iterator<Item = Span> {
        self.calls.iter().map(|call| call.time).chain(self.overhead.iter().copied())
    }
}
