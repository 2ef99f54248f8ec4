//! Kernels with too few resident warps to hide how long each one waits.

use warplens_record::Resources;

use crate::findings::Evidence;
use crate::findings::kernels::{self, Examined, Language, Problem, Worth};
use crate::findings::rule::{Answer, Rule};
use crate::kernel::Tally;
use crate::limits::{Demand, Limiter, Load};

const MAX_OCCUPANCY: f64 = 0.5;
/// A kernel with a unit this busy hides enough.
const MAX_BUSIEST_SHARE: f64 = 0.5;
/// How many times as many blocks fit, as a rule, once a kernel is made to do with less.
const REACHABLE_GROWTH: f64 = 2.0;
/// Small blocks are taken to grow to this many warps.
const USUAL_WARPS: f64 = 4.0;
const REACHABLE_GRID_GROWTH: f64 = 4.0;
/// A shorter kernel is mostly the cost of starting it.
const MIN_GRID_NS: f64 = 20_000.0;
/// A round trip to memory takes as long as this many instructions.
const TRIP_WEIGHT: f64 = 100.0;
const MIN_BLOCKS: f64 = 32.0;

pub struct LowOccupancy;

impl Rule for LowOccupancy {
    const KIND: &str = "low_occupancy";
    const TOPIC: &str = "occupancy";
    const METRICS: &[&str] =
        &["global_load_round_trips", "shared_load_requests", "issued_instructions"];

    fn check(evidence: &Evidence) -> Answer {
        kernels::check_each::<Self, _>(evidence, Worth::IfItGains, |examined| {
            let is_hidden = examined.model.busiest_share().is_some_and(|it| it > MAX_BUSIEST_SHARE);
            let problem =
                by_resources(examined).or_else(|| by_grid(examined)).filter(|_| !is_hidden)?;
            let waits = |it: &Tally| {
                TRIP_WEIGHT * it.sum(&["global_load_round_trips"])
                    + it.sum(&["issued_instructions"])
            };
            Some(problem.at(examined.weighed(waits)))
        })
    }
}

fn problem(occupancy: f64, cause: &str, fix: &str, fixed: Demand) -> Problem {
    let evidence = format!("{:.0}%, limited by {cause}", 100.0 * occupancy);
    let advice = format!("While a warp waits, its multiprocessor has too few others to run. {fix}");
    Problem::new("Low occupancy", evidence, advice, fixed)
}

/// Every block is resident at once, and they are few. A grid with far fewer is `small_grid`'s.
fn by_grid(examined: &Examined) -> Option<Problem> {
    let (model, machine, filling) =
        (examined.model, &examined.model.machine, examined.model.main_filling());
    let per_multiprocessor = (filling.blocks() / machine.multiprocessors).ceil();
    let occupancy = per_multiprocessor * filling.warps_per_block() / machine.warp_slots;
    let growth = (filling.resident(machine) / per_multiprocessor).min(REACHABLE_GRID_GROWTH);
    let is_long = model.time_ns? / model.launches >= MIN_GRID_NS;
    if !is_long
        || occupancy > MAX_OCCUPANCY
        || growth < 2.0
        || filling.blocks() < machine.multiprocessors / 2.0
    {
        return None;
    }
    let mut fixed = model.demand;
    fixed[Load::WavesPerWarp] /= growth;
    let fix = match examined.language {
        Language::OpenAcc => {
            "Make more gangs or longer vectors: join the nest with `collapse`, or raise `num_gangs`."
        }
        _ => "Launch more blocks, and give each thread less of the work.",
    };
    Some(problem(occupancy, &format!("a grid of {} blocks", filling.blocks()), fix, fixed))
}

fn by_resources(examined: &Examined) -> Option<Problem> {
    let (model, machine, filling) =
        (examined.model, &examined.model.machine, examined.model.main_filling());
    // The emulator allots no registers.
    let resources = Resources {
        registers: examined.kernel.registers.unwrap_or(0),
        ..examined.kernel.resources?
    };
    let (resident, warps) = (filling.resident(machine), filling.warps_per_block());
    let (occupancy, waves) = (resident * warps / machine.warp_slots, filling.waves(machine));
    // Without times the sizes are mostly small, and any real grid is taken to stand for a large one.
    let has_more_blocks =
        if model.time_ns.is_some() { waves > 1.0 } else { filling.blocks() >= MIN_BLOCKS };
    // Blocks of less than a warp are another rule's.
    if occupancy > MAX_OCCUPANCY || !has_more_blocks || filling.shape.threads_per_block() < 32 {
        return None;
    }
    let [(limiter, _), (_, next), ..] = filling.limiters(machine, resources);
    let shared_bytes =
        u64::from(resources.static_shared_bytes) + u64::from(filling.shape.dynamic_shared_bytes);
    let uses = [
        "shared_load_requests",
        "shared_store_requests",
        "shared_atomic_requests",
        "shared_matrix_bytes",
        "tensor_instructions",
    ];
    let is_unused =
        examined.metrics.totals.sum(&uses) == 0.0 && examined.metrics.uncounted.is_empty();
    let reachable = (next / resident).min(REACHABLE_GROWTH);
    let mut fixed = model.demand;
    let (growth, cause) = match limiter {
        Limiter::WarpSlots => return None,
        Limiter::Registers => (reachable, format!("{} registers a thread", resources.registers)),
        Limiter::SharedMemory => {
            let unused = if is_unused { "unused " } else { "" };
            let cause =
                format!("{} KiB of {unused}shared memory a block", shared_bytes.div_ceil(1024));
            (if is_unused { next / resident } else { reachable }, cause)
        }
        Limiter::BlockSlots => {
            fixed[Load::Blocks] *= (warps / USUAL_WARPS).min(1.0);
            (next / resident, format!("blocks of {} threads", filling.shape.threads_per_block()))
        }
    };
    fixed[Load::WavesPerWarp] *= match model.time_ns {
        Some(_) => (waves / growth).ceil() / waves.ceil(),
        None => 1.0 / growth,
    };
    let fix = match (limiter, examined.language) {
        (Limiter::BlockSlots, Language::OpenAcc) => {
            "Raise `vector_length` to 128, or add a `worker` loop."
        }
        (Limiter::BlockSlots, Language::Triton) => {
            "Raise `num_warps`, and the block sizes with it."
        }
        (Limiter::BlockSlots, _) => "Use blocks of 128 or 256 threads.",
        (_, Language::Triton) => "Use smaller block sizes, or a lower `num_stages`.",
        (Limiter::SharedMemory, _) if is_unused => {
            "The kernel never touches that memory: ask for none."
        }
        (Limiter::SharedMemory, _) => "Use smaller tiles, or more threads for each one.",
        (_, Language::OpenAcc) => {
            "Split the loop's body into several loops, so that each keeps fewer values."
        }
        (_, Language::Numba) => "Pass `max_registers` to `cuda.jit`, or split the kernel.",
        _ => {
            "Ask for more blocks with `__launch_bounds__(threads, blocks)`, use smaller blocks, or keep fewer values at once."
        }
    };
    Some(problem(occupancy, &cause, fix, fixed))
}
