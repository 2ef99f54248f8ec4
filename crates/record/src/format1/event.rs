//! The events of format 1, where they differ from today's. The others are read as today's are.

use serde::Deserialize;

use crate::data::{ConstructKind, CopyId, HostCopy, Variable};
use crate::{
    CallId, Counts, Device, Direction, Kernel, KernelId, Label, LabelId, Launch, NameId, Named,
    Oddity, Outputs, Payload, Readings, Sites, StackId, Transfer, Work,
};

#[derive(Debug, PartialEq, Deserialize)]
pub enum Event {
    Name { id: NameId, text: String },
    Device(Device),
    Kernel(Kernel),
    Call(Call),
    Launch(Launch),
    Transfer(Transfer),
    Activity(Activity),
    Correlation { correlation: u32, call: CallId },
    Sites(Sites),
    Counts(Counts),
    Skipped { kernel: KernelId, reason: String },
    Overhead { start_ns: u64, end_ns: u64 },
    Notice { text: String },
    Lost { what: String, count: u64 },
    End { time_ns: u64 },
    Outputs(Outputs),
    Readings(Readings),
    Data(DataEvent),
    Annotation(Annotation),
    Ptx { kernel: KernelId, text: String },
    Node { replay: CallId, launch: Launch },
    LaunchesInOrder,
    Timing { after: CallId, is_on: bool },
    Unfinished { call: Call, kernel: Option<KernelId> },
    LastSeen { time_ns: u64 },
    Dropped { after: CallId },
    Partition { call: CallId, multiprocessors: u32 },
    UnseenAccess,
    Failed { code: u8 },
}

// The variant numbers that are read or written by hand.
pub const NAME: u8 = 0;
pub const CALL: u8 = 3;
pub const LAUNCH: u8 = 4;
pub const ACTIVITY: u8 = 6;
pub const LOST: u8 = 13;
pub const END: u8 = 14;
pub const ANNOTATION: u8 = 18;
pub const NODE: u8 = 20;
pub const LAST_SEEN: u8 = 24;
pub const PUSH: u8 = 2;
pub const POP: u8 = 3;

#[derive(Debug, PartialEq, Deserialize)]
pub struct Call {
    pub id: CallId,
    pub name: NameId,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub status: u32,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Activity {
    pub correlation: u32,
    pub device: u32,
    pub stream: u32,
    /// The start and the duration.
    pub time_ns: Option<(u64, u64)>,
    pub work: Work,
}

/// Little-endian nanoseconds.
pub type Timestamp = [u8; 8];

#[derive(Debug, PartialEq, Deserialize)]
pub enum Annotation {
    Label(LabelId, Box<Label>),
    Mark(Occurrence),
    Push(Occurrence),
    Pop { time: Timestamp, label: LabelId },
    Start { id: u64, at: Occurrence },
    End { id: u64, time: Timestamp },
    Name(Box<Named>, String),
    Oddity(Oddity),
    Capture { time: Timestamp, is_on: bool },
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Occurrence {
    pub time: Timestamp,
    pub label: LabelId,
    pub payload: Option<Payload>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub enum DataEvent {
    Caller(StackId, Caller),
    Construct(Construct),
    Move(Move),
    Copy(HostCopy),
    Contents { copy: CopyId, hash: u64, replaced: Option<u64> },
    Memory { call: CallId, address: u64, change: Change },
}

#[derive(Debug, PartialEq, Deserialize)]
pub enum Caller {
    Source {
        file: Option<NameId>,
        function: Option<NameId>,
        line: Option<u32>,
    },
    /// The frames are innermost first.
    Stack {
        frames: Vec<ReturnAddress>,
        slots: Vec<u8>,
        outlined: Option<u64>,
    },
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct ReturnAddress {
    pub binary: NameId,
    pub stamp: u64,
    pub bias: u64,
    pub offset: u64,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Construct {
    pub caller: StackId,
    pub kind: ConstructKind,
    pub implicit: bool,
    pub queue: Option<i64>,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub overhead_ns: u64,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Move {
    pub caller: StackId,
    pub variable: Variable,
    pub direction: Direction,
    pub host: Option<u64>,
    pub bytes: Option<u64>,
    pub implicit: bool,
    pub time_ns: Option<u64>,
    pub call: Option<CallId>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub enum Change {
    Allocated { bytes: u64, caller: Option<StackId>, by_openacc: bool },
    Filled { bytes: u64 },
    Freed,
}
