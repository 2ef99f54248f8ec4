//! The lines that say that a storm of launches was timed only in part.

use crate::trace::Trace;

/// A shorter wait may be the system's doing.
const MIN_UNEXPLAINED_NS: u64 = 10_000_000;

pub fn lines(traces: &[Trace]) -> Vec<String> {
    let estimated: usize = traces.iter().map(Trace::estimated_launches).sum();
    if estimated == 0 {
        return Vec::new();
    }
    let all: usize = traces.iter().map(|trace| trace.launches.len()).sum();
    let mut lines = vec![format!(
        "In a storm, the times of {estimated} of {all} launches are estimated: `--time-all` times each."
    )];
    let waits = traces.iter().flat_map(|trace| &trace.untimed).map(|it| it.unexplained_ns);
    let unexplained_ns = waits.filter(|&ns| ns >= MIN_UNEXPLAINED_NS).reduce(u64::saturating_add);
    lines.extend(unexplained_ns.map(|ns| {
        let ms = ns / 1_000_000;
        format!(
            "The host waited {ms} ms longer than those estimates explain, so they may be too low."
        )
    }));
    lines
}
