//! Atomics that queue for the same addresses.

use crate::findings::Evidence;
use crate::findings::kernels::{self, Examined, Language, Problem, Worth};
use crate::findings::rule::{Answer, Rule};
use crate::findings::text::ratio;
use crate::kernel::access::Space;
use crate::limits::{Contention, Demand, Load};

/// Atomics on no more sectors than this are a sum, and not a histogram.
const MAX_SUM_TARGETS: f64 = 2.5;

pub struct ContendedAtomic;

impl Rule for ContendedAtomic {
    const KIND: &str = "contended_atomic";
    const TOPIC: &str = "atomics";
    const METRICS: &[&str] = &["global_atomic_collisions", "shared_atomic_collisions"];

    fn check(evidence: &Evidence) -> Answer {
        kernels::check_each::<Self, _>(evidence, Worth::IfItGains, |examined| {
            [Space::Global, Space::Shared].map(|space| find(examined, space)).into_iter().flatten()
        })
    }
}

fn find(examined: &Examined, space: Space) -> Option<Problem> {
    let model = examined.model;
    let all = Contention::all(examined.metrics, model.launches);
    let contended: Vec<_> =
        all.filter(|it| it.space == space && it.is_contended(model.demand[Load::Blocks])).collect();
    let weight = |it: &Contention| model.cycles(&it.demand()).sum();
    let worst = contended.iter().max_by(|a, b| weight(a).total_cmp(&weight(b)))?;
    let saved =
        |it: &Contention| it.demand().less(&it.combined(model.demand[Load::Blocks]).demand(), 1.0);
    let fixed = model.demand.less(&Demand::sum(contended.iter().map(saved)), 1.0);

    let (each, is_sum) =
        ((worst.operations / model.launches).round(), worst.targets <= MAX_SUM_TARGETS);
    let evidence = match space {
        Space::Global if worst.turns < 2.0 || is_sum => {
            format!("{each} a launch go to {} bytes", 32.0 * worst.targets.round())
        }
        _ => format!("{} lanes for each address", ratio(worst.turns, 1.0)),
    };
    let fix = match (examined.language, space) {
        (Language::OpenAcc, _) => {
            "Use a `reduction` clause in place of `atomic`, or give each gang its own copy with `private`."
        }
        (Language::Triton, _) => {
            "Reduce within the program first, with `tl.sum` or `tl.histogram`, and make one `tl.atomic_add` of that."
        }
        (Language::Numba, _) => {
            "Add up in a `cuda.shared.array` first, and let one thread of each block call `cuda.atomic.add`."
        }
        (_, Space::Shared) => {
            "Add up within the warp first, with `__shfl_down_sync`, or give each warp its own copy of the bins."
        }
        _ if is_sum => {
            "Add up within each warp, with `__shfl_down_sync`, and then within the block, or use `cub::BlockReduce`. \
             Let one thread of each block do the atomic."
        }
        _ => {
            "Add up in the warp, or in a copy of the bins in shared memory, and give the global ones each block's totals."
        }
    };
    let advice = format!("Atomics on one address go one at a time. {fix}");
    let stem = if space == Space::Global { "global" } else { "shared" };
    let changes_results = examined.total(&format!("{stem}_atomic_float_operations")) > 0.0;
    let problem =
        Problem { changes_results, ..Problem::new("Contended atomic", evidence, advice, fixed) };
    Some(problem.at(contended.iter().map(|it| (it.location, weight(it)))))
}
