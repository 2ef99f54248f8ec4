//! Warps that run long with few lanes, after one split or because their blocks are tiny.

use crate::findings::Evidence;
use crate::findings::kernels::{self, Examined, Language, Problem, Worth};
use crate::findings::rule::{Answer, Rule};
use crate::findings::text::ratio;
use crate::kernel::Tally;
use crate::limits::Load;

const MAX_ACTIVE_LANES: f64 = 20.0;
/// The warps of a kernel with fewer than this only do a little at its end.
const MIN_WARPS: f64 = 4.0;
/// A warp with fewer instructions than this only leaves early.
const MIN_INSTRUCTIONS: f64 = 100.0;
const USUAL_THREADS: f64 = 128.0;

pub struct IdleLanes;

impl Rule for IdleLanes {
    const KIND: &str = "idle_lanes";
    const TOPIC: &str = "idle lanes";
    const METRICS: &[&str] = &["divergent_branches", "thread_instructions", "issued_instructions"];

    fn check(evidence: &Evidence) -> Answer {
        kernels::check_each::<Self, _>(evidence, Worth::IfItGains, find)
    }
}

fn find(examined: &Examined) -> Option<Problem> {
    let (lanes, kernel) = (examined.active_lanes(), examined.kernel);
    let threads = kernel.threads / kernel.warps;
    let is_by_block = threads <= MAX_ACTIVE_LANES;
    let is_anothers = examined.is_left_serial() || examined.keeps_splitting() && !is_by_block;
    let is_long = examined.total("issued_instructions") >= MIN_INSTRUCTIONS * kernel.warps;
    if !(is_long || is_by_block)
        || lanes > MAX_ACTIVE_LANES
        || is_anothers
        || is_by_block && kernel.warps < MIN_WARPS * kernel.launches as f64
    {
        return None;
    }
    let idle_slots = |tally: &Tally| {
        32.0 * tally.sum(&["warp_instructions"]) - tally.sum(&["thread_instructions"])
    };
    let evidence = format!("{} of 32 lanes work", ratio(lanes, 1.0));
    if is_by_block {
        let mut fixed = examined.with_fuller_warps(1.0 - threads / 32.0);
        fixed[Load::Blocks] *= threads / USUAL_THREADS;
        fixed[Load::WavesPerWarp] *= (1.0
            / examined.model.main_filling().waves(&examined.model.machine))
        .clamp(threads / 32.0, 1.0);
        let advice = match examined.language {
            Language::OpenAcc => {
                "Give the loop `vector`, and a `vector_length` of 32 or a multiple."
            }
            _ => {
                "A block smaller than a warp leaves the other lanes empty. Use blocks of 128 or 256 threads."
            }
        };
        return Some(
            Problem::new("Tiny blocks", evidence, advice, fixed).at(examined.weighed(idle_slots)),
        );
    }
    let advice = match examined.language {
        Language::OpenAcc => {
            "Few lanes of each warp have work. Put `loop vector` on a longer loop, or join short ones with `collapse`."
        }
        _ => {
            "The warp splits here, and each side then runs long while the other lanes wait. Branch on the warp's \
             number and not the thread's, gather the items that take one side first, or share the long part among all lanes."
        }
    };
    let problem = Problem::new(
        "Idle lanes",
        evidence,
        advice,
        examined.with_fuller_warps(1.0 - lanes / 32.0),
    );
    // The branch that matters is the last one before the line that wastes most.
    let (worst, _) = examined.weighed(idle_slots).max_by(|a, b| a.1.total_cmp(&b.1))?;
    let splits = examined.weighed(|tally| tally.sum(&["divergent_branches"]));
    let branch =
        splits.filter(|&(line, splits)| line <= worst && splits >= kernel.warps / 64.0).last();
    Some(problem.at([(branch.map_or(worst, |it| it.0), 2.0), (worst, 1.0)]))
}
