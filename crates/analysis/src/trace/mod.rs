//! One process's timeline: its calls, and the device work that they caused.

mod collect;
mod interner;
mod join;

use rustc_hash::FxHashMap;
use warplens_record::{
    CallId, Counts, Damage, Device, NameId, Process, Resources, Shape, Sites, SitesId, Stream,
    TransferKind,
};

use self::interner::Interner;
use crate::names::{KernelName, Names};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start_ns: u64,
    pub end_ns: u64,
}

impl Span {
    fn lasting(start_ns: u64, duration_ns: u64) -> Self {
        Self { start_ns, end_ns: start_ns.saturating_add(duration_ns) }
    }

    pub fn duration_ns(&self) -> u64 {
        self.end_ns.saturating_sub(self.start_ns)
    }
}

pub struct Call {
    pub id: CallId,
    pub tid: u32,
    pub name: NameId,
    pub time: Span,
    pub status: u32,
}

/// Something that the program had a device do. What the recording does not say is `None`.
pub struct Operation<Work> {
    pub call: Option<CallId>,
    pub device: Option<u32>,
    pub stream: Option<u32>,
    pub time: Option<Span>,
    pub work: Work,
    correlation: u32,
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
    pub names: Names,
    pub devices: FxHashMap<u32, Device>,
    /// In order of id.
    pub calls: Vec<Call>,
    /// In launch order.
    pub launches: Vec<Launch>,
    pub setups: Interner<Setup>,
    kernel_names: FxHashMap<Option<NameId>, KernelName>,
    /// Copies that involve a device, and memsets, in order.
    pub transfers: Vec<Transfer>,
    pub motion: crate::motion::Motion,
    pub overhead: Vec<Span>,
    /// Kernels and reasons.
    pub skipped: Vec<(KernelName, String)>,
    pub notices: Vec<String>,
    pub lost: Vec<(String, u64)>,
    pub unknown_records: u64,
}

impl Trace {
    pub fn read(number: u32, stream: &Stream, damage: &mut Vec<Damage>) -> (Self, Samples) {
        let mut collector = collect::Collector::new(number, stream.process.clone());
        let flaws = stream.read(|tid, event| collector.add(tid, event));
        damage.extend(flaws.damage);
        collector.trace.unknown_records = flaws.unknown_records;
        join::join(&mut collector.trace, collector.loose);
        collector.trace.motion.put_in_order();
        (collector.trace, collector.samples)
    }

    pub fn call(&self, id: CallId) -> Option<&Call> {
        self.calls.binary_search_by_key(&id, |call| call.id).ok().map(|index| &self.calls[index])
    }

    pub fn setup(&self, launch: &Launch) -> &Setup {
        &self.setups[launch.work]
    }

    pub fn kernel_name(&self, launch: &Launch) -> &KernelName {
        &self.kernel_names[&self.setup(launch).name]
    }

    /// The device and time of every timed launch and transfer.
    pub fn device_spans(&self) -> impl Iterator<Item = (Option<u32>, Span)> {
        let launches = self.launches.iter().map(|launch| (launch.device, launch.time));
        let transfers = self.transfers.iter().map(|transfer| (transfer.device, transfer.time));
        launches.chain(transfers).filter_map(|(device, time)| Some((device, time?)))
    }

    pub fn host_spans(&self) -> impl Iterator<Item = Span> {
        self.calls.iter().map(|call| call.time).chain(self.overhead.iter().copied())
    }
}
