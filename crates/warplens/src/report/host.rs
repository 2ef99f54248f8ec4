//! The table of the lines that the host was on while the GPU waited.

use warplens_analysis::Summary;
use warplens_analysis::origins::HostLine;

use super::{Layout, Length, text};
use crate::table::Align;
use crate::units::{about, duration};

const MAX_ROWS: usize = 3;
const FIGURES_WIDTH: usize = 28;
const MIN_LINE_WIDTH: usize = 22;
/// Fewer samples than this on a line may be chance.
const MIN_SAMPLES: u64 = 10;
/// A line is shown if it took this share of the time that the GPU was busy.
const MIN_SHARE: f64 = 0.05;

pub fn section(summary: &Summary, layout: Layout) -> Vec<String> {
    let least_ns = (summary.time.gpu_busy_ns.unwrap_or(0) as f64 * MIN_SHARE) as u64;
    let has_times = summary.host_lines.iter().any(|line| line.has_gpu_times);
    let matters = |line: &&HostLine| {
        // An emulated device runs on the host's threads, so their native code is mostly its own.
        let is_the_programs = line.is_python || !summary.emulated && line.function.is_some();
        is_the_programs
            && line.has_gpu_times == has_times
            && line.samples >= MIN_SAMPLES
            && (layout.length != Length::Screen || !line.is_import && line.total_ns() >= least_ns)
    };
    let shown: Vec<_> =
        summary.host_lines.iter().filter(matters).take(layout.rows(MAX_ROWS)).collect();
    if shown.is_empty() {
        return Vec::new();
    }
    let row = |line: &&HostLine| {
        let prefix = text::process_prefix(summary, line.process)
            + if line.is_worker { "in workers: " } else { "" };
        let width =
            layout.line_width().saturating_sub(FIGURES_WIDTH + prefix.len()).max(MIN_LINE_WIDTH);
        let time = |ns| if ns > 0 { about(true, duration(ns)) } else { String::new() };
        let place =
            layout.line_or_function(line.location.as_ref(), line.function.as_deref(), width);
        vec![prefix + &place, time(line.running_ns), time(line.blocked_ns)]
    };
    let title = if has_times { "While the GPU waited, the host was at" } else { "The host was at" };
    let columns = [(title, Align::Left), ("running", Align::Right), ("blocked", Align::Right)];
    layout.table(&columns, shown.iter().map(row))
}
