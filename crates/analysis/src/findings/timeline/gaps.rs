//! When a host's GPUs had nothing to do, and the program was to blame.

use std::collections::BTreeMap;

use crate::trace::{Call, Launch, Span, Trace};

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
    /// Those that this process's work ended, in order.
    pub gaps: Vec<Gap<'a>>,
    /// While any process of the host had a GPU at work.
    pub busy_ns: u64,
    /// The launches that ran while nothing else did on their device.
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

impl Gap<'_> {
    pub fn is_brief(&self) -> bool {
        self.idle_ns <= MAX_LAUNCH_GAP_NS
    }
}

#[derive(Clone, Copy)]
struct Work<'a> {
    time: Span,
    device: Option<u32>,
    /// An index into the host's timelines.
    owner: usize,
    call: Option<&'a Call>,
    launch: Option<&'a Launch>,
    is_probed: bool,
}

/// One for each process. Those of one host are judged together, as they may take turns on a GPU.
pub fn timelines(traces: &[Trace]) -> Vec<Timeline<'_>> {
    let mut hosts = BTreeMap::<&str, Vec<Timeline>>::new();
    for trace in traces {
        let timeline = Timeline { trace, gaps: Vec::new(), busy_ns: 0, lone_launches: Vec::new() };
        hosts.entry(&trace.process.host).or_default().push(timeline);
    }
    for timelines in hosts.values_mut() {
        let owners = timelines.iter().enumerate();
        let mut work: Vec<_> =
            owners.flat_map(|(owner, own)| timed_work(owner, own.trace)).collect();
        work.sort_unstable_by_key(|work| work.time);
        find_gaps(timelines, &work);
        work.retain(|work| work.launch.is_some());
        work.sort_by_key(|work| (work.owner, work.device));
        for device in work.chunk_by(|a, b| (a.owner, a.device) == (b.owner, b.device)) {
            timelines[device[0].owner].lone_launches.extend(lone_launches(device));
        }
    }
    hosts.into_values().flatten().collect()
}

fn timed_work(owner: usize, trace: &Trace) -> impl Iterator<Item = Work<'_>> {
    let launches = trace.launches.iter().filter_map(move |launch| {
        let (call, is_probed) = (trace.call_of(launch), trace.setup(launch).probed);
        Some(Work {
            time: launch.time?,
            device: launch.device,
            owner,
            call,
            launch: Some(launch),
            is_probed,
        })
    });
    let transfers = trace.transfers.iter().filter_map(move |copy| {
        let call = trace.call_of(copy);
        Some(Work {
            time: copy.time?,
            device: copy.device,
            owner,
            call,
            launch: None,
            is_probed: false,
        })
    });
    launches.chain(transfers)
}

fn find_gaps<'a>(timelines: &mut [Timeline<'a>], work: &[Work<'a>]) {
    let traces = || timelines.iter().map(|timeline| timeline.trace);
    // Missing work would look like idleness.
    let is_complete = |trace: &Trace| {
        trace.lost.is_empty() && trace.launches.first().is_none_or(|first| first.time.is_some())
    };
    let Some(mut last) = work.first().filter(|_| traces().all(is_complete)) else { return };
    let overhead = Spans::new(traces().flat_map(|trace| trace.overhead.iter().copied()));
    let setup = Spans::new(traces().flat_map(|trace| {
        let is_setup = |call: &&Call| {
            SETUP_CALLS.iter().any(|prefix| trace.names.text(call.name).starts_with(prefix))
        };
        trace.calls.iter().filter(is_setup).map(|call| call.time)
    }));
    let busy_ns = crate::summary::covered(work.iter().map(|work| work.time).collect());
    timelines.iter_mut().for_each(|timeline| timeline.busy_ns = busy_ns);

    for next in work {
        let timeline = &mut timelines[next.owner];
        let time = Span { start_ns: last.time.end_ns, end_ns: next.time.start_ns };
        let idle_ns = time.duration_ns().saturating_sub(overhead.within(time));
        let least_ns = if last.is_probed || next.is_probed { MAX_PROBE_GAP_NS } else { 0 };
        // The parts of one call, such as a graph's kernels, do not wait for the host.
        let call = next.call.filter(|call| last.call.is_none_or(|last| !std::ptr::eq(last, *call)));
        if let Some(call) = call
            && idle_ns > least_ns
            && (setup.within(time) as f64) < MIN_SETUP_SHARE * idle_ns as f64
            && timeline.trace.annotations.covers(time)
        {
            timeline.gaps.push(Gap { time, idle_ns, call, launch: next.launch });
        }
        if next.time.end_ns > last.time.end_ns {
            last = next;
        }
    }
}

fn lone_launches<'a>(device: &[Work<'a>]) -> impl Iterator<Item = &'a Launch> {
    let mut reached_ns = 0;
    device.iter().enumerate().filter_map(move |(index, work)| {
        let is_alone = reached_ns <= work.time.start_ns
            && device.get(index + 1).is_none_or(|next| work.time.end_ns <= next.time.start_ns);
        reached_ns = reached_ns.max(work.time.end_ns);
        work.launch.filter(|_| is_alone)
    })
}

/// In order, and merged where they overlap.
pub struct Spans(Vec<(Span, ())>);

impl Spans {
    pub fn new(spans: impl Iterator<Item = Span>) -> Self {
        let mut spans: Vec<_> = spans.map(|span| (span, ())).collect();
        spans.sort_unstable();
        spans.dedup_by(|(next, ()), (last, ())| {
            let overlaps = next.start_ns <= last.end_ns;
            if overlaps {
                *last = last.hull(*next);
            }
            overlaps
        });
        Self(spans)
    }

    pub fn within(&self, time: Span) -> u64 {
        super::total(clipped(&self.0, time).map(|(span, ())| span.duration_ns()))
    }
}

/// The parts within `time` of spans that are in order and do not overlap.
pub fn clipped<T: Copy>(spans: &[(Span, T)], time: Span) -> impl Iterator<Item = (Span, T)> {
    let later = &spans[spans.partition_point(|(span, _)| span.end_ns <= time.start_ns)..];
    let touching = later.iter().take_while(move |(span, _)| span.start_ns < time.end_ns);
    touching.map(move |&(span, tag)| (span.clip(time), tag))
}
