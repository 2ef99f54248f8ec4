//! Long pauses in a GPU's work, and what the host was doing in them.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use warplens_record::{CallClass, NameId};

use crate::annotations::Innermost;
use crate::findings::rule::{Answer, Rule};
use crate::findings::text::{percent, quoted};
use crate::findings::timeline::{self, Gap, Timeline, total};
use crate::findings::{Evidence, Finding, Subject};
use crate::motion::Sources;
use crate::origins::{HostLine, Pursuit, host};
use crate::store::Column;
use crate::trace::{Span, Spans, Trace, clipped};

const MIN_IDLE_NS: u64 = 50_000_000;
/// The least idle share of the time from the GPU's first work to its last.
const MIN_IDLE_SHARE: f64 = 0.3;
/// Fewer samples than this on a line may be chance.
const MIN_SAMPLES: u64 = 5;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause {
    Call(NameId, CallClass),
    /// An index into the labels.
    Range(u32),
    OwnCode,
}

pub struct GpuIdle;

impl Rule for GpuIdle {
    const KIND: &str = "gpu_idle";
    const TOPIC: &str = "idle time";
    const METRICS: &[&str] = &[];

    fn check(evidence: &Evidence) -> Answer {
        timeline::check_each(evidence, timeline::why_gaps_are_unknown(evidence), |it| {
            find(it, evidence.sources)
        })
    }
}

/// The time in long pauses, and the time from the GPU's first work to its last.
fn idle_and_whole_ns(timeline: &Timeline) -> (u64, u64) {
    let idle_ns = total(timeline.pauses.iter().map(|gap| gap.idle_ns));
    (idle_ns, total([idle_ns, timeline.brief.idle_ns, timeline.busy_ns]))
}

fn is_idle(timeline: &Timeline) -> bool {
    let (idle_ns, whole_ns) = idle_and_whole_ns(timeline);
    idle_ns >= MIN_IDLE_NS && idle_ns as f64 >= MIN_IDLE_SHARE * whole_ns as f64
}

/// One finding names all of a process's idle GPUs, and describes the idlest.
fn find(timelines: &[Timeline], sources: &Sources) -> Option<Finding> {
    let idle: Vec<_> = timelines.iter().filter(|timeline| is_idle(timeline)).collect();
    let timeline = *idle.iter().max_by_key(|timeline| idle_and_whole_ns(timeline).0)?;
    let (trace, pauses) = (timeline.trace, &timeline.pauses);
    let (idle_ns, whole_ns) = idle_and_whole_ns(timeline);
    let mut causes: Vec<_> = causes(trace, pauses).into_iter().collect();
    causes.sort_by_key(|&(_, time_ns)| Reverse(time_ns));
    let &(first, first_ns) = causes.first()?;
    let line = sampled_line(trace, sources, pauses);
    let function = line.as_ref().and_then(|line| line.function.as_deref()?.rsplit('.').next());
    let is_python = line.as_ref().is_some_and(|line| line.is_python);
    let pursuit = line.as_ref().map(|line| line.pursuit);
    let name = |cause| match cause {
        Cause::Call(name, _) => format!("`{}`", trace.names.text(name)),
        Cause::Range(label) => {
            format!(
                "range {}",
                quoted(trace.annotations.labels.get(label).name.unwrap_or_default())
            )
        }
        Cause::OwnCode if pursuit == Some(Pursuit::Library) => "a library's Python".into(),
        Cause::OwnCode => {
            function.filter(|it| !it.starts_with('<')).map_or("its own code".into(), quoted)
        }
    };
    let main = causes.iter().take(3).filter(|&&(_, time_ns)| time_ns >= first_ns / 10);
    let shares = main.map(|&(cause, ns)| format!("{} in {}", percent(ns, idle_ns), name(cause)));
    let fix = match first {
        Cause::Call(_, CallClass::Wait) if timelines.len() > 1 => {
            "Give every GPU its work before waiting for any of them."
        }
        Cause::Call(..) if is_python => {
            "Take that out of the loop: reuse arrays, keep the allocator's cache, and leave results on the GPU."
        }
        Cause::Call(..) => {
            "Take that call out of the loop: allocate once, and copy from pinned memory."
        }
        Cause::Range(label) if trace.annotations.labels.get(label).mpi_role().is_some() => {
            "Queue GPU work before that call, use its non-blocking form, or even out the ranks."
        }
        Cause::Range(_) => "Queue the GPU's next work before that, or move it to another thread.",
        Cause::OwnCode if pursuit == Some(Pursuit::Input) => {
            "Have workers prepare the input meanwhile: raise `num_workers` in the `DataLoader`."
        }
        Cause::OwnCode if pursuit == Some(Pursuit::Library) => {
            "A first call may compile or load code. If later ones are as slow, give each more work, such as a larger batch."
        }
        Cause::OwnCode if is_python => {
            "Do this with arrays on the GPU, or in another process while the GPU works."
        }
        Cause::OwnCode if line.is_some() => {
            "Queue the GPU's next work before that code, or move it to another thread."
        }
        Cause::OwnCode => "Queue the GPU's next work before that code; NVTX ranges would name it.",
    };
    let share = percent(idle_ns, whole_ns);
    let evidence = format!("{share} of the time, while the host is mostly in {}", name(first));
    let shares = shares.collect::<Vec<_>>().join(", ");
    let advice = format!("Of the pauses the host spent {shares}. {fix}");
    let title = match idle.iter().filter_map(|timeline| timeline.device).join(", ") {
        _ if timelines.len() == 1 => "Idle GPU".into(),
        number if idle.len() == 1 => format!("Idle GPU {number}"),
        numbers => format!("Idle GPUs {numbers}"),
    };
    // The run gets shorter by one GPU's idle time only if all the others gain as much.
    let all_idle_ns = total(timelines.iter().map(|timeline| idle_and_whole_ns(timeline).0));
    Some(Finding {
        location: line.and_then(|line| line.location),
        saving_ns: Some(all_idle_ns / timelines.len() as u64),
        estimated: !trace.untimed.is_empty(),
        pause: typical_pause(pauses, idle_ns),
        ..Finding::new::<GpuIdle>(trace.number, Subject::Device, title, evidence, advice)
    })
}

/// The line that the threads which ended the pauses were most often found on during them, if that has
/// a fair share of their samples.
fn sampled_line(trace: &Trace, sources: &Sources, pauses: &[Gap]) -> Option<HostLine> {
    let samples = pauses.iter().flat_map(|pause| {
        host::during(trace, pause.time).iter().filter(|sample| sample.tid == pause.call.tid)
    });
    let lines = host::by_line(trace, sources, samples);
    let all: u64 = lines.iter().map(|line| line.samples).sum();
    let is_sure = |line: &HostLine| line.samples >= MIN_SAMPLES && line.samples * 3 >= all;
    lines.into_iter().next().filter(|line| is_sure(line) && line.function.is_some())
}

/// Half of the idle time is in longer pauses than this one.
fn typical_pause(pauses: &[Gap], idle_ns: u64) -> Option<Span> {
    let mut longest_first: Column<_> = pauses.iter().collect();
    longest_first.sort_by_key(|pause| Reverse(pause.idle_ns));
    let mut left_ns = idle_ns / 2;
    let typical = longest_first.iter().find(|pause| {
        left_ns = left_ns.saturating_sub(pause.idle_ns);
        left_ns == 0
    });
    typical.map(|pause| pause.time)
}

/// What the thread that ended each pause did during it: driver calls first, then ranges.
fn causes(trace: &Trace, pauses: &[Gap]) -> FxHashMap<Cause, u64> {
    let mut calls = FxHashMap::<u32, Column<(Span, Cause)>>::default();
    for call in &trace.calls {
        let signature = trace.signature(call);
        let cause = Cause::Call(signature.name, signature.class);
        calls.entry(call.tid).or_default().push((call.time, cause));
    }
    let (ranges, overhead) =
        (Innermost::new(&trace.annotations), Spans::new(trace.overhead_spans()));
    let mut causes = FxHashMap::<Cause, u64>::default();
    let mut blame = |cause, time_ns| *causes.entry(cause).or_default() += time_ns;
    for pause in pauses {
        let (tid, mut left_ns) = (pause.call.tid, pause.idle_ns);
        let mut take = |cause, time_ns: u64| {
            blame(cause, time_ns.min(left_ns));
            left_ns = left_ns.saturating_sub(time_ns);
        };
        clipped(&calls[&tid], pause.time).for_each(|(time, call)| take(call, time.duration_ns()));
        for (time, label) in clipped(ranges.of_thread(tid), pause.time) {
            let in_calls = clipped(&calls[&tid], time).map(|(call, _)| call.duration_ns());
            let elsewhere_ns = total(in_calls.chain([overhead.within(time)]));
            take(Cause::Range(label), time.duration_ns().saturating_sub(elsewhere_ns));
        }
        take(Cause::OwnCode, u64::MAX);
    }
    causes
}
