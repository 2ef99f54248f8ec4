//! Shared loads and stores whose lanes queue for the same bank.

use crate::findings::Evidence;
use crate::findings::kernels::access::Alike;
use crate::findings::kernels::{self, Examined, Language, Problem, Worth};
use crate::findings::rule::{Answer, Rule};
use crate::kernel::access::Space;
use crate::limits::{Demand, Load};

/// The least ratio of wavefronts to ideal ones: a two-way conflict in half of the requests.
const MIN_RATIO: f64 = 1.5;
/// Only accesses of 8 or 16 bytes need more wavefronts than this without a conflict.
const MAX_NARROW_WAVEFRONTS: f64 = 1.5;

pub struct BankConflict;

impl Rule for BankConflict {
    const KIND: &str = "bank_conflict";
    const TOPIC: &str = "bank conflicts";
    const METRICS: &[&str] = &["shared_load_wavefronts", "shared_load_wavefronts_ideal"];

    fn check(evidence: &Evidence) -> Answer {
        kernels::check_each::<Self, Vec<_>>(evidence, Worth::Always, |examined| {
            let found =
                Alike::find(examined, Space::Shared, |it| it.actual >= MIN_RATIO * it.ideal);
            found.iter().map(|alike| problem(examined, alike)).collect()
        })
    }
}

fn problem(examined: &Examined, alike: &Alike) -> Problem {
    let mut ideal = Demand::default();
    ideal[Load::SharedPasses] = alike.sum(|it| it.ideal);
    let is_wide = ideal[Load::SharedPasses] > MAX_NARROW_WAVEFRONTS * alike.sum(|it| it.requests);
    let advice = match examined.language {
        Language::Triton | Language::Generated => {
            "The compiler's own layout of shared memory has conflicts. Try other block sizes, or another `num_warps`."
        }
        Language::OpenAcc => {
            "Lanes hit different words of one bank. Pad the rows of the cached or gang-private array by one element."
        }
        Language::Numba => {
            "Lanes hit different words of one shared-memory bank. Pad each row by one element, as in \
             `cuda.shared.array((32, 33), …)`."
        }
        Language::Cuda if is_wide => {
            "Lanes hit different words of one shared-memory bank. Lay the tile out so that neighbouring lanes take \
             neighbouring vectors: store it transposed, filling it from `float4` loads; or swizzle the index, or pad each row \
             by one vector."
        }
        Language::Cuda => {
            "Lanes hit different words of one shared-memory bank. Make the stride between lanes odd: pad each row by \
             one element, as in tile[32][33], or swizzle the index."
        }
    };
    let title = match alike.operation() {
        "access" => "Bank conflicts".into(),
        operation => format!("Bank conflict on a {operation}"),
    };
    alike.problem(examined, title, "wavefronts", advice, ideal)
}
