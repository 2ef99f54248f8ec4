//! What a framework's own allocator has handed out of the device memory that it holds.

use serde::{Deserialize, Serialize};

use super::StackId;

/// The allocator of one device at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AllocatorState {
    pub device: u32,
    pub time_ns: u64,
    pub occasion: Occasion,
    pub used_bytes: u64,
    pub reserved_bytes: u64,
    /// The stacks that had allocated the most of the memory in use, each with its bytes.
    pub holders: Vec<(Option<StackId>, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Occasion {
    /// More was in use than ever before.
    Peak,
    /// The allocator refused this request.
    OutOfMemory { bytes: u64, stack: Option<StackId> },
}

/// The names of the counters of a framework's allocator, which are in bytes.
pub const USED_COUNTER: &str = "allocator in use";
pub const RESERVED_COUNTER: &str = "allocator reserved";
