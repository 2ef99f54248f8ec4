//! Data that a kernel loads many times over, from global or from shared memory, and could keep nearer.

use itertools::Itertools;

use crate::findings::Evidence;
use crate::findings::kernels::savings::Order;
use crate::findings::kernels::{self, Examined, Language, Problem, Worth};
use crate::findings::rule::{Answer, Rule};
use crate::kernel::access::{Access, Operation, Space};
use crate::kernel::traffic::{PASS_BYTES, SECTOR_BYTES, SECTORS_PER_PASS};
use crate::limits::{Demand, Load};

const MIN_LOADS_PER_VALUE: f64 = 8.0;
/// A block that loads less than this only loads a few constants, such as those of `sin`.
const MIN_BLOCK_BYTES: f64 = 1024.0;
/// A kernel that stores to shared memory for this share of its global loads has tiles already.
const MIN_STAGED_SHARE: f64 = 0.25;
/// Shared loads without their conflicts must take this many times as long as all instructions.
const MIN_SHARED_LEAD: f64 = 1.2;
/// The share of the loads that is left with a tile in shared memory and several results in each thread,
/// and the share of the sectors that blocks then fetch.
const TILED_SHARE: f64 = 1.0 / 6.0;
const FETCHED_SHARE: f64 = 0.3;
/// The share of the shared loads that is left when each thread takes on more results.
const BLOCKED_SHARE: f64 = 0.4;
/// Each load has about this many instructions that work out its address.
const ADDRESS_INSTRUCTIONS: f64 = 1.0;
/// A gather from a table also loads values often. But its lanes are scattered, and no block comes back.
const GATHER: [f64; 2] = [2.0, 0.5];

pub struct MissedReuse;

impl Rule for MissedReuse {
    const KIND: &str = "missed_reuse";
    const TOPIC: &str = "repeated loads";
    const METRICS: &[&str] =
        &["global_load_round_trips", "shared_load_wavefronts", "issued_instructions"];

    fn check(evidence: &Evidence) -> Answer {
        kernels::check_each::<Self, _>(evidence, Worth::IfItGains, |examined| {
            let problems = global(examined).into_iter().chain(shared(examined));
            problems.map(|problem| Problem { order: Order::Last, ..problem })
        })
    }
}

fn loaded_bytes(access: &Access) -> f64 {
    access.least_passes() * PASS_BYTES
}

fn loads<'a>(examined: &Examined<'a>, space: Space) -> impl Iterator<Item = &'a Access> {
    examined
        .metrics
        .accesses
        .iter()
        .filter(move |it| it.space == space && it.operation == Operation::Load)
}

fn global(examined: &Examined) -> Option<Problem> {
    if examined.total("shared_store_requests")
        >= MIN_STAGED_SHARE * examined.total("global_load_requests")
    {
        return None;
    }
    let is_gather = |it: &Access| {
        it.actual >= GATHER[0] * it.ideal && it.traffic.first_touches >= GATHER[1] * it.actual
    };
    let is_repeated = |it: &&Access| {
        it.has_footprint
            && !is_gather(it)
            && loaded_bytes(it) >= MIN_LOADS_PER_VALUE * it.traffic.footprint_bytes
    };
    // Of several loads of one array, the first has the whole footprint. So lines are judged whole.
    let by_line = loads(examined, Space::Global).into_group_map_by(|it| &it.location);
    let times = |all: &[&Access]| {
        let [loaded, distinct] = [loaded_bytes, |it: &Access| it.traffic.footprint_bytes]
            .map(|each| all.iter().map(|it| each(it)).sum::<f64>());
        loaded / distinct.max(1.0)
    };
    let is_large = |all: &[&Access]| {
        let sectors: f64 = all.iter().map(|it| it.traffic.first_touches).sum();
        sectors * SECTOR_BYTES >= MIN_BLOCK_BYTES * examined.model.demand[Load::Blocks]
    };
    let lines =
        by_line.into_values().filter(|all| times(all) >= MIN_LOADS_PER_VALUE && is_large(all));
    let repeated = lines.flatten().filter(is_repeated).collect_vec();
    let sum = |each: fn(&Access) -> f64| repeated.iter().map(|it| each(it)).sum::<f64>();
    let requests = Some(sum(|it| it.requests)).filter(|&requests| requests > 0.0)?;
    let times = times(&repeated).min(times(&loads(examined, Space::Global).collect_vec()) * 4.0);
    let saved_share = 1.0 - (2.0 / times).clamp(TILED_SHARE, 1.0);

    let mut saved = Demand::default();
    saved[Load::CachePasses] = sum(Access::passes);
    saved[Load::MemoryInstructions] = requests;
    saved[Load::LoadedSectors] = (1.0 - FETCHED_SHARE)
        * sum(|it| it.traffic.first_touches - it.traffic.footprint_bytes / SECTOR_BYTES).max(0.0);
    saved[Load::Lookups] = saved[Load::LoadedSectors] / SECTORS_PER_PASS;
    saved[Load::RoundTrips] =
        examined.model.demand[Load::RoundTrips] * requests / examined.total("global_load_requests");
    saved[Load::Integer] = ADDRESS_INSTRUCTIONS * requests;
    saved[Load::Instructions] = requests + saved[Load::Integer];
    let advice = match examined.language {
        Language::OpenAcc => {
            "Work in tiles, with `tile(…)` on the nest and `cache` for the arrays, or call a library such as cuBLAS."
        }
        Language::Triton => {
            "Load two-dimensional blocks, larger ones if they are already, and multiply them with `tl.dot`."
        }
        Language::Numba => {
            "Have each block load a tile once into a `cuda.shared.array`, and each thread compute several results from it."
        }
        _ => {
            "Have each block load a tile once into shared memory, and work from there. Then let each thread compute \
             several results, so that a loaded value is used from a register. For a matrix product, cuBLAS does both."
        }
    };
    let evidence = format!("{times:.0} loads of each value");
    let problem = Problem::new(
        "Repeated loads",
        evidence,
        advice,
        examined.model.demand.less(&saved, saved_share),
    );
    Some(problem.at(repeated.iter().map(|it| (&it.location, it.requests))))
}

fn shared(examined: &Examined) -> Option<Problem> {
    let (loaded, stored) = (
        examined.total("shared_load_wavefronts_ideal"),
        examined.total("shared_store_wavefronts_ideal"),
    );
    let arithmetic = examined.metrics.totals.sum(&[
        "fp16_instructions",
        "fp32_instructions",
        "fp64_instructions",
    ]);
    let is_own = matches!(examined.language, Language::Cuda | Language::Numba);
    // Without arithmetic on them, the loads are a search or a sort, which registers cannot hold.
    if !is_own
        || stored == 0.0
        || loaded < MIN_LOADS_PER_VALUE / 2.0 * stored
        || arithmetic < loaded / 4.0
    {
        return None;
    }
    let model = examined.model;
    if (loaded + stored) / model.machine.multiprocessors
        < MIN_SHARED_LEAD * model.cycles(&model.demand).arithmetic()
    {
        return None;
    }
    let mut saved = Demand::default();
    saved[Load::SharedPasses] = examined.total("shared_load_wavefronts");
    saved[Load::Instructions] = examined.total("shared_load_requests");
    saved[Load::MemoryInstructions] = saved[Load::Instructions];
    let advice = "Shared memory delivers values more slowly than they can be multiplied. Let each thread compute more \
        results, such as a column of 8 and then a square of 8×8, and keep their operands and sums in registers. Load those in vectors such as `float4`.";
    let evidence = format!(
        "{:.1} arithmetic instructions for each wavefront",
        arithmetic / saved[Load::SharedPasses]
    );
    let problem = Problem::new(
        "Repeated shared loads",
        evidence,
        advice,
        examined.model.demand.less(&saved, 1.0 - BLOCKED_SHARE),
    );
    Some(problem.at(loads(examined, Space::Shared).map(|it| (&it.location, it.actual))))
}
