//! Finds *stalls*: time that the untimed launches of a storm took beyond their estimates.
//!
//! The next thing in their stream, such as a timed kernel, had to wait for them, so its start is a
//! measurement of when they ended. To tell when they should have ended, the stream is replayed: each
//! kernel starts once it has been launched and the one before it is over, and takes its estimate.
//!
//! For example, 500 kernels of 2 µs are launched 5 µs apart, so the GPU keeps up. But the next kernel
//! starts 4 ms after its call. One of the 500 then took at least 4 ms. It may have been an early
//! one, and the GPU may since have made up 3 µs with each launch, so it took at most 5.5 ms.
//! A stall that the GPU has made up for entirely leaves no trace.

use itertools::{Either, Itertools};
use serde::{Deserialize, Serialize};
use warplens_record::{CallClass, Direction, MAX_SMALL_BYTES, TransferKind};

use super::{Call, Done, Launch, Span, Spans, Trace, Work};

/// A shorter excess may be the system's doing, or the estimates' error.
pub const MIN_STALL_NS: u64 = 1_000_000;
/// Work that begins this long after its call was waiting for something.
const MIN_DELAY_NS: u64 = 500_000;
/// The estimates of the queued kernels may be too low by this fraction.
const WORK_PER_ERROR: u64 = 4;
/// A stream queues about a thousand launches, and then a launch waits for room.
const MAX_QUEUED: u64 = 1100;
/// The time between queued kernels, until timed ones have shown it.
const USUAL_GAP_NS: u64 = 1500;
/// A kernel was queued if the one before it ended this long after its call.
const MIN_LEAD_NS: u64 = 20_000;
const MIN_GAPS: usize = 16;
const MAX_SAMPLE: usize = 512;
/// How many calls after a stretch are searched for one that waited for it.
const MAX_CALLS_AHEAD: usize = 8;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Stall {
    /// How long it was at least, and at most.
    pub min_ns: u64,
    pub max_ns: u64,
    /// When the stretch's last kernel had ended.
    pub ended_ns: u64,
}

/// How a stream gets through its queue, as the latest timed launches show it.
pub struct Queue {
    gap_ns: u64,
    /// How long after its call the last of them ended.
    lag_ns: u64,
}

impl Default for Queue {
    fn default() -> Self {
        Self { gap_ns: USUAL_GAP_NS, lag_ns: 0 }
    }
}

/// What shows when a stretch had ended.
struct Witness {
    /// From when it was only waiting for the stretch, until that had ended.
    wait: Span,
    /// How long the host was in the calls just before, which may have waited for room.
    blocked_ns: u64,
}

impl Queue {
    /// Takes in consecutive timed launches.
    pub fn observe(&mut self, trace: &Trace, timed: &[Launch]) {
        let timed = &timed[timed.len().saturating_sub(MAX_SAMPLE)..];
        let gap = |(before, next): (&Launch, &Launch)| {
            let (free_ns, asked_ns) = (before.time()?.end_ns, trace.call_of(next)?.time.end_ns);
            let was_queued = asked_ns.saturating_add(MIN_LEAD_NS) <= free_ns;
            let gap_ns = next.time()?.start_ns.saturating_sub(free_ns);
            (was_queued && before.stream() == next.stream()).then_some(gap_ns)
        };
        let mut gaps: Vec<_> = timed.iter().tuple_windows().filter_map(gap).collect();
        if gaps.len() >= MIN_GAPS {
            let middle = gaps.len() / 2;
            self.gap_ns = *gaps.select_nth_unstable(middle).1;
        }
        let lag = |it: &Launch| it.time()?.end_ns.checked_sub(trace.call_of(it)?.time.start_ns);
        self.lag_ns = timed.last().and_then(lag).unwrap_or(0);
    }

    /// The stall in a stretch of launches, which follows the timed one `before` or else an idle device.
    /// `known` is when the device ran timed work.
    pub fn find_stall(
        &self,
        trace: &Trace,
        before: Option<&Launch>,
        stretch: &[Launch],
        is_light: bool,
        known: &Spans,
    ) -> Option<Stall> {
        let last = trace.call_of(stretch.last()?)?;
        let Witness { wait, blocked_ns } = witness(trace, last)?;
        if wait.duration_ns() < MIN_DELAY_NS {
            return None;
        }
        // With several streams, the launch before says nothing of the others' queues.
        let stream = trace.signature(last).stream;
        let in_stream =
            |launch| trace.call_of(launch).filter(|it| trace.signature(it).stream == stream);
        let free_ns = match before {
            Some(before) => in_stream(before).and(before.time())?.end_ns,
            None => 0,
        };

        // The second replay is of kernels that are all as slow as the estimates' error allows.
        let [mut expected_ns, mut latest_ns] = [free_ns; 2];
        let (mut work_ns, mut idle_ns) = (0u64, 0u64);
        let asked =
            Span { start_ns: trace.call_of(&stretch[0])?.time.start_ns, end_ns: wait.start_ns };
        // In light steps, untimed transfers lie between the launches.
        let with_transfers = trace
            .requests_within(asked)
            .map(|it| Some((&trace.calls[it.call], it.work.known_ns(trace)?)));
        let launches = stretch.iter().map(|it| trace.call_of(it).zip(trace.setup(it).estimated_ns));
        for work in if is_light { Either::Left(with_transfers) } else { Either::Right(launches) } {
            let (call, own_ns) = work.filter(|it| trace.signature(it.0).stream == stream)?;
            let (asked_ns, own_ns) = (call.time.start_ns, own_ns.saturating_add(self.gap_ns));
            idle_ns +=
                asked_ns.saturating_sub(if expected_ns == 0 { asked_ns } else { expected_ns });
            work_ns = work_ns.saturating_add(own_ns);
            expected_ns = expected_ns.max(asked_ns).saturating_add(own_ns);
            latest_ns = latest_ns.max(asked_ns).saturating_add(with_error(own_ns));
        }
        // Errors add up over a long stretch, but the GPU is never further behind than a full queue.
        let full_ns = (work_ns / stretch.len() as u64).saturating_mul(MAX_QUEUED).max(self.lag_ns);
        let expected_ns = expected_ns.min(last.time.start_ns.saturating_add(full_ns));
        let latest_ns = latest_ns.min(last.time.start_ns.saturating_add(with_error(full_ns)));

        // A brief wait after a long pause has other causes.
        let pause_ns = wait.start_ns.saturating_sub(expected_ns).saturating_sub(blocked_ns);
        let beyond = |start_ns| known.free_within(Span { start_ns, end_ns: wait.end_ns });
        (pause_ns <= wait.duration_ns() && beyond(latest_ns) >= MIN_STALL_NS).then(|| {
            let min_ns = beyond(expected_ns);
            Stall { min_ns, max_ns: min_ns.saturating_add(idle_ns), ended_ns: wait.end_ns }
        })
    }
}

fn with_error(work_ns: u64) -> u64 {
    work_ns.saturating_add(work_ns / WORK_PER_ERROR)
}

/// `last` is the stretch's last call.
fn witness(trace: &Trace, last: &Call) -> Option<Witness> {
    let mut later = trace.calls[trace.call_position(last.id)? + 1..].iter().take(MAX_CALLS_AHEAD);
    let waits_for_nothing = |call: &&Call| match trace.class(call) {
        CallClass::Copy | CallClass::Fill => {
            call.time.duration_ns() < MIN_DELAY_NS && trace.touches_light(call.time)
        }
        class => matches!(class, CallClass::RecordEvent | CallClass::Other),
    };
    let next = later.find(|call| !waits_for_nothing(call))?;
    if trace.class(next) == CallClass::Wait {
        return Some(Witness { wait: next.time, blocked_ns: last.time.duration_ns() });
    }
    let mut requests = trace.requests_within(Span::lasting(next.time.start_ns, 1));
    let work = requests.find(|it| trace.calls[it.call].id == next.id)?.work;
    let start_ns = match (trace.class(next), work.done(trace)) {
        _ if trace.signature(next).stream != trace.signature(last).stream => return None,
        // A launch may load its code first.
        (CallClass::Launch | CallClass::Fill, _) => next.time.end_ns,
        (_, Done::Transfer(TransferKind::Copy(Direction::ToHost))) => next.time.start_ns,
        _ => return None,
    };
    // A small download without a time has waited for little but the stretch.
    let is_small = |index: u32| trace.transfers[index as usize].bytes() <= MAX_SMALL_BYTES;
    let has_waited = matches!(work, Work::Transfer(index) if is_small(index) && trace.class(next) == CallClass::Copy);
    let end_ns =
        work.time(trace).map(|time| time.start_ns).or(has_waited.then_some(next.time.end_ns))?;
    let wait = Span { start_ns, end_ns };
    Some(Witness { wait, blocked_ns: last.time.duration_ns() + (start_ns - next.time.start_ns) })
}
