//! When a host's GPUs had nothing to do, and the program was to blame.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::brief_gaps::BriefGaps;
use crate::trace::{Call, Launch, Span, Spans, Trace, Transfer, untimed_total};

/// The longest pause that one launch after another explains, from Python too.
const MAX_LAUNCH_GAP_NS: u64 = 100_000;
/// Beside a probed launch, warplens's own copies and kernels may fill a pause up to this long.
const MAX_PROBE_GAP_NS: u64 = 5_000_000;
/// A pause of which this share went on loading or compiling is part of starting up.
const MIN_SETUP_SHARE: f64 = 0.1;
const SETUP_CALLS: [&str; 7] = [
    "cuInit",
    "cuDevicePrimaryCtx",
    "cuCtxCreate",
    "cuModule",
    "cuLibrary",
    "cuLink",
    "cuKernelGet",
];

pub struct Timeline<'a> {
    pub trace: &'a Trace,
    /// The long gaps that this process's work ended, in order.
    pub pauses: Vec<Gap<'a>>,
    /// The brief ones, which may be millions.
    pub brief: BriefGaps<'a>,
    /// While any process of the host had a GPU at work.
    pub busy_ns: u64,
    /// The launches of small grids that ran while nothing else did on their device.
    pub lone_launches: Vec<&'a Launch>,
}

pub struct Gap<'a> {
    pub time: Span,
    /// Less what warplens spent building probes.
    pub idle_ns: u64,
    /// The call whose work ended the gap, and that work if it was a kernel.
    pub call: &'a Call,
    pub launch: Option<&'a Launch>,
}

/// Kept small, as there is one for each launch.
#[derive(Clone, Copy)]
struct Work {
    time: Span,
    /// An index into the host's timelines.
    owner: u32,
    /// Into the owner's launches, and then its transfers.
    index: u32,
}

impl Work {
    fn launch<'a>(&self, trace: &'a Trace) -> Option<&'a Launch> {
        trace.launches.get(self.index as usize)
    }

    fn transfer<'a>(&self, trace: &'a Trace) -> Option<&'a Transfer> {
        trace.transfers.get((self.index as usize).checked_sub(trace.launches.len())?)
    }
}

/// One for each process. Those of one host are judged together, as they may take turns on a GPU.
pub fn timelines(traces: &[Trace]) -> Vec<Timeline<'_>> {
    let mut hosts = BTreeMap::<&str, Vec<Timeline>>::new();
    for trace in traces {
        let (pauses, brief, lone_launches) = Default::default();
        let timeline = Timeline { trace, pauses, brief, busy_ns: 0, lone_launches };
        hosts.entry(&trace.process.host).or_default().push(timeline);
    }
    for timelines in hosts.values_mut() {
        let owners = (0..).zip(timelines.iter());
        let mut work: Vec<_> =
            owners.flat_map(|(owner, own)| timed_work(owner, own.trace)).collect();
        work.sort_unstable_by_key(|work| work.time);
        find_gaps(timelines, &work);
        find_lone_launches(timelines, &work);
    }
    hosts.into_values().flatten().collect()
}

fn timed_work(owner: u32, trace: &Trace) -> impl Iterator<Item = Work> {
    let launches = trace.launches.iter().map(|launch| launch.time());
    let times = launches.chain(trace.transfers.iter().map(|transfer| transfer.time()));
    (0..).zip(times).filter_map(move |(index, time)| Some(Work { time: time?, owner, index }))
}

/// Missing work would look like idleness.
pub fn has_all_work(trace: &Trace) -> bool {
    let is_unfinished = |launch: &Launch| launch.stream().is_some() && launch.time().is_none();
    let mut later = trace.launches.iter().skip_while(|launch| !is_unfinished(launch));
    trace.lost.is_empty()
        && trace.launches.first().is_none_or(|first| first.time().is_some())
        && later.all(|launch| launch.time().is_none())
}

fn find_gaps(timelines: &mut [Timeline], work: &[Work]) {
    let traces: Vec<_> = timelines.iter().map(|timeline| timeline.trace).collect();
    let is_complete = traces.iter().copied().all(has_all_work);
    let Some(first) = work.first().filter(|_| is_complete) else { return };
    let overhead = Spans::new(traces.iter().flat_map(|trace| trace.overhead.iter().copied()));
    let setup = Spans::new(traces.iter().flat_map(|trace| {
        let names = trace.names.ids_of(|name| SETUP_CALLS.iter().any(|it| name.starts_with(it)));
        trace.calls.iter().filter(move |call| names.contains(&call.name)).map(|call| call.time)
    }));
    let untimed = Spans::new(traces.iter().flat_map(|trace| &trace.untimed).map(|it| it.time));
    // Its launch, its call, and whether it was probed.
    let describe = |work: &Work| {
        let trace = traces[work.owner as usize];
        let launch = work.launch(trace);
        let call = launch.map_or_else(|| work.transfer(trace)?.call(), |launch| launch.call());
        let is_probed = launch.is_some_and(|launch| trace.setup(launch).probed);
        (launch, call.and_then(|call| trace.call(call)), is_probed)
    };

    let (mut reached_ns, mut busy_ns) = (first.time.start_ns, 0);
    let (_, mut last_call, mut was_probed) = describe(first);
    for next in work {
        let (timeline, (launch, call, is_probed)) =
            (&mut timelines[next.owner as usize], describe(next));
        let time = untimed.after(Span { start_ns: reached_ns, end_ns: next.time.start_ns });
        let idle_ns = time.duration_ns().saturating_sub(overhead.within(time));
        let least_ns = if was_probed || is_probed { MAX_PROBE_GAP_NS } else { 0 };
        // The parts of one call, such as a graph's kernels, do not wait for the host.
        if let Some(call) = call.filter(|call| last_call.is_none_or(|it| !std::ptr::eq(it, *call)))
            && idle_ns > least_ns
            && (setup.within(time) as f64) < MIN_SETUP_SHARE * idle_ns as f64
            && timeline.trace.annotations.covers(time)
        {
            let gap = Gap { time, idle_ns, call, launch };
            if idle_ns <= MAX_LAUNCH_GAP_NS {
                timeline.brief.add(timeline.trace, &gap);
            } else {
                timeline.pauses.push(gap);
            }
        }
        if next.time.end_ns > reached_ns {
            busy_ns += next.time.end_ns.saturating_sub(next.time.start_ns.max(reached_ns));
            (reached_ns, last_call, was_probed) = (next.time.end_ns, call, is_probed);
        }
    }
    if traces.iter().any(|trace| !trace.untimed.is_empty()) {
        let timed = Spans::new(work.iter().map(|work| work.time));
        add_untimed_gaps(timelines, &timed);
        // The storms of several processes may overlap.
        let room_ns = untimed.into_vec().into_iter().map(|time| timed.free_within(time)).sum();
        busy_ns += untimed_total(traces, |it| it.busy_ns).min(room_ns);
    }
    timelines.iter_mut().for_each(|timeline| timeline.busy_ns = busy_ns);
}

/// Untimed launches follow each other closely, so what they leave of their time is brief gaps.
fn add_untimed_gaps(timelines: &mut [Timeline], timed: &Spans) {
    for Timeline { trace, brief, .. } in timelines {
        for stretch in &trace.untimed {
            let idle_ns = timed.free_within(stretch.launching).saturating_sub(stretch.busy_ns);
            brief.add_untimed(trace, stretch, idle_ns);
        }
    }
}

/// Whether a launch has blocks for less than half of its device's multiprocessors.
fn has_small_grid(trace: &Trace, launch: &Launch) -> bool {
    let blocks = trace.setup(launch).shape.blocks();
    trace.multiprocessors(launch).is_some_and(|available| blocks < available.div_ceil(2).into())
}

fn find_lone_launches<'a>(timelines: &mut [Timeline<'a>], work: &[Work]) {
    // By process and device: how far its launches reach, and the last one if it began alone.
    let mut devices = FxHashMap::<_, (u64, Option<&'a Launch>)>::default();
    for next in work {
        let timeline = &mut timelines[next.owner as usize];
        let Some(launch) = next.launch(timeline.trace) else { continue };
        let (reached_ns, last) = devices.entry((next.owner, launch.device())).or_default();
        let is_clear = *reached_ns <= next.time.start_ns;
        timeline.lone_launches.extend(last.filter(|_| is_clear));
        *last = (is_clear && has_small_grid(timeline.trace, launch)).then_some(launch);
        *reached_ns = next.time.end_ns.max(*reached_ns);
    }
    for ((owner, _), (_, last)) in devices {
        timelines[owner as usize].lone_launches.extend(last);
    }
}
