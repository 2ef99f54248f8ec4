//! Global loads and stores whose lanes are scattered over many sectors.

use crate::findings::Evidence;
use crate::findings::kernels::access::Alike;
use crate::findings::kernels::{self, Examined, Language, Problem, Worth};
use crate::findings::rule::{Answer, Rule};
use crate::kernel::access::{Access, Operation, Space};
use crate::kernel::traffic::{SECTOR_BYTES, SECTORS_PER_PASS};
use crate::limits::{Demand, Load};

/// The least ratio of sectors to ideal ones. Two misaligned half-warps take 6 for 4 and pass; a
/// stride of two takes 8 for 4 and does not.
const MIN_RATIO: f64 = 1.75;
/// A thread uses the rest of its sectors later if fewer than this share of them is new to its block.
const MAX_NEW_SHARE: f64 = 0.6;
/// Lanes are whole rows apart if their sectors take this share of a pass each, as they are in one bank.
const MIN_PASSES_PER_SECTOR: f64 = 0.7;

pub struct Uncoalesced;

impl Rule for Uncoalesced {
    const KIND: &str = "uncoalesced";
    const TOPIC: &str = "coalescing";
    const METRICS: &[&str] = &["global_load_sectors", "global_load_sectors_ideal"];

    fn check(evidence: &Evidence) -> Answer {
        kernels::check_each::<Self, Vec<_>>(evidence, Worth::Always, |examined| {
            Alike::find(examined, Space::Global, is_bad)
                .iter()
                .map(|it| problem(examined, it))
                .collect()
        })
    }
}

/// Misalignment alone costs one sector per request, which doubles a small access.
fn is_bad(access: &Access) -> bool {
    access.actual >= MIN_RATIO * access.ideal && access.actual - access.ideal > access.requests
}

fn problem(examined: &Examined, alike: &Alike) -> Problem {
    let mut ideal = Demand::default();
    for operation in [Operation::Load, Operation::Store] {
        let sum = |each: fn(&Access) -> f64| {
            alike.sum(|it| if it.operation == operation { each(it) } else { 0.0 })
        };
        let sectors = sum(|it| it.ideal);
        ideal[Load::CachePasses] += sum(Access::least_passes);
        ideal[Load::Lookups] += sum(|it| {
            it.requests.max(it.ideal / SECTORS_PER_PASS) * it.traffic.first_touches / it.actual
        });
        ideal[Load::MemoryBytes] +=
            sum(|it| it.traffic.footprint_bytes).min(sectors * SECTOR_BYTES);
        match operation {
            Operation::Load => {
                ideal[Load::LoadedSectors] = sum(|it| it.traffic.first_touches).min(sectors)
            }
            _ => ideal[Load::StoredSectors] = sectors,
        }
    }
    let title = format!("Uncoalesced {}", alike.operation());
    alike.problem(examined, title, "sectors", advice(examined.language, alike), ideal)
}

fn advice(language: Language, alike: &Alike) -> &'static str {
    let sectors = alike.sum(|it| it.actual);
    let is_by_rows = alike.sum(|it| it.traffic.passes) >= MIN_PASSES_PER_SECTOR * sectors;
    let uses_the_rest = alike.sum(|it| it.traffic.first_touches) < MAX_NEW_SHARE * sectors;
    match language {
        Language::OpenAcc => {
            "Neighbouring lanes are far apart in memory. Make the loop over the contiguous index, the last in C and \
             the first in Fortran, the innermost, and give it `loop vector` or join the nest with `collapse`. Prefer \
             a structure of arrays."
        }
        Language::Triton => {
            "Make the last axis of each block of pointers the contiguous one, with a stride that is a `tl.constexpr` 1. \
             Or make the tensor contiguous first."
        }
        Language::Generated => {
            "The tensor is read or written across its rows. Give it the layout that this operation walks."
        }
        Language::Numba if is_by_rows || !uses_the_rest => {
            "Have neighbouring threads touch neighbouring elements: index the array's last axis with the first value \
             of `cuda.grid`, as in `a[y, x]`, and keep fields in arrays of their own."
        }
        Language::Numba => {
            "Each thread has its own run of elements. Keep each field or column in an array of its own."
        }
        Language::Cuda if is_by_rows => {
            "Neighbouring threads are a whole row apart. Let threadIdx.x pick the fastest-moving index, the column. \
             Where one array needs the other order, pass it through a tile in shared memory."
        }
        Language::Cuda if uses_the_rest => {
            "Each thread has its own run of neighbouring elements, and takes them one at a time. Use a structure of \
             arrays, or let neighbouring threads take neighbouring elements, or move the run in vectors such as `float4`."
        }
        Language::Cuda => {
            "Most of each sector goes unused. Pack the elements that are used next to each other, so that neighbouring \
             threads touch neighbouring addresses; for a gather, sort the indices."
        }
    }
}
