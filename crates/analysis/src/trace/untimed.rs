//! When a device ran the untimed launches of a storm or of light steps, going by their estimates and the host's waits.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use itertools::{Either, Itertools};
use serde::{Deserialize, Serialize};
use warplens_record::CallClass;

use super::stalls::{MIN_STALL_NS, Queue, Stall};
use super::{Call, Launch, Span, Spans, Trace, covered};

/// The timed launches before a stretch that show how far its kernels overlap.
const MAX_SAMPLE: usize = 512;
/// Twice the launches that a device queues, which allows for the gaps between kernels.
const MAX_QUEUED: u64 = 2048;
/// A call that waits for nothing takes up to this long.
const MAX_BRIEF_CALL_NS: u64 = 100_000;
/// How many calls after a stretch are searched for a wait.
const MAX_CALLS_AHEAD: usize = 64;

/// Consecutive launches that have estimates for times.
#[derive(Serialize, Deserialize)]
pub struct Untimed {
    pub launches: Range<usize>,
    pub device: Option<u32>,
    /// They are of light steps, and so may have any other calls between them.
    pub is_light: bool,
    /// From the first call to the last.
    pub launching: Span,
    /// In which the device may have been running them.
    pub time: Span,
    pub stall: Option<Stall>,
    /// The sum of the estimates and the stall.
    pub work_ns: u64,
    /// What they add to the time in which any kernel ran.
    pub kernels_ns: u64,
    /// What they add to the time in which the device did anything.
    pub busy_ns: u64,
    /// How long the host waited for the device, with no timed work, estimate or stall to explain it.
    pub unexplained_ns: u64,
}

/// While the device was known to be at work.
struct Timed {
    kernels: Spans,
    all: Spans,
}

impl Timed {
    fn on(trace: &Trace, device: Option<u32>) -> Self {
        let launches = trace.launches.iter().filter(|launch| launch.device() == device);
        let kernels = Spans::new(launches.filter_map(|launch| launch.time()));
        let transfers = trace.transfers.iter().filter(|transfer| transfer.device() == device);
        let all = Spans::new(kernels.iter().chain(transfers.filter_map(|it| it.time())));
        Self { kernels, all }
    }
}

pub fn stretches(trace: &Trace) -> Vec<Untimed> {
    if trace.setups.values().iter().all(|setup| setup.estimated_ns.is_none()) {
        return Vec::new();
    }
    let mut timed = BTreeMap::new();
    let is_estimated = |launch: &Launch| trace.setup(launch).estimated_ns.is_some();
    let (mut stretches, mut before, mut start) = (Vec::new(), &[][..], 0);
    let (mut queue, mut share) = (Queue::default(), 1.0);
    for run in trace.launches.chunk_by(|a, b| is_estimated(a) == is_estimated(b)) {
        if is_estimated(&run[0]) {
            queue.observe(trace, before);
            // One launch shows no overlap.
            if before.len() > 1 {
                share = covered_share(&before[before.len().saturating_sub(MAX_SAMPLE)..]);
            }
            let timed = timed.entry(run[0].device()).or_insert_with_key(|&it| Timed::on(trace, it));
            let (mut first, mut before) = (start, before.last());
            let is_light = is_light(trace, &run[0]);
            let parts = match is_light {
                // A long wait shows when the launches before it had ended, just as a timed launch does.
                true => Either::Left(run.chunk_by(|a, b| !has_long_wait(trace, a, b))),
                false => Either::Right(parts_kept_up_with(trace, run)),
            };
            for part in parts {
                let stall = queue.find_stall(trace, before, part, is_light, &timed.all);
                let launches = first..first + part.len();
                stretches.extend(Untimed::new(trace, launches, before.take(), share, stall, timed));
                first += part.len();
            }
        }
        (before, start) = (run, start + run.len());
    }
    stretches
}

/// Splits launches wherever the device was found to have finished those before.
fn parts_kept_up_with<'a>(
    trace: &'a Trace,
    mut launches: &'a [Launch],
) -> impl Iterator<Item = &'a [Launch]> {
    std::iter::from_fn(move || {
        let first = launches.first()?.call();
        let next = trace.kept_up.partition_point(|&call| Some(call) < first);
        let is_before = |launch: &Launch| {
            trace.kept_up.get(next).is_none_or(|&last| launch.call() <= Some(last))
        };
        launches.split_off(..launches.partition_point(is_before).max(1))
    })
}

fn is_light(trace: &Trace, launch: &Launch) -> bool {
    trace.call_of(launch).is_some_and(|call| trace.touches_light(call.time))
}

/// Whether a call between those of two launches took long enough to have waited for a stall.
fn has_long_wait(trace: &Trace, before: &Launch, after: &Launch) -> bool {
    let position = |launch: &Launch| trace.call_position(launch.call()?);
    let between = || trace.calls.get(position(before)? + 1..position(after)?);
    between().into_iter().flatten().any(|call| {
        call.time.duration_ns() >= MIN_STALL_NS
            && matches!(trace.class(call), CallClass::Wait | CallClass::Copy)
    })
}

impl Untimed {
    /// The names of its kernels, the most launched first.
    pub fn kernels(&self, trace: &Trace) -> Vec<String> {
        let counts =
            trace.launches[self.launches.clone()].iter().counts_by(|it| trace.setup(it).name);
        let named =
            counts.into_iter().map(|(name, count)| (Reverse(count), trace.name_of(name).label()));
        named.sorted().map(|(_, name)| name.to_string()).unique().collect()
    }

    /// `share` is that of the kernels' summed times in which any of them runs.
    fn new(
        trace: &Trace,
        launches: Range<usize>,
        before: Option<&Launch>,
        share: f64,
        stall: Option<Stall>,
        timed: &Timed,
    ) -> Option<Self> {
        let own = &trace.launches[launches.clone()];
        let (first, last) = (trace.call_of(own.first()?)?, trace.call_of(own.last()?)?);
        let estimates = own.iter().filter_map(|launch| trace.setup(launch).estimated_ns);
        let work_ns = estimates.fold(0, u64::saturating_add);
        let stall_ns = stall.map_or(0, |stall| stall.min_ns);
        let alone_ns = ((work_ns as f64 * share) as u64).saturating_add(stall_ns);

        let queued_ns = before.and_then(|launch| launch.time()).map_or(0, |time| time.end_ns);
        let begun_ns = first.time.start_ns.max(queued_ns);
        let expected_ns = begun_ns.saturating_add(alone_ns).max(last.time.end_ns);
        let wait = next_wait(trace, last, trace.launches.get(launches.end));
        let waited_ns = wait.map_or(0, |wait| timed.all.free_within(wait));
        let end_ns = match wait {
            // A brief wait after a long pause has other causes.
            Some(wait) if wait.start_ns.saturating_sub(expected_ns) > waited_ns => expected_ns,
            Some(wait) => wait.end_ns,
            None => expected_ns,
        };
        let end_ns = stall.map_or(end_ns, |stall| stall.ended_ns);
        let time = Span { start_ns: begun_ns.min(end_ns), end_ns };

        // A launch that waits for room in the queue is the last, as the agent times the next.
        let waited_ns = waited_ns.saturating_add(timed.all.free_within(last.time));
        let backlog_ns = (alone_ns / own.len() as u64).saturating_mul(MAX_QUEUED);
        let explained_ns = backlog_ns.min(alone_ns).max(expected_ns - last.time.end_ns);
        let added_to = |known: &Spans| {
            let busy_share = alone_ns as f64 / time.duration_ns().max(1) as f64;
            (busy_share.min(1.0) * known.free_within(time) as f64).round() as u64
        };
        Some(Self {
            launches,
            device: own[0].device(),
            is_light: is_light(trace, &own[0]),
            launching: Span { start_ns: first.time.start_ns, end_ns: last.time.start_ns },
            time,
            stall,
            work_ns: work_ns.saturating_add(stall_ns),
            kernels_ns: added_to(&timed.kernels),
            busy_ns: added_to(&timed.all),
            unexplained_ns: if stall.is_some() {
                0
            } else {
                waited_ns.saturating_sub(explained_ns)
            },
        })
    }
}

/// Of the kernels' summed times, the share in which any of them ran; all of it if none has a time.
fn covered_share(launches: &[Launch]) -> f64 {
    let times: Vec<_> = launches.iter().filter_map(|launch| launch.time()).collect();
    let summed_ns: f64 = times.iter().map(|time| time.duration_ns() as f64).sum();
    if summed_ns > 0.0 { covered(times) as f64 / summed_ns } else { 1.0 }
}

/// The first thing after that call to wait for the device: another call, or else the next kernel.
fn next_wait(trace: &Trace, after: &Call, next: Option<&Launch>) -> Option<Span> {
    let next_call = next.and_then(|launch| trace.call_of(launch));
    let later = trace.calls[trace.calls.partition_point(|call| call.id <= after.id)..].iter();
    let between = later.take_while(|call| next_call.is_none_or(|it| call.id < it.id));
    let waits = |call: &&Call| match trace.class(call) {
        CallClass::Wait => true,
        CallClass::Copy | CallClass::Free => call.time.duration_ns() > MAX_BRIEF_CALL_NS,
        _ => false,
    };
    let in_queue =
        || Some(Span { start_ns: next_call?.time.end_ns, end_ns: next?.time()?.start_ns });
    between.take(MAX_CALLS_AHEAD).find(waits).map(|call| call.time).or_else(in_queue)
}

/// The sum of one figure over all stretches of those processes.
pub fn untimed_total<'a>(
    traces: impl IntoIterator<Item = &'a Trace>,
    figure: fn(&Untimed) -> u64,
) -> u64 {
    traces.into_iter().flat_map(|trace| &trace.untimed).map(figure).fold(0, u64::saturating_add)
}
