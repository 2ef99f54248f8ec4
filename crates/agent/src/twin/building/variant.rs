//! The form of a twin that suits a launch, above all how many registers it may use.

use warplens_probe::{Options, warp_width};

use super::blueprint::Blueprint;
use crate::cuda::{Grid, Kernel};

/// A multiprocessor has four parts with this many registers each, and warps are dealt among them.
const REGISTERS_PER_PART: u64 = 16384;
const MAX_WARPS: u64 = 64;
const MAX_PER_THREAD: u32 = 255;
/// What probe code needs while it runs.
const SCRATCH: u32 = 10;
/// More would cost more in occupancy than it saves.
const MAX_GROWTH: u32 = 32;

/// The most that each thread can have if this many warps are to share a multiprocessor.
fn affordable(warps: u64) -> u32 {
    let per_thread = REGISTERS_PER_PART / (32 * warps.div_ceil(4).max(1));
    (per_thread as u32 / 8 * 8).min(MAX_PER_THREAD)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub register_limit: u32,
    pub options: Options,
}

/// What a variant depends on in a launch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Footing {
    /// Those of the original.
    registers: u32,
    resident_blocks: Option<u32>,
    warps_per_block: u64,
    /// It has enough blocks for only some to be probed.
    is_sampled: bool,
    is_flat: bool,
    warp_width: Option<u32>,
    is_cooperative: bool,
}

impl Footing {
    pub fn of(kernel: &Kernel, grid: Grid, is_sampled: bool) -> Self {
        Self {
            registers: kernel.resources.map_or(0, |resources| resources.registers),
            resident_blocks: kernel.resident_blocks(&grid.shape),
            warps_per_block: grid.shape.threads_per_block().div_ceil(32),
            is_sampled,
            is_flat: grid.shape.grid[1..] == [1, 1],
            warp_width: warp_width(grid.shape.block),
            is_cooperative: grid.is_cooperative,
        }
    }

    /// It stands for any launch: as many warps as the original's registers allow, in a large grid.
    pub fn foreseen(registers: u32, is_flat: bool) -> Self {
        let per_part = REGISTERS_PER_PART / (32 * u64::from(registers.max(1).next_multiple_of(8)));
        Self {
            registers,
            resident_blocks: Some((4 * per_part).min(MAX_WARPS) as u32),
            warps_per_block: 1,
            is_sampled: true,
            is_flat,
            warp_width: None,
            is_cooperative: false,
        }
    }

    pub fn with_warp_width(self, width: u32) -> Self {
        Self { warp_width: Some(width), ..self }
    }

    /// A twin also keeps the original's occupancy if that leaves room for its probes. Uncapped, it
    /// might take one register too many for code that hardly ever runs.
    fn limit(self, keeps_occupancy: bool) -> u32 {
        let Self { registers: own, warps_per_block: warps, .. } = self;
        let roomy = affordable(warps).min((own + MAX_GROWTH).next_multiple_of(8).max(64));
        match self.resident_blocks.map(|blocks| affordable(warps * u64::from(blocks))) {
            Some(tight) if keeps_occupancy => tight,
            Some(tight) if own + SCRATCH <= tight => tight.min(roomy),
            _ => roomy,
        }
    }
}

impl Variant {
    pub fn new(footing: Footing, blueprint: &Blueprint, footprints: bool) -> Self {
        let own = footing.registers;
        let sampled = footing.is_sampled && !blueprint.steals_work;
        // In a sampled launch most blocks run unprobed, and should run as they usually do.
        let keeps_occupancy = sampled || footing.is_cooperative || blueprint.code.may_poll;
        let limit = if blueprint.trades_registers { own } else { footing.limit(keeps_occupancy) };
        let spare = limit.saturating_sub(own + SCRATCH) as usize / 2;
        let unoptimised = blueprint.optimisation_level == Some(0);
        Self {
            register_limit: limit.max(own),
            options: Options {
                sampled,
                flat_grid: footing.is_flat,
                warp_width: footing.warp_width,
                register_counters: spare.min(Options::default().register_counters),
                footprints: footprints && !unoptimised,
                unoptimised,
                avoids_calls: false,
            },
        }
    }

    /// Whether a twin of this variant gives the right counts where that one is wanted. It may be slower.
    pub fn serves(self, wanted: Self) -> bool {
        let (own, other) = (self.options, wanted.options);
        self.register_limit <= wanted.register_limit
            && (own.sampled || !other.sampled)
            && (other.flat_grid || !own.flat_grid)
            && own.warp_width.is_none_or(|width| other.warp_width == Some(width))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_resident_warps_leave_each_thread_fewer_registers() {
        assert_eq!([1, 8, 9, 32, 64].map(affordable), [255, 255, 168, 64, 32]);
    }

    #[test]
    fn a_foreseen_launch_leaves_the_original_all_its_registers_and_no_more_than_it_takes_anyway() {
        let limit = |own| affordable(Footing::foreseen(own, true).resident_blocks.unwrap().into());
        assert_eq!([10, 32, 33, 64, 90, 130, 255].map(limit), [32, 32, 40, 64, 96, 168, 255]);
    }

    #[test]
    fn a_twin_gives_up_occupancy_only_if_its_probes_would_not_fit() {
        let limit = |own| Footing::foreseen(own, true).limit(false);
        assert_eq!([10, 22, 23, 32].map(limit), [32, 32, 64, 64]);
    }

    #[test]
    fn a_twin_serves_a_launch_if_it_fits_and_can_choose_its_blocks() {
        let variant = |register_limit, sampled, flat_grid| Variant {
            register_limit,
            options: Options { sampled, flat_grid, ..Options::default() },
        };
        let wanted = [(64, false, false), (40, true, true), (40, true, false), (32, true, true)];
        let served = |own: Variant| wanted.map(|(a, b, c)| own.serves(variant(a, b, c)));
        assert_eq!(served(variant(40, true, false)), [true, true, true, false]);
        assert_eq!(served(variant(40, true, true)), [false, true, false, false]);
        assert_eq!(served(variant(32, false, false)), [true, false, false, false]);
        let mut for_full_warps = variant(32, true, false);
        for_full_warps.options.warp_width = Some(32);
        assert!(variant(32, true, false).serves(for_full_warps));
        assert_eq!(served(for_full_warps), [false; 4]);
    }
}
