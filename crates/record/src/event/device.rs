//! Devices, their streams, and the work that they are given.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::{CallId, NameId, StreamId};

/// A kernel as loaded in one context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KernelId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub ordinal: u32,
    pub name: String,
    /// Compute capability times ten, such as 90.
    pub architecture: u32,
    pub multiprocessors: u32,
    pub threads_per_multiprocessor: u32,
    /// The same in every process, whereas each may number its devices differently.
    pub uuid: Option<Uuid>,
    pub limits: Option<DeviceLimits>,
}

/// What the driver says of a device's speed, and of the room in each multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceLimits {
    pub clock_khz: u32,
    pub memory_clock_khz: u32,
    pub memory_bus_bits: u32,
    pub l2_bytes: u32,
    /// How many times faster it computes in single precision than in double.
    pub fp32_per_fp64: u32,
    pub registers: u32,
    pub shared_bytes: u32,
    pub blocks: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Uuid(pub [u8; 16]);

/// As `nvidia-smi -L` prints it.
impl fmt::Display for Uuid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("GPU")?;
        self.0.iter().enumerate().try_for_each(|(index, byte)| {
            let dash = if matches!(index, 0 | 4 | 6 | 8 | 10) { "-" } else { "" };
            write!(formatter, "{dash}{byte:02x}")
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceStream {
    pub id: StreamId,
    pub device: Option<u32>,
    /// The number by which an [`Activity`] knows it. Absent without device times.
    pub number: Option<u32>,
    pub kind: StreamKind,
}

/// How a stream's work is ordered against that of others in its context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StreamKind {
    Unknown,
    /// The null stream, which waits for all blocking streams, as they do for it.
    Legacy,
    /// A thread's default stream is of this kind too.
    Blocking,
    NonBlocking,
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

#[derive(Clone, Copy, Debug, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
}

/// Arrays are compared in wide loads, which stall on fields that a decoder has only just stored.
impl PartialEq for Shape {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.fields().into_iter().zip(other.fields()).all(|(a, b)| a == b)
    }
}

impl Hash for Shape {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.fields().hash(hasher);
    }
}

impl Shape {
    #[inline(always)]
    fn fields(&self) -> [u32; 7] {
        let Self { grid: [a, b, c], block: [x, y, z], dynamic_shared_bytes } = *self;
        [a, b, c, x, y, z, dynamic_shared_bytes]
    }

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ShapeClass {
    block: [u32; 3],
    grid_magnitude: u32,
}

/// A kernel launch that the driver accepted, as the host saw it. Launches captured into a graph
/// have none: their replays appear as [`Activity`] and [`Event::Node`](super::Event::Node).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub call: CallId,
    pub kernel: KernelId,
    pub shape: Shape,
    /// Blocks of this shape that fit on one multiprocessor, by the driver's occupancy calculator.
    pub resident_blocks: Option<u32>,
    /// A probed build ran in the kernel's place; its [`Counts`](super::Counts) follow unless they were lost.
    pub probed: bool,
    /// Launches of one kernel and class with the same number had the same origin and the same scalar
    /// arguments. Those with 0 were not told apart.
    pub stratum: u32,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TransferKind {
    Copy(Direction),
    Memset,
}

/// Work as the device reported it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub correlation: u32,
    pub device: u32,
    pub stream: u32,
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
