//! Facts about data motion: OpenACC's constructs, and where copies and allocations come from.

use serde::{Deserialize, Serialize};

use super::{CallId, Direction, NameId, StackId};

/// Holds the libraries of `--acc-tool`, separated by `;`.
pub const TOOLS_VARIABLE: &str = "WARPLENS_ACC_TOOLS";
/// In a recording's directory: what its addresses stood for when it was first read.
pub const SOURCES_FILE: &str = "warplens-sources.json";

/// Numbers a process's [`HostCopy`] records in the order in which they were asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CopyId(pub u64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DataEvent {
    /// What a GPU would have moved, on OpenACC's host device.
    PredictedMove {
        stack: Option<StackId>,
        moved: Move,
    },
    Copy(HostCopy),
    /// A hash of the bytes copied. `replaced` is of those that a download overwrote.
    Contents {
        copy: CopyId,
        hash: u64,
        replaced: Option<u64>,
    },
    Memory(MemoryChange),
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
    pub kind: ConstructKind,
    pub implicit: bool,
    /// Absent for synchronous work.
    pub queue: Option<i64>,
    /// The part of the duration that the agent spent hashing.
    pub overhead_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Variable {
    /// Of the directive in the stack.
    Slot(u32),
    Named(NameId),
    Unknown,
}

/// A variable that an OpenACC runtime moved.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub variable: Variable,
    pub direction: Direction,
    pub host: Option<u64>,
    pub bytes: Option<u64>,
    /// As the runtime has it; for a slot, the directive's clauses decide.
    pub implicit: bool,
    /// The driver's copy, unless that carried several variables.
    pub call: Option<CallId>,
}

/// A copy between contiguous host memory and a device.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostCopy {
    pub id: CopyId,
    /// Absent on OpenACC's host device.
    pub call: Option<CallId>,
    /// Absent if the time for unwinding was used up.
    pub stack: Option<StackId>,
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
    /// For [`MemoryKind::Virtual`], the allocation's handle: it may be mapped at many addresses.
    pub address: u64,
    pub change: Change,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Allocated(Allocation),
    Filled { bytes: u64 },
    Freed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allocation {
    pub bytes: u64,
    /// Absent if the time for unwinding was used up.
    pub stack: Option<StackId>,
    pub by_openacc: bool,
    pub kind: MemoryKind,
    /// Absent for the host's memory.
    pub device: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemoryKind {
    Device,
    Managed,
    PinnedHost,
    /// From a stream-ordered pool, as by `cudaMallocAsync`.
    Pool,
    /// Physical memory that the program maps itself, from `cuMemCreate`.
    Virtual,
}

impl Change {
    pub fn allocation(self) -> Option<Allocation> {
        if let Self::Allocated(allocation) = self { Some(allocation) } else { None }
    }
}
