//! What a call follows on the host.
//!
//! As a rule, that is its thread's previous call. But threads hand work to each other in ways that no
//! call shows: PyTorch's main thread sleeps while another runs the backward pass. So after a long gap
//! in which the thread was not seen running, a call follows the latest call of any thread. It does so
//! too where a framework's thread has copied for it meanwhile, as JAX's upload a call's arguments.

use rustc_hash::FxHashMap;
use warplens_record::CallClass;

use super::gaps::MIN_LONG_GAP_NS;
use super::streams::Moment;
use crate::origins::host;
use crate::trace::{Call, Span, Trace};

#[derive(Default)]
pub struct Threads {
    own: FxHashMap<u32, Moment>,
    /// The latest start or end of a call, and the ends that are still to come.
    latest: Option<Moment>,
    ahead: Vec<Moment>,
    /// When a framework's own thread last began a copy.
    served_ns: u64,
}

impl Threads {
    /// What the gap before the call begins with; and the thread's previous call, if that is not it.
    pub fn before(
        &mut self,
        trace: &Trace,
        call: &Call,
        is_python: bool,
    ) -> (Option<Moment>, Option<Moment>) {
        let (start_ns, served_ns) = (call.time.start_ns, self.served_ns);
        if is_python && is_frameworks_copy(trace, call) {
            self.served_ns = start_ns;
        }
        let passed = self.ahead.extract_if(.., |moment| moment.time_ns <= start_ns);
        self.latest = self.latest.into_iter().chain(passed).max_by_key(|moment| moment.time_ns);
        let Some(&own) = self.own.get(&call.tid) else { return (self.latest, None) };
        let gap = Span { start_ns: own.time_ns, end_ns: start_ns };
        let is_handed_over = gap.duration_ns() >= MIN_LONG_GAP_NS
            && self.latest.is_some_and(|latest| latest.time_ns > own.time_ns)
            && (served_ns > own.time_ns || !was_running(trace, call.tid, gap));
        if is_handed_over { (self.latest, Some(own)) } else { (Some(own), None) }
    }

    pub fn add(&mut self, tid: u32, start: Moment, end: Moment) {
        self.own.insert(tid, end);
        self.ahead.extend([start, end]);
    }

    /// The end of the last call.
    pub fn last(&self) -> Option<Moment> {
        self.own.values().copied().max_by_key(|moment| (moment.time_ns, moment.node))
    }
}

fn is_frameworks_copy(trace: &Trace, call: &Call) -> bool {
    let signature = trace.signature(call);
    signature.class == CallClass::Copy
        && call.tid != trace.process.pid
        && signature.stack.is_none_or(|stack| !trace.stacks.has_python(stack))
}

/// One sample may be of the moment before the thread fell asleep.
fn was_running(trace: &Trace, tid: u32, time: Span) -> bool {
    let samples = || host::during(trace, time).iter().filter(|sample| sample.tid == tid);
    let running = samples().filter(|sample| sample.is_running).count();
    running >= 2 && 2 * running > samples().count()
}
