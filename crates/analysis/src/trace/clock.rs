//! Corrects device times that come before the calls that caused them.
//!
//! CUPTI converts the device's clock to the host's, and may be off by some microseconds. An error
//! that much work shows is the clock's, and all of that device's work is moved by it. Whatever is
//! still early is moved by itself, along with what it would then overlap in its stream.

use bytemuck::Pod;
use rustc_hash::FxHashMap;

use super::call::find_call;
use super::{Call, Operation, Span, Trace};
use crate::parallel;
use crate::store::Column;

/// A kernel that starts this long before a call is not that call's, or its start is nonsense.
pub const MAX_CLOCK_ERROR_NS: u64 = 5_000_000;
/// An error is the clock's if more operations than this show it, a tenth of the early ones, and a
/// hundredth of all.
const MAX_OUTLIERS: usize = 2;

#[derive(Default)]
struct Errors {
    operations: usize,
    leads_ns: Column<u64>,
}

#[inline]
pub fn call_start<Work: Pod>(operation: &Operation<Work>, calls: &[Call]) -> Option<u64> {
    Some(find_call(calls, operation.call()?)?.time.start_ns)
}

/// When the host asked for it; failing that, when it began. Operations are sorted by this.
#[inline(always)]
pub fn asked_ns<Work: Pod>(operation: &Operation<Work>, calls: &[Call]) -> u64 {
    let started_ns = || operation.time().map(|time| time.start_ns);
    call_start(operation, calls).or_else(started_ns).unwrap_or(u64::MAX)
}

/// The launches and the transfers are each in the order of their calls.
pub fn correct(trace: &mut Trace) {
    let Trace { launches, transfers, calls, .. } = trace;
    let mut devices = FxHashMap::<Option<u32>, Errors>::default();
    let (early, late) = launches.split_at(launches.len() / 2);
    let (early, late) = parallel::join(|| measure(early, calls), || measure(late, calls));
    for (device, Errors { operations, leads_ns }) in
        early.into_iter().chain(late).chain(measure(transfers, calls))
    {
        let errors = devices.entry(device).or_default();
        errors.operations += operations;
        errors.leads_ns.extend_from_slice(&leads_ns);
    }
    if devices.values().all(|errors| errors.leads_ns.is_empty()) {
        return;
    }
    let shifts = devices.into_iter().map(|(device, errors)| (device, errors.shift_ns())).collect();
    let mut mover = Mover { calls, shifts, pushed: FxHashMap::default() };
    let mut transfers = transfers.iter_mut().peekable();
    for launch in launches {
        while let Some(transfer) = transfers.next_if(|transfer| transfer.call() < launch.call()) {
            mover.correct(transfer);
        }
        mover.correct(launch);
    }
    transfers.for_each(|transfer| mover.correct(transfer));
}

fn measure<Work: Pod>(
    operations: &[Operation<Work>],
    calls: &[Call],
) -> FxHashMap<Option<u32>, Errors> {
    let mut devices = FxHashMap::<_, Errors>::default();
    for run in operations.chunk_by(|a, b| a.device() == b.device()) {
        let errors = devices.entry(run[0].device()).or_default();
        let lead = |it: &Operation<Work>| {
            let start_ns = it.time()?.start_ns;
            call_start(it, calls)?.checked_sub(start_ns)
        };
        errors.operations += run.len();
        errors.leads_ns.extend(run.iter().filter_map(lead).filter(|&ns| ns > 0));
    }
    devices
}

impl Errors {
    fn shift_ns(mut self) -> u64 {
        let outliers = MAX_OUTLIERS.max(self.leads_ns.len() / 10).max(self.operations / 100);
        let rank = self.leads_ns.len().checked_sub(outliers + 1);
        rank.map_or(0, |rank| *self.leads_ns.select_nth_unstable(rank).1)
    }
}

struct Mover<'a> {
    calls: &'a [Call],
    shifts: FxHashMap<Option<u32>, u64>,
    /// By device and stream, if its last work was moved by itself: where that ended, and ends now.
    pushed: FxHashMap<(Option<u32>, Option<u32>), (u64, u64)>,
}

impl Mover<'_> {
    fn correct<Work: Pod>(&mut self, operation: &mut Operation<Work>) {
        operation.delay(self.shifts[&operation.device()]);
        let Some(Span { start_ns, end_ns }) = operation.time() else { return };
        let called_ns = call_start(operation, self.calls).unwrap_or(0);
        if called_ns.saturating_sub(start_ns) > MAX_CLOCK_ERROR_NS && end_ns > called_ns {
            // Only its start is early, so its duration is wrong too.
            return operation.forget_time();
        }
        let stream = (operation.device(), operation.stream());
        let before = if self.pushed.is_empty() { None } else { self.pushed.remove(&stream) };
        let free_ns = before.filter(|&(old_ns, _)| old_ns <= start_ns).map_or(0, |before| before.1);
        if let delay_ns @ 1.. = called_ns.max(free_ns).saturating_sub(start_ns) {
            operation.delay(delay_ns);
            self.pushed.insert(stream, (end_ns, end_ns.saturating_add(delay_ns)));
        }
    }
}
