//! How long the atomics of one line queue for each other.

use super::{Demand, Load};
use crate::kernel::access::{Operation, Space};
use crate::kernel::traffic::{SECTOR_BYTES, SECTORS_PER_PASS};
use crate::kernel::{Metrics, Tally};
use crate::source::Location;

/// Global atomics on this many different lines of 128 bytes go side by side.
const UNITS: f64 = 128.0;
/// A shared atomic on a float is a loop around a comparison and a swap.
const PASSES_PER_FLOAT: f64 = 4.0;

#[derive(Clone, Copy)]
pub struct Contention<'a> {
    pub location: &'a Option<Location>,
    pub space: Space,
    pub operations: f64,
    /// What it would take if no lanes of a warp had the same address.
    pub passes: f64,
    /// The lanes that have one address, and so take turns.
    pub turns: f64,
    /// In global memory: the sectors that a launch's atomics go to.
    pub targets: f64,
}

impl<'a> Contention<'a> {
    pub fn all(metrics: &'a Metrics, launches: f64) -> impl Iterator<Item = Self> {
        metrics.lines.iter().flat_map(move |(location, tally)| {
            let global = Self::new(location, tally, Space::Global).map(|own| {
                let accesses = metrics.accesses.iter();
                let accesses = accesses
                    .filter(|it| it.operation == Operation::Atomic && it.location == *location);
                let bytes: f64 = accesses.map(|it| it.traffic.footprint_bytes).sum();
                Self { targets: own.targets.max(bytes / SECTOR_BYTES / launches), ..own }
            });
            global.into_iter().chain(Self::new(location, tally, Space::Shared))
        })
    }

    fn new(location: &'a Option<Location>, tally: &Tally, space: Space) -> Option<Self> {
        let stem = if space == Space::Global { "global" } else { "shared" };
        tally.get(&format!("{stem}_atomic_operations")).filter(|&count| count > 0)?;
        let [operations, requests, collisions, floats, sectors] =
            ["operations", "requests", "collisions", "float_operations", "sectors"]
                .map(|name| tally.sum(&[&format!("{stem}_atomic_{name}")]));
        let addresses = (operations - collisions).max(1.0);
        // The compiler adds up a warp's integers first, if they all go to one address.
        let turns =
            if floats == 0.0 && addresses <= requests { 1.0 } else { operations / addresses };
        let passes = match space {
            Space::Global => sectors,
            Space::Shared => {
                let wavefronts = tally.sum(&["shared_atomic_wavefronts"]).max(requests);
                wavefronts * (1.0 + floats / operations * (PASSES_PER_FLOAT - 1.0))
            }
        };
        Some(Self {
            location,
            space,
            operations,
            passes,
            turns,
            targets: (sectors / requests.max(1.0)).max(1.0),
        })
    }

    /// Whether its atomics wait for each other, and do not just keep all units busy.
    pub fn is_contended(&self, blocks: f64) -> bool {
        let repeats = self.passes >= 2.0 * blocks * self.targets;
        self.turns >= 2.0 || self.space == Space::Global && self.units() < UNITS && repeats
    }

    fn units(&self) -> f64 {
        (self.targets / SECTORS_PER_PASS).clamp(1.0, UNITS)
    }

    pub fn demand(&self) -> Demand {
        let (mut demand, passes) = (Demand::default(), self.passes * self.turns);
        match self.space {
            Space::Global => demand[Load::AtomicsInTurn] = passes / self.units(),
            Space::Shared => demand[Load::SharedPasses] = passes,
        }
        demand
    }

    /// Once each warp, and for global memory each block, adds up its own values first.
    pub fn combined(&self, blocks: f64) -> Self {
        let most = if self.space == Space::Global { blocks * self.targets } else { self.passes };
        Self { passes: self.passes.min(most), turns: 1.0, ..*self }
    }
}
