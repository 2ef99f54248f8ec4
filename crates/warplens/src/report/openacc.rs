//! The variables that OpenACC moved, by line.

use warplens_analysis::{MotionSummary, Summary};

use super::text;
use crate::table::{self, Align};
use crate::units::{UNKNOWN, bytes, count};

const MAX_ROWS: usize = 4;
const NAME_WIDTH: usize = 24;
const COLUMNS: [(&str, Align); 6] = [
    ("Data motion", Align::Left),
    ("variable", Align::Left),
    ("how", Align::Left),
    ("copies", Align::Right),
    ("to device", Align::Right),
    ("to host", Align::Right),
];

pub fn section(summary: &Summary) -> Vec<String> {
    let Some(openacc) = &summary.openacc else { return Vec::new() };
    let rows = &openacc.data_motion;
    let mut heading = format!("OpenACC: {}", count(openacc.constructs, "construct", "constructs"));
    if rows.iter().any(|row| row.predicted) {
        heading += ". The host device copies nothing; `predicted` is what a GPU would copy";
    }
    let mut lines = vec![heading];
    if !rows.is_empty() {
        let shown = rows.iter().take(MAX_ROWS).map(|row| cells(summary, row));
        lines.extend(table::render(&COLUMNS, shown));
    }
    if rows.len() > MAX_ROWS {
        lines.push(format!("{} more: query the `data_motion` view", rows.len() - MAX_ROWS));
    }
    lines
}

fn cells(summary: &Summary, row: &MotionSummary) -> Vec<String> {
    let address = || text::clip(row.address.as_deref().unwrap_or(UNKNOWN), NAME_WIDTH);
    let process = text::process_prefix(summary, row.process);
    let how = if row.implicit { "implicit" } else { "explicit" };
    vec![
        process + &row.location.as_ref().map_or_else(address, text::place),
        text::clip(row.variable.as_deref().unwrap_or(UNKNOWN), NAME_WIDTH),
        if row.predicted { format!("{how}, predicted") } else { how.into() },
        row.copies.to_string(),
        bytes(row.to_device_bytes),
        bytes(row.to_host_bytes),
    ]
}
