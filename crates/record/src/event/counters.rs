//! What the GPU's own counters measured.

use serde::{Deserialize, Serialize};

use super::{Frame, NameId};

/// Samples of the warps that ran one function of the program's own machine code. They add to those
/// of earlier records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stalls {
    /// The mangled name of a kernel, or of a device function that was compiled apart.
    pub function: NameId,
    pub instructions: Vec<InstructionStalls>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InstructionStalls {
    /// In bytes from the function's start.
    pub offset: u64,
    /// The innermost is first. Empty without line information.
    pub frames: Vec<Frame>,
    /// How often a warp was found here in each state, such as `long_scoreboard`.
    pub samples: Vec<(NameId, u64)>,
}

/// What a whole device did in one short interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceCounters {
    pub device: u32,
    /// The cycles in which a multiprocessor had a warp, summed over all multiprocessors.
    pub active_cycles: f32,
    /// The resident warps, summed over those cycles.
    pub warp_cycles: f32,
    pub l1: Lookups,
    /// Absent on a GPU that cannot count these at the same time.
    pub l2: Option<Lookups>,
}

/// The sectors that a cache was asked for, and those of them that it had.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lookups {
    pub sectors: f32,
    pub hits: f32,
}
