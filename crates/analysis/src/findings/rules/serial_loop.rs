//! OpenACC loops that the compiler has left to one lane.

use crate::findings::Evidence;
use crate::findings::kernels::savings::Order;
use crate::findings::kernels::{self, Examined, Problem, Worth};
use crate::findings::rule::{Answer, Rule};
use crate::limits::Load;

pub struct SerialLoop;

impl Rule for SerialLoop {
    const KIND: &str = "serial_loop";
    const TOPIC: &str = "serial loops";
    const METRICS: &[&str] = &["branches", "thread_instructions"];

    fn check(evidence: &Evidence) -> Answer {
        kernels::check_each::<Self, _>(evidence, Worth::IfItGains, find)
    }
}

fn find(examined: &Examined) -> Option<Problem> {
    let (model, directive) = (examined.model, examined.kernel.directive.as_ref()?);
    examined.is_left_serial().then_some(())?;
    let (gangs, lane_share) = (model.main_filling().blocks(), examined.active_lanes() / 32.0);
    let mut fixed = examined.with_fuller_warps(1.0 - lane_share);
    fixed[Load::CachePasses] *= lane_share;
    fixed[Load::StoredSectors] *= lane_share.max(1.0 / 8.0);
    let sentinel = if directive.is_fortran() { "!$acc" } else { "#pragma acc" };
    let (evidence, advice) = if gangs > 1.0 {
        let advice = format!(
            "Only the outer loop is shared out. Put `{sentinel} loop vector` on the inner one, with its `reduction` if \
             it has one, or join the two with `collapse(2)`."
        );
        (format!("1 lane works in each of {gangs} gangs"), advice)
    } else {
        // Each of the loop's rounds can have a thread.
        let warps = (examined.total("branches") / model.warps / 32.0).max(1.0);
        fixed[Load::WavesPerWarp] /=
            warps.min(model.machine.multiprocessors * model.machine.warp_slots);
        fixed[Load::Imbalance] = (fixed[Load::Imbalance] / warps).max(1.0);
        let advice = format!(
            "The compiler could not prove the iterations independent. Say so with `{sentinel} parallel loop`, adding \
             `collapse(2)` for a nest, or `loop vector` on its inner loop, and a `reduction` for each sum or extreme."
        );
        ("1 lane of 1 gang does all the work".into(), advice)
    };
    let problem =
        Problem { order: Order::First, ..Problem::new("Serial loop", evidence, advice, fixed) };
    Some(problem.at([(&directive.location, 1.0)]))
}
