//! Long pauses in the GPU's work, and what the host was doing in them.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use warplens_record::{MPI_DOMAIN, NameId};

use crate::annotations::Innermost;
use crate::findings::rule::{Answer, Rule};
use crate::findings::text::{percent, quoted};
use crate::findings::timeline::{self, Gap, Timeline, total};
use crate::findings::{Evidence, Finding, Subject};
use crate::trace::{Span, Spans, Trace, clipped};

const MIN_IDLE_NS: u64 = 50_000_000;
/// The least idle share of the time from the GPU's first work to its last.
const MIN_IDLE_SHARE: f64 = 0.3;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause {
    Call(NameId),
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
        timeline::check_each(evidence, timeline::why_gaps_are_unknown(evidence), find)
    }
}

fn find(timeline: &Timeline) -> Option<Finding> {
    let pauses = &timeline.pauses;
    let idle_ns = total(pauses.iter().map(|gap| gap.idle_ns));
    let whole_ns = total([idle_ns, timeline.brief.idle_ns, timeline.busy_ns]);
    if idle_ns < MIN_IDLE_NS || (idle_ns as f64) < MIN_IDLE_SHARE * whole_ns as f64 {
        return None;
    }
    let trace = timeline.trace;
    let mut causes: Vec<_> = causes(trace, pauses).into_iter().collect();
    causes.sort_by_key(|&(_, time_ns)| Reverse(time_ns));
    let &(first, first_ns) = causes.first()?;
    let name = |cause| match cause {
        Cause::Call(name) => format!("`{}`", trace.names.text(name)),
        Cause::Range(label) => {
            let name = &trace.annotations.labels[label as usize].name;
            format!("range {}", quoted(name.as_deref().unwrap_or_default()))
        }
        Cause::OwnCode => "its own code".into(),
    };
    let main = causes.iter().take(3).filter(|&&(_, time_ns)| time_ns >= first_ns / 10);
    let shares = main.map(|&(cause, ns)| format!("{} in {}", percent(ns, idle_ns), name(cause)));
    let fix = match first {
        Cause::Call(_) => {
            "Take that call out of the loop: allocate once, and copy from pinned memory."
        }
        Cause::Range(label)
            if trace.annotations.labels[label as usize].domain.as_deref() == Some(MPI_DOMAIN) =>
        {
            "Queue GPU work before that call, use its non-blocking form, or even out the ranks."
        }
        Cause::Range(_) => "Queue the GPU's next work before that, or move it to another thread.",
        Cause::OwnCode => "Queue the GPU's next work before that code; NVTX ranges would name it.",
    };
    let share = percent(idle_ns, whole_ns);
    let evidence = format!("{share} of the time, while the host is mostly in {}", name(first));
    let shares = shares.collect::<Vec<_>>().join(", ");
    let advice = format!("Of the pauses the host spent {shares}. {fix}");
    Some(Finding {
        saving_ns: Some(idle_ns),
        estimated: !trace.untimed.is_empty(),
        ..Finding::new::<GpuIdle>(trace.number, Subject::Device, "Idle GPU", evidence, advice)
    })
}

/// What the thread that ended each pause did during it: driver calls first, then ranges.
fn causes(trace: &Trace, pauses: &[Gap]) -> FxHashMap<Cause, u64> {
    let mut calls = FxHashMap::<u32, Vec<(Span, NameId)>>::default();
    for call in &trace.calls {
        calls.entry(call.tid).or_default().push((call.time, call.name));
    }
    let (ranges, overhead) =
        (Innermost::new(&trace.annotations), Spans::new(trace.overhead.iter().copied()));
    let mut causes = FxHashMap::<Cause, u64>::default();
    let mut blame = |cause, time_ns| *causes.entry(cause).or_default() += time_ns;
    for pause in pauses {
        let (tid, mut left_ns) = (pause.call.tid, pause.idle_ns);
        let mut take = |cause, time_ns: u64| {
            blame(cause, time_ns.min(left_ns));
            left_ns = left_ns.saturating_sub(time_ns);
        };
        clipped(&calls[&tid], pause.time)
            .for_each(|(time, name)| take(Cause::Call(name), time.duration_ns()));
        for (time, label) in clipped(ranges.of_thread(tid), pause.time) {
            let in_calls = clipped(&calls[&tid], time).map(|(call, _)| call.duration_ns());
            let elsewhere_ns = total(in_calls.chain([overhead.within(time)]));
            take(Cause::Range(label), time.duration_ns().saturating_sub(elsewhere_ns));
        }
        take(Cause::OwnCode, u64::MAX);
    }
    causes
}
