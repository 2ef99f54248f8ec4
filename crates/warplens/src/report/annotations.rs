//! The tables of NVTX ranges and of a pipeline's tasks.

use warplens_analysis::{RangeSummary, Summary, TaskSummary};

use super::text;
use crate::table::{self, Align};
use crate::units::{about, count, duration, or_unknown, percent};

const MAX_RANGES: usize = 6;
const MAX_TASKS: usize = 8;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn ranges(summary: &Summary) -> Vec<String> {
    let ranges: Vec<_> = summary.ranges.iter().filter(|range| !range.is_task_state).collect();
    let used_gpu = summary.launches + summary.copies + summary.memsets > 0;
    let columns = ["count", "host time", "launches", "GPU time"];
    let shown = if used_gpu { columns.len() } else { 2 };
    let row = |range: &&RangeSummary| {
        let domain = range.domain.as_ref().map(|domain| format!("@{domain}")).unwrap_or_default();
        let name = range.name.as_deref().unwrap_or("(unnamed)").to_owned() + &domain;
        let with_probes = if range.includes_probes { "*" } else { "" };
        let cells = [
            text::clip(&name, 50),
            range.count.to_string(),
            or_unknown(range.host_ns.filter(|_| !summary.emulated), duration),
            range.launches.to_string(),
            or_unknown(range.gpu_ns.filter(|_| !summary.emulated), |ns| {
                about(range.estimated, duration(ns)) + with_probes
            }),
        ];
        cells[..=shown].to_vec()
    };
    let mut lines = listing("Range", &columns[..shown], ranges.iter().map(row), MAX_RANGES);
    lines.extend(
        (summary.marks > 0).then(|| count(summary.marks, "mark", "marks") + " in the `marks` view"),
    );
    lines
}

pub fn tasks(summary: &Summary) -> Vec<String> {
    let columns = ["threads", "items", "executing", "waiting", "for memory", "queue", "over time"];
    let row = |task: &TaskSummary| {
        let longest = task.longest_queue.unwrap_or(0).max(1) as f64;
        let bar =
            |size: u64| BARS[(size as f64 / longest * (BARS.len() - 1) as f64).ceil() as usize];
        vec![
            text::kernel(summary, task.process, &task.name, 22),
            task.threads.to_string(),
            task.items.to_string(),
            percent(task.executing),
            percent(task.waiting),
            percent(task.waiting_for_memory),
            or_unknown(task.longest_queue, |size| size.to_string()),
            task.queue.iter().map(|size| size.map_or(' ', bar)).collect(),
        ]
    };
    listing("Task", &columns, summary.tasks.iter().map(row), MAX_TASKS)
}

pub fn oddities(summary: &Summary) -> Vec<String> {
    let counts: Vec<_> =
        summary.oddities.iter().map(|(kind, count)| format!("{kind} ×{count}")).collect();
    if counts.is_empty() {
        return Vec::new();
    }
    text::wrap(&format!("NVTX oddities: {}.", counts.join(", ")))
}

/// The first rows under a header, or nothing if there are none.
fn listing(
    title: &str,
    figures: &[&str],
    rows: impl ExactSizeIterator<Item = Vec<String>>,
    most: usize,
) -> Vec<String> {
    let all = rows.len();
    if all == 0 {
        return Vec::new();
    }
    let figures = figures.iter().map(|&title| (title, Align::Right));
    let columns: Vec<_> = [(title, Align::Left)].into_iter().chain(figures).collect();
    let mut lines = table::render(&columns, rows.take(most));
    lines.extend((all > most).then(|| format!("{} more in `report --json`", all - most)));
    lines
}
