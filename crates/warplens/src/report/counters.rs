//! The table of what the GPU's own counters measured.

use warplens_analysis::{CounterSummary, StallSummary, Summary};

use super::text;
use crate::table::{self, Align};
use crate::units::{count, or_unknown, percent};

const MAX_KERNELS: usize = 8;
/// A second reason is shown if it is at least this part of the first.
const MIN_SECOND_SHARE: f64 = 0.5;
/// With fewer samples, a share may be off by more than ten points.
const MIN_SAMPLES: u64 = 100;
const COLUMNS: [(&str, Align); 7] = [
    ("Counters", Align::Left),
    ("occupancy", Align::Right),
    ("L1 hit", Align::Right),
    ("L2 hit", Align::Right),
    ("stalled", Align::Right),
    ("waiting for", Align::Left),
    ("mostly at", Align::Left),
];

pub fn section(summary: &Summary) -> Vec<String> {
    if summary.counters.is_empty() {
        return Vec::new();
    }
    let shown = || summary.counters.iter().take(MAX_KERNELS);
    let mut lines = table::render(&COLUMNS, shown().flat_map(|kernel| rows(summary, kernel)));
    for line in &mut lines[1..] {
        *line = text::clip(line, super::WIDTH);
    }
    if let others @ 1.. = summary.counters.len().saturating_sub(MAX_KERNELS) {
        lines.push(count(others, "more kernel", "more kernels") + " in the view `kernel_counters`");
    }
    if shown().any(|kernel| kernel.measured_ns == 0) {
        lines.push(
            "Occupancy and hit rates need a kernel that runs five times or more, and alone for 40 µs."
                .into(),
        );
    }
    lines
}

fn rows(summary: &Summary, kernel: &CounterSummary) -> Vec<Vec<String>> {
    let mut start = vec![text::kernel(summary, kernel.process, &kernel.short_name, 16)];
    let shares = [kernel.achieved_occupancy, kernel.l1_hit_rate, kernel.l2_hit_rate];
    start.extend(shares.map(|share| or_unknown(share, percent)));
    let Some(main) = kernel.stalls.first().filter(|_| kernel.samples >= MIN_SAMPLES) else {
        let unknown = [or_unknown(None, percent), "too few samples".into(), String::new()];
        return vec![[start, unknown.into()].concat()];
    };
    let second = kernel.stalls.get(1).filter(|it| it.share >= MIN_SECOND_SHARE * main.share);
    let second = second.map(|stall| [vec![String::new(); start.len()], cells(stall)].concat());
    [[start, cells(main)].concat()].into_iter().chain(second).collect()
}

fn cells(stall: &StallSummary) -> Vec<String> {
    let place = stall.location.as_ref().map_or(String::new(), text::place);
    vec![percent(stall.share), stall.waits_for.unwrap_or(&stall.reason).into(), place]
}
