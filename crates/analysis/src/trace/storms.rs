//! The launches of a storm that the agent left untimed, and estimates in place of their times.

use std::collections::BTreeMap;
use std::ops::Range;

use warplens_record::CallId;

use super::interner::Interner;
use super::{Launch, Setup, Span, Spans, Trace, covered};

/// The timed launches before a stretch that show how far its kernels overlap.
const MAX_SAMPLE: usize = 512;
/// A call or a launch takes up to this long on an idle device.
const MAX_BRIEF_WAIT_NS: u64 = 100_000;

/// After which calls the timing of launches went on or off, in order.
pub struct Switches(Vec<(CallId, bool)>);

impl Switches {
    /// Turns after the same call may come in any order, and cancel out.
    pub fn new(recorded: &[(CallId, bool)]) -> Self {
        let mut turns = BTreeMap::<CallId, i64>::new();
        for &(after, is_on) in recorded {
            *turns.entry(after).or_default() += if is_on { 1 } else { -1 };
        }
        let turns = turns.into_iter().filter(|&(_, net)| net != 0);
        Self(turns.map(|(after, net)| (after, net > 0)).collect())
    }

    #[inline]
    pub fn is_on_for(&self, call: CallId) -> bool {
        let earlier = &self.0[..self.0.partition_point(|&(after, _)| after < call)];
        earlier.last().is_none_or(|&(_, is_on)| is_on)
    }
}

/// Consecutive launches that have estimates for times.
pub struct Untimed {
    pub launches: Range<usize>,
    pub device: Option<u32>,
    /// From the first call to the last.
    pub launching: Span,
    /// In which the device may have been running them.
    pub time: Span,
    /// The sum of the estimates.
    pub work_ns: u64,
    /// What they add to the time in which any kernel ran.
    pub busy_ns: u64,
    /// How long the host waited for the device beyond that, with no timed work to explain it.
    pub unexplained_ns: u64,
}

/// The launches are in order, and joined to their calls.
pub fn estimate(trace: &mut Trace, switches: &Switches) {
    if switches.0.is_empty() {
        return;
    }
    estimate_launches(trace, switches);
    let mut by_device = BTreeMap::<_, Vec<Span>>::new();
    trace.device_spans().for_each(|(device, span)| by_device.entry(device).or_default().push(span));
    let timed: BTreeMap<_, _> =
        by_device.into_iter().map(|(device, all)| (device, Spans::new(all.into_iter()))).collect();

    let is_estimated = |launch: &Launch| trace.setup(launch).estimated_ns.is_some();
    let (mut stretches, mut before, mut start) = (Vec::new(), &[][..], 0);
    for run in trace.launches.chunk_by(|a, b| is_estimated(a) == is_estimated(b)) {
        let launches = start..start + run.len();
        if is_estimated(&run[0]) {
            let sample = &before[before.len().saturating_sub(MAX_SAMPLE)..];
            stretches.extend(Untimed::new(trace, launches, sample, timed.get(&run[0].device)));
        }
        (before, start) = (run, start + run.len());
    }
    trace.untimed = stretches;
}

#[derive(Clone, Copy, Default)]
struct Mean {
    /// Counts the untimed launches before the timed ones that it is of.
    epoch: usize,
    total_ns: u64,
    count: u64,
}

/// Each gets the mean of those like it in the latest timed stretch that had any. A median would
/// lose the rare slow ones.
fn estimate_launches(trace: &mut Trace, switches: &Switches) {
    let Trace { launches, setups, .. } = trace;
    let mut kinds = Interner::default();
    let kind = |setup: &Setup| kinds.intern((setup.name, setup.shape, setup.probed)) as usize;
    let kind_of: Vec<_> = setups.values().iter().map(kind).collect();
    let (mut means, mut epoch) = (vec![Mean::default(); kinds.values().len()], 0);
    for launch in launches {
        let mean = &mut means[kind_of[launch.work as usize]];
        if let Some(time) = launch.time {
            if mean.epoch != epoch {
                *mean = Mean { epoch, ..Mean::default() };
            }
            mean.total_ns = mean.total_ns.saturating_add(time.duration_ns());
            mean.count += 1;
        } else if launch.call.is_some_and(|call| !switches.is_on_for(call)) {
            let estimated_ns = mean.total_ns.saturating_add(mean.count / 2).checked_div(mean.count);
            launch.work = setups.intern(Setup { estimated_ns, ..setups[launch.work] });
            epoch += 1;
        }
    }
}

impl Untimed {
    fn new(
        trace: &Trace,
        launches: Range<usize>,
        sample: &[Launch],
        timed: Option<&Spans>,
    ) -> Option<Self> {
        let own = &trace.launches[launches.clone()];
        let (first, last) = (trace.call_of(own.first()?)?, trace.call_of(own.last()?)?);
        let launching = Span { start_ns: first.time.start_ns, end_ns: last.time.start_ns };
        let estimates = own.iter().filter_map(|launch| trace.setup(launch).estimated_ns);
        let work_ns = estimates.fold(0, u64::saturating_add);
        let alone_ns = (work_ns as f64 * covered_share(sample)) as u64;

        let next_wait = next_wait(trace, last.id, trace.launches.get(launches.end));
        let queued_ns =
            sample.iter().filter_map(|launch| launch.time).map(|time| time.end_ns).max();
        let begun_ns = first.time.start_ns.max(queued_ns.unwrap_or(0));
        let expected_end_ns = begun_ns.saturating_add(alone_ns).max(last.time.end_ns);
        let end_ns = match next_wait {
            Some(next) if next.duration_ns() > MAX_BRIEF_WAIT_NS => next.end_ns,
            Some(next) => expected_end_ns.min(next.end_ns),
            None => expected_end_ns,
        };
        let time = Span { start_ns: begun_ns.min(end_ns), end_ns };

        let free_ns = |span: Span| span.duration_ns() - timed.map_or(0, |timed| timed.within(span));
        // A launch that waits for room in the queue is the last, as the agent times the next.
        let waited_ns =
            next_wait.into_iter().chain([last.time]).map(free_ns).fold(0, u64::saturating_add);
        let free_share = free_ns(time) as f64 / time.duration_ns().max(1) as f64;
        Some(Self {
            launches,
            device: own[0].device,
            launching,
            time,
            work_ns,
            busy_ns: (alone_ns.min(time.duration_ns()) as f64 * free_share) as u64,
            unexplained_ns: waited_ns.saturating_sub(alone_ns),
        })
    }
}

/// Of the kernels' summed times, the share in which their devices were busy.
fn covered_share(launches: &[Launch]) -> f64 {
    let mut by_device = BTreeMap::<_, Vec<Span>>::new();
    for launch in launches {
        by_device.entry(launch.device).or_default().extend(launch.time);
    }
    let summed_ns: f64 = by_device.values().flatten().map(|time| time.duration_ns() as f64).sum();
    by_device.into_values().map(|times| covered(times) as f64).sum::<f64>() / summed_ns.max(1.0)
}

/// The first thing after that call to wait for the device: another call, or else the next kernel.
fn next_wait(trace: &Trace, after: CallId, next: Option<&Launch>) -> Option<Span> {
    let next_call = next.and_then(|launch| trace.call_of(launch));
    let later = &trace.calls[trace.calls.partition_point(|call| call.id <= after)..];
    let mut between = later.iter().take_while(|call| next_call.is_none_or(|it| call.id < it.id));
    let waits = |name: &str| {
        name.ends_with("Synchronize")
            || (name.starts_with("cuMemcpy") || name.starts_with("cuMemFree"))
                && !name.ends_with("Async")
    };
    let in_call = between.find(|call| waits(trace.names.text(call.name))).map(|call| call.time);
    in_call
        .or_else(|| Some(Span { start_ns: next_call?.time.start_ns, end_ns: next?.time?.start_ns }))
}
