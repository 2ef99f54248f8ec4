//! Input that is not ready when the GPU is.

use warplens_record::StackFrame;

use crate::findings::cause::{self, Cause};
use crate::findings::dialect::Dialect;
use crate::findings::rule::{Answer, Rule};
use crate::findings::text::percent;
use crate::findings::{Evidence, Finding};
use crate::graph::{Graph, HostGap};
use crate::origins::{HostLine, Pursuit, host};
use crate::steps::Phase;
use crate::trace::Trace;

/// The fix is priced with this many workers, or with twice as many as there are.
const WORKERS: f64 = 8.0;
const MIN_GAPS: usize = 3;
/// Taking a batch from a worker takes some time, however many there are.
const MIN_SHARE_WITH_WORKERS: f64 = 0.3;

pub struct SlowInput;

impl Rule for SlowInput {
    const KIND: &str = "slow_input";
    const TOPIC: &str = "input";
    const METRICS: &[&str] = &[];

    fn check(evidence: &Evidence) -> Answer {
        cause::check_each(evidence, Trace::is_python, |graph| find(evidence, graph))
    }
}

fn find(evidence: &Evidence, graph: &Graph) -> Option<Finding> {
    let (trace, has_steps) = (graph.trace, graph.trace.steps.exist());
    let is_judged = |phase: Phase| phase.is_past_warm_up() && !(has_steps && phase == Phase::Rest);
    let gaps: Vec<_> =
        graph.gaps.iter().filter(|it| is_judged(it.phase) && graph.is_for_input(it)).collect();
    let own_ns = |gap: &HostGap| {
        graph.node(gap.node).duration_ns as f64 * gap.share * graph.scale(gap.phase)
    };
    let input_ns: f64 = gaps.iter().map(|gap| own_ns(gap)).sum();
    let share_of = |is_it: &dyn Fn(&HostGap) -> bool| {
        gaps.iter().filter(|gap| is_it(gap)).map(|gap| own_ns(gap)).sum::<f64>() / input_ns
    };
    let whole_ns = match has_steps {
        true => graph.baseline.of(Phase::Steady) + graph.baseline.of(Phase::Outlier),
        false => graph.active_ns,
    };
    let has_workers = share_of(&|gap| waits_for_workers(trace, gap)) > 0.5;
    if gaps.len() < MIN_GAPS || has_workers && input_ns < MIN_SHARE_WITH_WORKERS * whole_ns {
        return None;
    }

    // The workers run beside the rest of the step, so only what they need beyond that stays.
    let supply_ns = if has_workers { whole_ns / 2.0 } else { input_ns / WORKERS };
    let kept = ((supply_ns - (whole_ns - input_ns)) / input_ns).clamp(0.0, 1.0);
    let mut cause = Cause::default();
    for gap in &gaps {
        cause.change.scale(gap.node, 1.0 - gap.share * (1.0 - kept));
        cause.add(graph, gap.phase, gap.stack, own_ns(gap) as u64);
    }
    let fix = match Dialect::of(graph) {
        _ if has_workers => {
            "The loader's workers cannot keep up. Double `num_workers` if there are cores for it, or make \
             each item cheaper: decode the data once beforehand, or transform it on the GPU."
        }
        _ if share_of(&|gap| gap.pursuit == Some(Pursuit::Input)) > 0.5 => {
            "The training thread prepares each batch while the GPU waits. Give the `DataLoader` \
             `num_workers=8`, so that other processes do it meanwhile."
        }
        Dialect::PyTorch => {
            "Each batch is prepared while the GPU waits. Move this into a `Dataset`, under a `DataLoader` \
             with `num_workers=8`; or keep the data on the GPU."
        }
        _ => {
            "Each batch is prepared while the GPU waits. Have 8 other processes or threads prepare the next \
              ones meanwhile, or keep the data on the GPU."
        }
    };
    let of_what = if has_steps { "a step" } else { "the time" };
    let text = [
        "Slow input".into(),
        format!("it takes {} of {of_what}", percent(input_ns as u64, whole_ns as u64)),
    ];
    let mut finding = cause.finding::<SlowInput>(evidence, graph, text, fix)?;
    if let Some(at) =
        busiest_line(evidence, graph, &gaps, has_workers).and_then(|line| line.location)
    {
        finding.other_locations.splice(..0, finding.location.replace(at.clone()));
        finding.other_locations.retain(|other| *other != at);
    }
    Some(finding)
}

fn waits_for_workers(trace: &Trace, gap: &HostGap) -> bool {
    let mut frames = gap.stack.into_iter().flat_map(|stack| trace.stacks.frames(stack));
    frames.any(|frame| {
        matches!(*frame, StackFrame::Source { function: Some(it), .. } if trace.names.text(it).contains("MultiProcessingDataLoaderIter") || trace.names.text(it).ends_with("_get_data"))
    })
}

/// Where the workers, or else the waiting thread, spent most of the gaps.
fn busiest_line(
    evidence: &Evidence,
    graph: &Graph,
    gaps: &[&HostGap],
    of_workers: bool,
) -> Option<HostLine> {
    let samples = gaps.iter().flat_map(|gap| host::during(graph.trace, graph.node(gap.node).time));
    let lines = host::by_line(graph.trace, evidence.sources, samples);
    lines.into_iter().find(|line| line.is_worker == of_workers && line.is_python)
}
