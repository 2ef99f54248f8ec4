//! The table of the source lines that waste the most.

use warplens_analysis::{LineSummary, Summary};

use super::{WIDTH, text};
use crate::table::{self, Align};
use crate::units::{about, duration, or_unknown, percent};

const MAX_LINES: usize = 3;
const TIME_COLUMN: usize = 2;
const COLUMNS: [(&str, Align); 7] = [
    ("Worst lines", Align::Left),
    ("kernel", Align::Left),
    ("wasted", Align::Right),
    ("sect/req", Align::Right),
    ("wave/req", Align::Right),
    ("lanes", Align::Right),
    ("source", Align::Left),
];

pub fn section(summary: &Summary) -> Vec<String> {
    if summary.lines.is_empty() {
        return Vec::new();
    }
    let row = |line: &LineSummary| {
        let ratio = |value: f64| about(line.estimated, format!("{value:.1}"));
        let mut cells = vec![
            text::place(&line.location),
            text::kernel(summary, line.process, &line.short_kernel, 16),
            or_unknown(line.wasted_ns, |ns| about(true, duration(ns))),
            or_unknown(line.sectors_per_request, ratio),
            or_unknown(line.wavefronts_per_request, ratio),
            or_unknown(line.active_lanes, |share| about(line.estimated, percent(share))),
            text::source(&line.location),
        ];
        if summary.emulated {
            cells.remove(TIME_COLUMN);
        }
        cells
    };
    let mut columns = COLUMNS.to_vec();
    if summary.emulated {
        columns.remove(TIME_COLUMN);
    }
    let mut lines = table::render(&columns, summary.lines.iter().take(MAX_LINES).map(row));
    for line in &mut lines[1..] {
        *line = text::clip(line, WIDTH);
    }
    lines
}
