//! A fault on the GPU, after which its context does nothing more.

use std::collections::BTreeSet;

use super::missing::list;
use crate::trace::Trace;

/// The `CUresult`s that every later call gets too.
const FAULTS: [(u32, &str); 10] = [
    (214, "an uncorrectable memory error"),
    (700, "an illegal address"),
    (702, "a timeout"),
    (710, "a failed assertion"),
    (714, "a stack error"),
    (715, "an illegal instruction"),
    (716, "a misaligned address"),
    (717, "an address in the wrong space"),
    (718, "a jump out of the code"),
    (719, "a failed launch"),
];

/// A line for each process's first, without repeats.
pub fn lines(traces: &[Trace]) -> BTreeSet<String> {
    traces.iter().filter_map(first).collect()
}

fn first(trace: &Trace) -> Option<String> {
    let mut failed = trace.calls.iter().filter(|call| call.status != 0);
    let (call, (_, fault)) =
        failed.find_map(|call| Some(call).zip(FAULTS.iter().find(|it| it.0 == call.status)))?;
    let last = trace.launches.iter().rfind(|launch| launch.call().is_some_and(|id| id <= call.id));
    let last = last.map(|launch| list([trace.kernel_name(launch).short.as_str()].into()));
    let place = last.map(|kernel| format!(", in {kernel} or before")).unwrap_or_default();
    Some(format!("The GPU faulted with {fault}{place}: unfinished work has no times or counts."))
}
