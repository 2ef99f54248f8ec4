//! Warps whose lanes keep parting ways, so that many of them idle.

use crate::findings::Evidence;
use crate::findings::kernels::{self, Examined, Language, Problem, Worth};
use crate::findings::rule::{Answer, Rule};
use crate::findings::text::ratio;

const MIN_IDLE_SHARE: f64 = 0.2;

pub struct Divergence;

impl Rule for Divergence {
    const KIND: &str = "divergence";
    const TOPIC: &str = "divergence";
    const METRICS: &[&str] = &["divergent_branches", "thread_instructions"];

    fn check(evidence: &Evidence) -> Answer {
        kernels::check_each::<Self, _>(evidence, Worth::Always, find)
    }
}

fn find(examined: &Examined) -> Option<Problem> {
    let idle = examined.idle_share();
    if idle < MIN_IDLE_SHARE || !examined.keeps_splitting() || examined.is_left_serial() {
        return None;
    }
    let advice = match examined.language {
        Language::OpenAcc => {
            "A warp runs until its slowest lane is done. Give its lanes equal work: put `loop vector` on a loop with \
             enough even iterations, or join short loops with `collapse`."
        }
        _ => {
            "A warp runs until its slowest lane is done. Give its lanes equal work: sort or bin the items by cost, \
             or let a whole warp share each long item."
        }
    };
    let evidence = format!(
        "{:.0}% of lanes idle, {} splits per warp",
        idle * 100.0,
        ratio(examined.splits_per_warp(), 1.0)
    );
    let problem =
        Problem::new("Divergent branch", evidence, advice, examined.with_fuller_warps(idle));
    Some(problem.at(examined.weighed(|tally| tally.sum(&["divergent_branches"]))))
}
