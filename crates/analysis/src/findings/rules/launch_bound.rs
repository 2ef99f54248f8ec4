//! Kernels so short that the GPU finishes each before the host has launched the next.

use crate::findings::rule::{Answer, Rule};
use crate::findings::timeline::{self, Timeline, kernel_subject, total};
use crate::findings::{Evidence, Finding};
use crate::motion::Sources;

const MIN_LAUNCHES: usize = 500;
/// The least idle share of the time from the GPU's first work to its last, long pauses aside.
const MIN_IDLE_SHARE: f64 = 0.3;

const ADVICE: &str = "The host cannot launch as fast as the GPU finishes. Give each launch more \
    work, fuse kernels, or replay them as a CUDA graph, and do not synchronise after each.";
const PYTORCH_ADVICE: &str = "Python cannot launch as fast as the GPU finishes. Use a larger batch, \
    `torch.compile(mode=\"reduce-overhead\")` or `torch.cuda.graph`, and call `.item()` outside the loop.";
const PYTHON_ADVICE: &str = "Python cannot launch as fast as the GPU finishes. Work on larger arrays, or \
    fuse the steps with `jax.jit`, `cupy.fuse` or one kernel, and do not read a result after each.";

pub struct LaunchBound;

impl Rule for LaunchBound {
    const KIND: &str = "launch_bound";
    const TOPIC: &str = "launch overhead";
    const METRICS: &[&str] = &[];

    fn check(evidence: &Evidence) -> Answer {
        timeline::check_each(evidence, timeline::why_gaps_are_unknown(evidence), |it| {
            find(it, evidence.sources)
        })
    }
}

/// The same launches starve all of a process's GPUs, so the worst one stands for the others.
fn find(timelines: &[Timeline], sources: &Sources) -> Option<Finding> {
    timelines.iter().filter_map(|it| on_gpu(it, sources)).max_by_key(|finding| finding.saving_ns)
}

fn on_gpu(timeline: &Timeline, sources: &Sources) -> Option<Finding> {
    let (trace, brief) = (timeline.trace, &timeline.brief);
    let by_kernel = brief.launches(trace);
    let launches: usize = by_kernel.iter().map(|(count, _)| count).sum();
    let (idle_ns, whole_ns) = (brief.awaited_ns, total([brief.idle_ns, timeline.busy_ns]));
    if launches < MIN_LAUNCHES || (idle_ns as f64) < MIN_IDLE_SHARE * whole_ns as f64 {
        return None;
    }
    let (_, most_frequent) =
        by_kernel.iter().max_by_key(|(count, launch)| (count, launch.call()))?;
    let mean_us = |total_ns| total_ns as f64 / launches as f64 / 1e3;
    let subject = kernel_subject(trace.kernel_name(most_frequent));
    let evidence = format!(
        "{launches} launches of {:.1} µs, {:.1} µs apart",
        mean_us(brief.duration_ns),
        mean_us(idle_ns)
    );
    let origin = sources.origin(trace, trace.launch_stack(most_frequent));
    let advice = match origin.is_python {
        true if trace.uses_pytorch() => PYTORCH_ADVICE,
        true => PYTHON_ADVICE,
        false => ADVICE,
    };
    Some(Finding {
        location: origin.location.clone(),
        saving_ns: Some(idle_ns),
        estimated: !trace.untimed.is_empty(),
        ..Finding::new::<LaunchBound>(trace.number, subject, "Launch-bound", evidence, advice)
    })
}
