//! The facts that a recording holds.
//!
//! Variants and fields are encoded by position, so nothing may be reordered, removed or retyped. An
//! enum can gain a variant at its end. An event can gain a field at the end of its record: an older
//! reader passes over the extra bytes, and a newer one reads zeros where an older record stops. So
//! the zero of a new field (`None`, 0, `false`, empty, the first variant) must mean "not recorded".

mod allocator;
mod annotation;
mod call;
mod counters;
pub mod data;
mod device;
mod exchange;
mod header;
mod import;
mod operator;
mod probes;
mod stack;

use serde::{Deserialize, Serialize};

pub use self::allocator::*;
pub use self::annotation::*;
pub use self::call::*;
pub use self::counters::*;
pub use self::device::*;
pub use self::exchange::*;
pub use self::header::*;
pub use self::import::*;
pub use self::operator::*;
pub use self::probes::*;
pub use self::stack::*;

/// An interned string, defined by an [`Event::Name`] anywhere in the same stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NameId(pub u32);

/// A quantity that is followed over time, defined by an [`Event::Counter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CounterId(pub u32);

/// One record. Threads write side by side, so a record may precede those it refers to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// Every event that has a time is of this kind, and has that time in its header alone.
    Timed(Header, Timed),
    Name {
        id: NameId,
        text: String,
    },
    Device(Device),
    Stream(DeviceStream),
    Kernel(Kernel),
    Launch(Launch),
    Transfer(Transfer),
    /// Work that had not finished when the device reported it.
    UnfinishedActivity(Activity),
    /// Ties every [`Activity`] with this correlation number to the call that caused it.
    Correlation {
        correlation: u32,
        call: CallId,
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
    /// The device's records of some work are missing. None of that was asked for up to `after`.
    Dropped {
        after: CallId,
    },
    /// The device's times are not collected, from the start or from now on. A notice says why.
    NoDeviceTimes,
    /// The kernels of this call could use only this many of the device's multiprocessors; 0 if it is
    /// not known how many.
    Partition {
        call: CallId,
        multiprocessors: u32,
    },
    /// Device memory may be read or written by what the recording does not show: another process,
    /// a network card, or a function that the agent does not know.
    UnseenAccess,
    Module(Module),
    Stack(Stack),
    Counter(Counter),
    Annotation(Annotation),
    Data(data::DataEvent),
    Sites(Sites),
    Counts(Counts),
    Outputs(Outputs),
    Readings(Readings),
    /// A probed kernel and what it calls, without the probes: a whole PTX module.
    Ptx {
        kernel: KernelId,
        text: String,
    },
    /// Some or all launches of the kernel ran unprobed. The reason ends with the fix, if any.
    Skipped {
        kernel: KernelId,
        reason: String,
    },
    /// Something is missing from the recording: one line, which ends with the fix.
    Notice {
        text: String,
    },
    /// Records that could not be kept; `what` is a plural noun phrase.
    Lost {
        what: String,
        count: u64,
        kind: LossKind,
    },
    /// The process is exiting with this status, which is not 0.
    Failed {
        code: u8,
    },
    Operator(Operator),
    GeneratedFile(GeneratedFile),
    /// A kernel that was captured into a graph. Those of one capture are recorded in order.
    CapturedKernel {
        capture: u32,
        name: NameId,
        shape: Shape,
        stack: Option<StackId>,
        /// The calls of NCCL that the kernel carries out.
        batch: Option<BatchId>,
    },
    /// The graph that this call launched was made by that capture.
    Replay {
        call: CallId,
        capture: u32,
    },
    Allocator(AllocatorState),
    /// The driver had no room for this many bytes.
    AllocationFailed {
        call: CallId,
        bytes: u64,
        device: Option<u32>,
    },
    Stalls(Stalls),
    /// Stall reasons are being sampled, and the hardware has dropped this many more samples.
    StallSampling {
        dropped: u64,
    },
    Import(Import),
    /// The kernels of this name exchange data with other ranks, and wait for them. `collective`, such
    /// as `all_reduce`, is what one does unless its call's [`Collective`] says better.
    CommunicationKernel {
        kernel: NameId,
        collective: Option<NameId>,
    },
    Collective(Collective),
    Communicator(Communicator),
    /// This call launched a kernel that carries out that batch of NCCL's calls.
    BatchLaunch {
        batch: BatchId,
        call: CallId,
    },
    /// The device had finished the untimed launches up to `after` before the next one was made.
    KeptUp {
        after: CallId,
    },
}

/// Transfers up to this size take about the same time, so in light steps any stands for the others.
pub const MAX_SMALL_BYTES: u64 = 16 << 10;

/// What happened at the time that a [`Header`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Timed {
    /// Opens an NVTX range on this thread.
    Push(Occurrence),
    /// Closes the thread's latest open range with this label.
    Pop(LabelId),
    Mark(Occurrence),
    /// Opens a range that any thread may end; `id` is unique within the process.
    RangeStart {
        id: u64,
        at: Occurrence,
    },
    RangeEnd {
        id: u64,
    },
    Call(Call),
    /// A call that had not returned after this long; its `status` means nothing. There may be
    /// several of one call, and its [`Timed::Call`] if it did return in the end. `kernel` is the one
    /// that it was launching.
    Unfinished {
        kernel: Option<KernelId>,
        call: Call,
    },
    /// Work that the device did, timed there and converted to the host's clock.
    Activity(Activity),
    /// The thread entered a function of a communication library. Such calls may never return, so
    /// each end has its own record.
    Enter(Communication),
    /// The thread returned from its latest [`Timed::Enter`] of this function.
    Leave {
        name: NameId,
    },
    Construct(data::Construct),
    Move(data::Move),
    /// Anything else that a thread spent time in, such as a framework's operator.
    Span {
        category: NameId,
        name: NameId,
    },
    /// A counter's value from this time on.
    Count {
        counter: CounterId,
        value: f64,
    },
    /// A thread of the process, or of a child, was found in the header's stack. The duration is the
    /// time that the sample stands for.
    Sample {
        tid: u32,
        is_running: bool,
    },
    /// A program's thread was in the agent, building probed kernels. This time is in no [`Call`].
    Overhead,
    /// Recording was switched on or off. A process with none of these was recorded throughout.
    Capture {
        is_on: bool,
    },
    /// The process did not exit, and was still alive at this time.
    LastSeen,
    /// The process exited normally and everything before this was written.
    End,
    /// What the device counted during the header's time. Idle times have no record.
    DeviceCounters(DeviceCounters),
    /// The program's own profiler took the device's times, or the agent took them back.
    HandOver {
        is_the_programs: bool,
    },
    /// A stretch of light steps begins or ends. In it, operators are not observed, and launches and
    /// transfers are not timed.
    Light {
        is_on: bool,
    },
    /// The thread asked for an exchange. Unless a graph replays it, the exchange is then *open*.
    Exchange(Exchange),
    /// Closes all open exchanges of the thread: one call's, or those of a whole NCCL group.
    ExchangeEnd(Ending),
}

impl Timed {
    /// This as an event that takes no time.
    #[inline(always)]
    pub fn at(self, time_ns: u64) -> Event {
        self.lasting(time_ns, 0)
    }

    #[inline(always)]
    pub fn lasting(self, start_ns: u64, duration_ns: u64) -> Event {
        Event::Timed(Header { start_ns, duration_ns, stack: None }, self)
    }
}

/// What lost records may have been, which decides what can still be concluded from the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LossKind {
    /// No launch and no device work is among them.
    Other,
    /// Records of any kind may be among them.
    Any,
    /// They are the device's records of its work. [`Event::Dropped`] says from where on.
    Activities,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    pub id: CounterId,
    pub name: String,
    /// Such as `bytes` or `MHz`.
    pub unit: String,
    /// The ordinal of the device that it is about; absent for the process as a whole.
    pub device: Option<u32>,
}

/// Who wrote a stream.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
