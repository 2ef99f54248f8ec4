//! What a driver call cost the program, apart from waiting for kernels, which it would do anyway.

use rustc_hash::FxHashMap;
use warplens_record::CallId;

use crate::trace::{Span, Spans, Trace};

/// Without kernel times, a call that takes longer than this is taken to have waited.
const UNTIMED_BASE_NS: u64 = 50_000;
const UNTIMED_BYTES_PER_NS: u64 = 2;

pub struct Prices<'a> {
    trace: &'a Trace,
    /// While any kernel ran; in order, and apart.
    busy: Vec<Span>,
    has_untimed_kernels: bool,
    on_device_ns: FxHashMap<CallId, u64>,
}

impl<'a> Prices<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let kernels = || trace.launches.iter().filter_map(|launch| launch.time());
        let has_untimed_kernels = kernels().next().is_none() && !trace.launches.is_empty();
        let busy = Spans::new(kernels().chain(trace.untimed.iter().map(|it| it.time))).into_vec();
        let timed =
            trace.transfers.iter().filter_map(|it| Some((it.call()?, it.time()?.duration_ns())));
        Self { trace, busy, has_untimed_kernels, on_device_ns: timed.collect() }
    }

    /// Absent on the emulator, whose times say nothing of a GPU's.
    pub fn of(&self, call: Option<CallId>, bytes: u64) -> Option<u64> {
        let time = self.trace.call(call?).filter(|_| !self.trace.emulated)?.time;
        let ended = self.busy.partition_point(|kernel| kernel.end_ns <= time.end_ns);
        let free_ns = self.busy[..ended].last().map_or(0, |kernel| kernel.end_ns);
        let own_ns = time.end_ns - time.start_ns.max(free_ns);
        Some(match self.has_untimed_kernels {
            true => own_ns.min(UNTIMED_BASE_NS + bytes / UNTIMED_BYTES_PER_NS),
            false => own_ns.max(self.on_device(call?).unwrap_or(0)),
        })
    }

    pub fn on_device(&self, call: CallId) -> Option<u64> {
        self.on_device_ns.get(&call).copied()
    }

    /// Whether a kernel that began earlier was still running when the call returned.
    pub fn overlaps_a_kernel(&self, call: CallId) -> bool {
        self.trace.call(call).is_some_and(|call| {
            let ended = self.busy.partition_point(|kernel| kernel.end_ns <= call.time.end_ns);
            self.busy.get(ended).is_some_and(|kernel| kernel.start_ns <= call.time.end_ns)
        })
    }
}
