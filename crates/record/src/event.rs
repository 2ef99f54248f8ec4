//! The facts a recording holds.
//!
//! Variants and fields are encoded by position. Add variants at the end of an enum; never
//! reorder, remove or retype anything. Times are nanoseconds of the host's `CLOCK_MONOTONIC`.

use serde::{Deserialize, Serialize};

/// An interned string, defined by an [`Event::Name`] anywhere in the same stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NameId(pub u32);

/// A driver call, unique within its process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CallId(pub u64);

impl CallId {
    /// Stands for the agent itself: device work tied to it is not the program's.
    pub const AGENT: Self = Self(0);
}

/// A kernel as loaded in one context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KernelId(pub u32);

/// The list of sites that one probed build of a kernel counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SitesId(pub u32);

/// One record. Threads write side by side, so a record may precede those it refers to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    Name {
        id: NameId,
        text: String,
    },
    Device(Device),
    Kernel(Kernel),
    Call(Call),
    Launch(Launch),
    Transfer(Transfer),
    Activity(Activity),
    /// Ties every [`Activity`] with this correlation number to the call that caused it.
    Correlation {
        correlation: u32,
        call: CallId,
    },
    Sites(Sites),
    Counts(Counts),
    /// Some or all launches of the kernel ran unprobed. The reason ends with the fix, if any.
    Skipped {
        kernel: KernelId,
        reason: String,
    },
    /// Time a program thread spent in the agent, building probed kernels. It is in no [`Call`].
    Overhead {
        start_ns: u64,
        end_ns: u64,
    },
    /// Something is missing from the recording: one line, which ends with the fix.
    Notice {
        text: String,
    },
    /// Records that could not be kept; `what` is a plural noun phrase.
    Lost {
        what: String,
        count: u64,
    },
    /// The process exited normally and everything before this was written.
    End {
        time_ns: u64,
    },
    Outputs(crate::Outputs),
    Readings(crate::Readings),
    Data(crate::data::DataEvent),
    Annotation(crate::Annotation),
    /// A probed kernel and what it calls, without the probes: a whole PTX module.
    Ptx {
        kernel: KernelId,
        text: String,
    },
    /// A kernel in the graph that `replay` launched. `launch.call` is no call, but the id that its
    /// [`Counts`] go by. Unprobed ones are recorded only where there is no [`Activity`].
    Node {
        replay: CallId,
        launch: Launch,
    },
    /// A [`Launch`] may have no [`Event::Correlation`]. Those that have none reached the driver in
    /// the order of their calls' ids, so their [`Activity`] has correlation numbers in that order.
    LaunchesInOrder,
    /// Whether each [`Launch`] with a later call than `after` is timed, up to the next such record.
    /// One that is not has no [`Activity`]. Timing is on at first.
    Timing {
        after: CallId,
        is_on: bool,
    },
    /// A call that had not returned after this long; its `status` means nothing. There may be
    /// several of one call, and its [`Event::Call`] if it did return in the end.
    Unfinished {
        call: Call,
        /// The one that it was launching.
        kernel: Option<KernelId>,
    },
    /// The process did not exit, and was still alive at this time.
    LastSeen {
        time_ns: u64,
    },
    /// The device's records of some work are missing. None of that was asked for up to `after`.
    Dropped {
        after: CallId,
    },
    /// The kernels of this call could use only this many of the device's multiprocessors; 0 if it is
    /// not known how many.
    Partition {
        call: CallId,
        multiprocessors: u32,
    },
    /// Device memory may be read or written by what the recording does not show: another process,
    /// a network card, or a function that the agent does not know.
    UnseenAccess,
    /// The process is exiting with this status, which is not 0.
    Failed {
        code: u8,
    },
}

/// How [`Event::Lost`] starts its `what` where records of any kind may be among them.
pub const UNWRITTEN: &str = "records that could not be written";
/// The `what` that goes with [`Event::Dropped`].
pub const DROPPED: &str = "device records that CUPTI dropped";

/// Who wrote a stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub host: String,
    pub rank: Option<u32>,
    pub command: Vec<String>,
    /// When the stream began, on the clock of its events.
    pub start_ns: u64,
    /// The same instant on the wall clock, which relates hosts to each other.
    pub start_unix_ns: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub ordinal: u32,
    pub name: String,
    /// Compute capability times ten, such as 90.
    pub architecture: u32,
    pub multiprocessors: u32,
    pub threads_per_multiprocessor: u32,
}

/// The program's own build of a kernel, never the probed one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub id: KernelId,
    /// As the compiler mangled it.
    pub name: NameId,
    pub device: u32,
    pub resources: Option<Resources>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Resources {
    pub registers: u32,
    pub static_shared_bytes: u32,
    /// Per thread.
    pub local_bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: CallId,
    /// Without version and stream suffixes, such as `cuMemcpyHtoD`.
    pub name: NameId,
    pub start_ns: u64,
    pub duration_ns: u64,
    /// The `CUresult`.
    pub status: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
}

impl Shape {
    pub fn blocks(&self) -> u64 {
        volume(self.grid)
    }

    pub fn threads_per_block(&self) -> u64 {
        volume(self.block)
    }

    /// Launches of a class are sampled together and stand in for each other: their blocks are
    /// alike, and their grids within a factor of two.
    pub fn class(&self) -> ShapeClass {
        ShapeClass { block: self.block, grid_magnitude: self.blocks().max(1).ilog2() }
    }
}

fn volume(extent: [u32; 3]) -> u64 {
    extent.iter().fold(1, |product, &side| product.saturating_mul(side.into()))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShapeClass {
    block: [u32; 3],
    grid_magnitude: u32,
}

/// A kernel launch that the driver accepted, as the host saw it. Launches captured into a graph
/// have none: their replays appear as [`Activity`] and [`Event::Node`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub call: CallId,
    pub kernel: KernelId,
    pub shape: Shape,
    /// Blocks of this shape that fit on one multiprocessor, by the driver's occupancy calculator.
    pub resident_blocks: Option<u32>,
    /// A probed build ran in the kernel's place; its [`Counts`] follow unless they were lost.
    pub probed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Direction {
    ToDevice,
    ToHost,
    OnDevice,
    Peer,
    OnHost,
}

/// A copy or memset that the driver accepted, as the host saw it. It stands in for the call's
/// [`Activity`] records when there are none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transfer {
    pub call: CallId,
    pub device: Option<u32>,
    pub kind: TransferKind,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum TransferKind {
    Copy(Direction),
    Memset,
}

/// Work that the device did, timed there and converted to the host's clock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub correlation: u32,
    pub device: u32,
    pub stream: u32,
    /// Start and duration; absent if the work had not finished when it was reported.
    pub time_ns: Option<(u64, u64)>,
    pub work: Work,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Work {
    /// For a probed launch, `resources` are the probed build's.
    Kernel {
        name: NameId,
        shape: Shape,
        resources: Resources,
    },
    Transfer {
        kind: TransferKind,
        bytes: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sites {
    pub id: SitesId,
    pub kernel: KernelId,
    /// Every metric that the probes count, also those that no site of this kernel adds to.
    pub metrics: Vec<NameId>,
    pub sites: Vec<Site>,
    /// Kinds of access that the kernel makes and probes cannot count, such as `cp.async.bulk`.
    pub uncounted: Vec<String>,
}

/// One metric at one place in the source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub metric: NameId,
    /// The line itself, then the calls it was inlined into. Empty without line information.
    pub frames: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub file: NameId,
    pub line: u32,
}

/// What the probes counted in one launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub call: CallId,
    pub sites: SitesId,
    /// How many of the launch's blocks ran the probes. `values` are not scaled up.
    pub probed_blocks: u64,
    /// One per site, in order.
    pub values: Vec<u64>,
}
