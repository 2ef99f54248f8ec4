//! Runs a decoded kernel: a grid on all cores, a block's warps in turn, a warp's lanes at once.

mod access;
mod block;
mod call;
mod counts;
mod exchange;
mod grid;
mod printf;
mod registers;
mod special;
mod spin;
mod strands;
mod system;
mod warp;

pub use counts::Counts;
pub(crate) use registers::Registers;
pub(crate) use special::Special;
pub(crate) use system::SystemCall;

use crate::Fault;

/// How many multiprocessors the device claims; it has nothing to do with the host's cores.
pub(crate) const MULTIPROCESSORS: u32 = 16;
pub(crate) const BLOCKS_PER_MULTIPROCESSOR: u32 = 32;
pub(crate) const WARPS_PER_MULTIPROCESSOR: u32 = 64;

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// Laid out as the kernel declares them.
    pub parameters: Vec<u8>,
    /// What `%gridid` reads.
    pub number: u64,
    /// In a cooperative launch, the address of the memory that holds the grid's barrier.
    pub grid_barrier: u64,
    /// Whether to fill in [`Outcome::counts`], which is slower.
    pub counts: bool,
    /// Host threads to run on; zero for all cores.
    pub workers: usize,
}

impl Launch {
    pub(crate) fn threads_per_block(&self) -> u32 {
        self.block.into_iter().fold(1, u32::saturating_mul)
    }

    pub(crate) fn blocks(&self) -> u64 {
        self.grid.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    }
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// The first one, which stopped the kernel.
    pub fault: Option<Fault>,
    /// What `printf` wrote, in the order of the blocks.
    pub printed: Vec<u8>,
    pub counts: Counts,
}

/// The coordinates of the `index`th cell of a box, x first.
fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}
