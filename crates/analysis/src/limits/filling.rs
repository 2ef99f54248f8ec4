//! How the launches of one shape fill a GPU.

use warplens_record::{Resources, Shape};

use super::Machine;

/// The driver keeps this much of a multiprocessor's shared memory for each block.
const RESERVED_SHARED_BYTES: f64 = 1024.0;
/// A multiprocessor has four parts, each with its own registers.
const PARTS: f64 = 4.0;

#[derive(Clone, Copy)]
pub struct Filling {
    pub shape: Shape,
    pub launches: u64,
    /// The blocks that fit on one multiprocessor, by the driver's calculator.
    pub resident_blocks: Option<u32>,
}

/// What allows a multiprocessor no more blocks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limiter {
    WarpSlots,
    BlockSlots,
    Registers,
    SharedMemory,
}

impl Filling {
    pub fn new(shape: Shape) -> Self {
        Self { shape, launches: 0, resident_blocks: None }
    }

    pub fn blocks(&self) -> f64 {
        self.shape.blocks() as f64
    }

    pub fn warps_per_block(&self) -> f64 {
        self.shape.threads_per_block().div_ceil(32).max(1) as f64
    }

    /// Over all its launches.
    pub fn warps(&self) -> f64 {
        self.launches as f64 * self.blocks() * self.warps_per_block()
    }

    pub fn resident(&self, machine: &Machine) -> f64 {
        let by_slots =
            (machine.warp_slots / self.warps_per_block()).min(machine.limits.blocks.into());
        self.resident_blocks.map_or(by_slots.floor(), f64::from).max(1.0)
    }

    /// A wave is as many blocks as the GPU holds at once.
    pub fn waves(&self, machine: &Machine) -> f64 {
        self.blocks() / (self.resident(machine) * machine.multiprocessors)
    }

    /// The blocks that each limiter allows, fewest first.
    pub fn limiters(&self, machine: &Machine, resources: Resources) -> [(Limiter, f64); 4] {
        let (limits, warps) = (machine.limits, self.warps_per_block());
        let per_warp = f64::from(resources.registers.max(1).saturating_add(7) / 8) * 256.0;
        let shared_bytes =
            f64::from(resources.static_shared_bytes) + f64::from(self.shape.dynamic_shared_bytes);
        let mut limiters = [
            (Limiter::WarpSlots, machine.warp_slots / warps),
            (Limiter::BlockSlots, limits.blocks.into()),
            (
                Limiter::Registers,
                (f64::from(limits.registers) / PARTS / per_warp).floor() * PARTS / warps,
            ),
            (
                Limiter::SharedMemory,
                f64::from(limits.shared_bytes) / (shared_bytes + RESERVED_SHARED_BYTES),
            ),
        ]
        .map(|(limiter, blocks)| (limiter, blocks.floor()));
        limiters.sort_by(|a, b| a.1.total_cmp(&b.1));
        limiters
    }
}
