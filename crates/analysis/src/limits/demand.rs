//! What a kernel asks of each part of a GPU, over all its launches.

use std::ops::{Index, IndexMut};

use warplens_record::Resources;

use super::{Contention, Filling, Machine};
use crate::kernel::access::{Access, Operation, Space};
use crate::kernel::traffic::{PASS_BYTES, SECTOR_BYTES, SECTORS_PER_PASS};
use crate::kernel::{Metrics, Tally};

/// Data stays in the second-level cache if it fills no more than this share of it.
const CACHED_SHARE: f64 = 0.5;
/// The local arrays of a multiprocessor's threads stay in its cache up to about this size.
const LOCAL_CACHE_BYTES: f64 = 160.0 * 1024.0;
/// A texture unit filters four lanes in a cycle. Its misses are not measured, and are mostly few.
const PASSES_PER_TEXTURE_REQUEST: f64 = 8.0;
const SECTORS_PER_TEXTURE_REQUEST: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Load {
    MemoryBytes,
    /// Through the second-level cache.
    LoadedSectors,
    StoredSectors,
    /// The lines that those are in.
    Lookups,
    /// Through the first-level cache, and through shared memory. The two share their banks.
    CachePasses,
    SharedPasses,
    /// These are of warps.
    Instructions,
    MemoryInstructions,
    Integer,
    Fp16,
    Fp32,
    Fp64,
    Special,
    /// To and from double precision.
    Conversions,
    TensorCycles,
    /// The atomics that one unit has to do one after another.
    AtomicsInTurn,
    RoundTrips,
    Barriers,
    /// The lifetimes of a warp that follow one another, over the warps.
    WavesPerWarp,
    /// The busiest multiprocessor's work over the mean one's.
    Imbalance,
    Blocks,
    Launches,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Demand([f64; Load::Launches as usize + 1]);

impl Index<Load> for Demand {
    type Output = f64;

    fn index(&self, load: Load) -> &f64 {
        &self.0[load as usize]
    }
}

impl IndexMut<Load> for Demand {
    fn index_mut(&mut self, load: Load) -> &mut f64 {
        &mut self.0[load as usize]
    }
}

impl Demand {
    /// Without a part of it. No load falls below zero.
    pub fn less(mut self, part: &Self, share: f64) -> Self {
        self.0.iter_mut().zip(part.0).for_each(|(own, less)| *own = (*own - share * less).max(0.0));
        self
    }

    pub fn sum(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self::default(), |all, part| all.plus(&part))
    }

    pub fn plus(self, part: &Self) -> Self {
        self.less(part, -1.0)
    }

    /// With the change that turns `before` into `after`. Each load changes by the same factor.
    pub fn changed(mut self, before: &Self, after: &Self) -> Self {
        for ((own, before), after) in self.0.iter_mut().zip(before.0).zip(after.0) {
            *own = if before > 0.0 { *own * after / before } else { *own + after };
        }
        self
    }

    /// Of one line or of the whole kernel, less what [`Self::of_access`] gives.
    pub fn of_instructions(tally: &Tally, machine: &Machine) -> Self {
        let (mut demand, sum) = (Self::default(), |metric: &str| tally.sum(&[metric]));
        let issued = tally.get("issued_instructions").or(tally.get("warp_instructions"));
        demand[Load::Instructions] = issued.unwrap_or(0) as f64;
        demand[Load::MemoryInstructions] = sum("memory_instructions");
        demand[Load::Integer] = sum("integer_instructions");
        demand[Load::Fp16] = sum("fp16_instructions");
        demand[Load::Fp32] = sum("fp32_instructions");
        demand[Load::Fp64] = sum("fp64_instructions");
        demand[Load::Conversions] = sum("widening_conversions") + sum("narrowing_conversions");
        demand[Load::Special] = (sum("special_instructions") - demand[Load::Conversions]).max(0.0);
        let tensor = |bits| sum(&format!("tensor{bits}_operations")) / machine.tensor_rate(bits);
        demand[Load::TensorCycles] = [8, 16, 32, 64].map(tensor).iter().sum();
        demand[Load::RoundTrips] = sum("global_load_round_trips");
        demand[Load::Barriers] = sum("barriers");

        let bulk_bytes = sum("bulk_load_bytes") + sum("bulk_store_bytes");
        let textures = sum("texture_requests");
        demand[Load::SharedPasses] =
            sum("shuffles") + (sum("shared_matrix_bytes") + bulk_bytes) / PASS_BYTES;
        demand[Load::CachePasses] =
            sum("global_matrix_bytes") / PASS_BYTES + textures * PASSES_PER_TEXTURE_REQUEST;
        demand[Load::LoadedSectors] = (sum("global_matrix_bytes") + sum("bulk_load_bytes"))
            / SECTOR_BYTES
            + textures * SECTORS_PER_TEXTURE_REQUEST;
        demand[Load::StoredSectors] = sum("bulk_store_bytes") / SECTOR_BYTES;
        demand.in_whole_lines()
    }

    fn in_whole_lines(mut self) -> Self {
        self[Load::Lookups] =
            (self[Load::LoadedSectors] + self[Load::StoredSectors]) / SECTORS_PER_PASS;
        self
    }

    /// `cached_share` is how much of the local memory in use stays in the first-level cache.
    fn of_local(requests: [f64; 2], bytes: [f64; 2], cached_share: f64) -> Self {
        let mut demand = Self::default();
        demand[Load::CachePasses] = (0..2).map(|it| requests[it].max(bytes[it] / PASS_BYTES)).sum();
        demand[Load::MemoryInstructions] = requests[0] + requests[1];
        demand[Load::LoadedSectors] = bytes[0] / SECTOR_BYTES * (1.0 - cached_share);
        demand[Load::StoredSectors] = bytes[1] / SECTOR_BYTES;
        demand.in_whole_lines()
    }

    pub fn of_local_arrays(tally: &Tally, cached_share: f64) -> Self {
        let both =
            |unit: &str| ["load", "store"].map(|it| tally.sum(&[&format!("local_{it}_{unit}")]));
        Self::of_local(both("requests"), both("bytes"), cached_share)
    }

    /// A kernel with local memory, but no local access in its PTX, has spilled registers there. Each
    /// instruction is taken to load or store up to `operands` values, if they are among the spilled.
    pub fn of_spills(
        totals: &Tally,
        resources: Resources,
        warps: f64,
        cached_share: f64,
        operands: f64,
    ) -> Self {
        let has_none = |metric| totals.get(metric).is_some() && totals.sites(metric).is_empty();
        if !(has_none("local_load_requests") && has_none("local_store_requests")) {
            return Self::default();
        }
        let words = f64::from(resources.local_bytes / 4);
        let spilled_share = words / (words + f64::from(resources.registers)).max(1.0);
        let used = totals.sum(&["issued_instructions"]) * spilled_share * operands;
        let requests = [used.max(2.0 * words * warps) / 2.0; 2];
        let mut demand = Self::of_local(requests, requests.map(|it| it * PASS_BYTES), cached_share);
        demand[Load::Instructions] = 2.0 * requests[0];
        demand
    }

    pub fn of_access(access: &Access) -> Self {
        let (mut demand, traffic) = (Self::default(), access.traffic);
        if access.space == Space::Shared {
            demand[Load::SharedPasses] = access.actual;
            return demand;
        }
        demand[Load::MemoryBytes] = traffic.memory_bytes;
        demand[Load::CachePasses] = access.passes();
        if access.operation == Operation::Load {
            demand[Load::LoadedSectors] = traffic.first_touches;
            demand[Load::Lookups] = traffic.lines * traffic.first_touches / access.actual.max(1.0);
        } else {
            (demand[Load::StoredSectors], demand[Load::Lookups]) = (access.actual, traffic.lines);
        }
        if access.operation == Operation::Atomic {
            demand[Load::MemoryBytes] *= 2.0;
        }
        demand
    }

    /// Without times, every launch is taken to be large enough to fill the GPU.
    pub fn set_fillings(&mut self, fillings: &[Filling], machine: &Machine, is_timed: bool) {
        let whole = |count: f64| if is_timed { count.ceil() } else { count };
        let sum = |each: &dyn Fn(&Filling) -> f64| {
            fillings.iter().map(|it| it.launches as f64 * each(it)).sum::<f64>()
        };
        let warps = fillings.iter().map(Filling::warps).sum::<f64>().max(1.0);
        let busiest =
            |it: &Filling| whole(it.blocks() / machine.multiprocessors) * it.warps_per_block();
        self[Load::WavesPerWarp] = sum(&|it| whole(it.waves(machine))) / warps;
        self[Load::Imbalance] = (sum(&busiest) * machine.multiprocessors / warps).max(1.0);
        self[Load::Blocks] = sum(&Filling::blocks);
        self[Load::Launches] = if is_timed { sum(&|_| 1.0) } else { 0.0 };
    }

    pub fn of_kernel(
        metrics: &Metrics,
        machine: &Machine,
        launches: f64,
        cached_share: f64,
    ) -> Self {
        let totals = &metrics.totals;
        let mut demand = Self::of_instructions(totals, machine);
        // Nothing shows whether these bytes come again. In a matrix product they do.
        if demand[Load::TensorCycles] == 0.0 {
            let unfollowed =
                totals.sum(&["bulk_load_bytes", "bulk_store_bytes", "global_matrix_bytes"]);
            demand[Load::MemoryBytes] = unfollowed;
        }
        // What a small launch stores is still in the cache when the next one comes.
        let bytes =
            |it: &Access| if it.space == Space::Global { it.traffic.memory_bytes } else { 0.0 };
        let room = CACHED_SHARE * f64::from(machine.limits.l2_bytes) * launches;
        if machine.is_real && metrics.accesses.iter().map(bytes).sum::<f64>() <= room {
            let stores = metrics.accesses.iter().filter(|it| it.operation != Operation::Load);
            demand[Load::MemoryBytes] -= stores.map(bytes).sum::<f64>();
        }
        let mut local = Self::of_local_arrays(totals, cached_share);
        // They are among the instructions already.
        local[Load::MemoryInstructions] = 0.0;
        let atomics = Contention::all(metrics, launches).map(|it| it.demand());
        let parts = metrics.accesses.iter().map(Self::of_access).chain(atomics);
        Self::sum(parts.chain([local, demand]))
    }
}

/// How much of the resident threads' local memory fits in a multiprocessor's cache.
pub fn cached_local_share(
    filling: &Filling,
    machine: &Machine,
    resources: Option<Resources>,
) -> f64 {
    let blocks = filling.resident(machine).min((filling.blocks() / machine.multiprocessors).ceil());
    let bytes = f64::from(resources.map_or(0, |it| it.local_bytes))
        * blocks
        * filling.warps_per_block()
        * 32.0;
    (LOCAL_CACHE_BYTES / bytes).min(1.0)
}
