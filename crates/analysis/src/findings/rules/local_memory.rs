//! Arrays and spilled registers that a thread keeps in local memory, which is as slow as global memory.

use crate::findings::Evidence;
use crate::findings::kernels::{self, Examined, Language, Problem, Worth};
use crate::findings::rule::{Answer, Rule};
use crate::findings::text::ratio;
use crate::limits::{Demand, Load};

const REQUESTS: [&str; 2] = ["local_load_requests", "local_store_requests"];
/// Each access has about this many instructions that work out its address.
const ADDRESS_INSTRUCTIONS: f64 = 1.0;
/// No more than this fits in a thread's registers.
const MAX_REGISTER_BYTES: u32 = 800;

pub struct LocalMemory;

impl Rule for LocalMemory {
    const KIND: &str = "local_memory";
    const TOPIC: &str = "local memory";
    const METRICS: &[&str] = &REQUESTS;

    fn check(evidence: &Evidence) -> Answer {
        kernels::check_each::<Self, _>(evidence, Worth::IfItGains, |examined| {
            array(examined, evidence.is_debug_build(examined.kernel)).or_else(|| spills(examined))
        })
    }
}

fn array(examined: &Examined, is_debug_build: bool) -> Option<Problem> {
    let (model, totals) = (examined.model, &examined.metrics.totals);
    let requests = Some(totals.sum(&REQUESTS)).filter(|&requests| requests > 0.0)?;
    let mut saved = Demand::of_local_arrays(totals, model.cached_local_share);
    saved[Load::Integer] = ADDRESS_INSTRUCTIONS * examined.total(REQUESTS[0]);
    saved[Load::Instructions] = requests + saved[Load::Integer];
    let is_large = examined.kernel.resources.is_some_and(|it| it.local_bytes > MAX_REGISTER_BYTES);
    let advice = match examined.language {
        _ if is_debug_build => {
            "`-G` turns optimisation off, so variables stay in memory. Build with `-lineinfo` in its place."
        }
        _ if is_large => {
            "This array is too large for a thread's registers. Work through it in small pieces, or share one copy \
             among a block's threads in shared memory."
        }
        Language::OpenAcc => {
            "A private array, or a variable whose address is taken, stays in memory. Build with `-O2` or more, use \
             scalars, or give the array's loops bounds that are constants."
        }
        Language::Numba => {
            "A `cuda.local.array` stays in registers only if every index is a constant. Use scalars, or loops of a constant length."
        }
        _ => {
            "An array stays in registers only if every index is known when compiling. Index it by the counter of an \
             unrolled loop, and let the other operand take the index that varies; or keep it in shared memory."
        }
    };
    let evidence = format!("{} accesses for each thread", ratio(requests, examined.kernel.warps));
    let title = if is_debug_build { "Unoptimised build" } else { "Local array" };
    let problem = Problem::new(title, evidence, advice, model.demand.less(&saved, 1.0));
    // An index that varies is mostly that of a load.
    Some(problem.at(examined.weighed(|tally| tally.sum(&REQUESTS) + tally.sum(&REQUESTS[..1]))))
}

fn spills(examined: &Examined) -> Option<Problem> {
    let (model, resources) = (examined.model, examined.kernel.resources?);
    let fix = match examined.language {
        Language::Triton => "Use smaller blocks, fewer stages, or a higher `num_warps`.",
        Language::OpenAcc => "Split the loop's body, or lower its `vector_length`.",
        Language::Numba => "Raise `max_registers`, or split the kernel.",
        _ => {
            "Relax `__launch_bounds__` or `-maxrregcount`, unroll less, or give each thread fewer results."
        }
    };
    let evidence =
        format!("{} bytes beyond its {} registers", resources.local_bytes, resources.registers);
    let advice =
        format!("Values that find no register go through memory; how often is a guess. {fix}");
    let problem = Problem::new("Spills", evidence, advice, model.demand.less(&model.spills, 1.0));
    Some(problem.at(examined.weighed(|tally| tally.sum(&["issued_instructions"]))))
}
