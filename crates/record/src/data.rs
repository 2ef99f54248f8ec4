//! Facts about data motion: OpenACC's constructs, and where copies and allocations come from.
//! The rules of [`Event`](crate::Event) hold here too.

use serde::{Deserialize, Serialize};

use crate::{CallId, Direction, NameId};

/// Holds the libraries of `--acc-tool`, separated by `;`.
pub const TOOLS_VARIABLE: &str = "WARPLENS_ACC_TOOLS";
/// In a recording's directory: what its addresses stood for when it was first read.
pub const SOURCES_FILE: &str = "warplens-sources.json";

/// A place in the program that starts constructs, copies or allocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CallerId(pub u32);

/// Numbers a process's [`HostCopy`] records in the order in which they were asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CopyId(pub u64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DataEvent {
    Caller(CallerId, Caller),
    Construct(Construct),
    Move(Move),
    Copy(HostCopy),
    /// A hash of the bytes copied. `replaced` is of those that a download overwrote.
    Contents {
        copy: CopyId,
        hash: u64,
        replaced: Option<u64>,
    },
    Memory(MemoryChange),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Caller {
    /// As an OpenACC runtime gave it.
    Source { file: Option<NameId>, function: Option<NameId>, line: Option<u32> },
    /// Innermost first. One of GCC's directives also has the kind of each slot, and a compute
    /// construct has the address of its outlined function.
    Stack { frames: Vec<ReturnAddress>, slots: Vec<u8>, outlined: Option<u64> },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReturnAddress {
    pub binary: NameId,
    /// Tells this build of the file from others.
    pub stamp: u64,
    /// What the loader added to the file's addresses.
    pub bias: u64,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConstructKind {
    Compute,
    EnterData,
    ExitData,
    Update,
    Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Construct {
    pub caller: CallerId,
    pub kind: ConstructKind,
    pub implicit: bool,
    /// Absent for synchronous work.
    pub queue: Option<i64>,
    pub start_ns: u64,
    pub duration_ns: u64,
    /// The part of the duration that the agent spent hashing.
    pub overhead_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Variable {
    /// Of the caller's directive.
    Slot(u32),
    Named(NameId),
    Unknown,
}

/// A variable that an OpenACC runtime moved.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub caller: CallerId,
    pub variable: Variable,
    pub direction: Direction,
    pub host: Option<u64>,
    pub bytes: Option<u64>,
    /// As the runtime has it; for a slot, the directive's clauses decide.
    pub implicit: bool,
    /// Absent on the host device, where this is what a GPU would have moved.
    pub time_ns: Option<u64>,
    /// The driver's copy, unless that carried several variables.
    pub call: Option<CallId>,
}

/// A copy between contiguous host memory and a device.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostCopy {
    pub id: CopyId,
    /// Absent on OpenACC's host device, as for a [`Move`].
    pub call: Option<CallId>,
    /// Absent if the time for unwinding was used up.
    pub caller: Option<CallerId>,
    pub purpose: Purpose,
    pub direction: Direction,
    pub context: u64,
    pub host: u64,
    pub device: u64,
    pub bytes: u64,
    pub is_pageable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Purpose {
    /// The program called CUDA.
    Cuda,
    OpenAcc(Variable),
    /// An OpenACC runtime's own, such as a kernel's arguments.
    Runtime,
}

impl Purpose {
    pub fn variable(self) -> Option<Variable> {
        if let Self::OpenAcc(variable) = self { Some(variable) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemoryChange {
    pub call: CallId,
    pub address: u64,
    pub change: Change,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Allocated { bytes: u64, caller: Option<CallerId>, by_openacc: bool },
    Filled { bytes: u64 },
    Freed,
}

impl Change {
    pub fn caller(self) -> Option<CallerId> {
        if let Self::Allocated { caller, .. } = self { caller } else { None }
    }
}
