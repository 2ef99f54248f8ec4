//! The peak of device memory, and the request that did not fit.

use warplens_analysis::Summary;
use warplens_analysis::origins::{DeviceMemory, Holder};

use super::{WIDTH, text};
use crate::terminal::BOLD;
use crate::units::bytes;

const MAX_HOLDERS_AT_PEAK: usize = 3;
const MAX_HOLDERS_AT_FAILURE: usize = 5;
/// A smaller peak is of no concern on any GPU.
const MIN_PEAK_BYTES: u64 = 64 << 20;

/// The device with the highest peak.
pub fn section(summary: &Summary) -> Vec<String> {
    let highest = summary.memory.iter().max_by_key(|memory| memory.peak_bytes);
    let Some(memory) = highest.filter(|it| it.out_of_memory.is_none()) else { return Vec::new() };
    if memory.peak_bytes < MIN_PEAK_BYTES && memory.reserved_bytes.is_none() {
        return Vec::new();
    }
    let mut lines = vec![format!(
        "{BOLD}Peak memory{BOLD:#}{}  {}",
        device(summary, memory),
        usage(memory.peak_bytes, memory.reserved_bytes)
    )];
    let with_lines = memory.holders.iter().filter(|holder| holder.location.is_some());
    lines.extend(with_lines.take(MAX_HOLDERS_AT_PEAK).map(held));
    lines
}

/// The first device that ran out of memory.
pub fn failure(summary: &Summary) -> Vec<String> {
    let failed = summary.memory.iter().find_map(|it| Some((it, it.out_of_memory.as_ref()?)));
    let Some((memory, failure)) = failed else { return Vec::new() };
    let mut lines = vec![
        format!("{BOLD}Out of memory{}: this request was refused{BOLD:#}", device(summary, memory)),
        held(&failure.request),
        format!("With {}, allocated most by", usage(failure.used_bytes, failure.reserved_bytes)),
    ];
    lines.extend(failure.holders.iter().take(MAX_HOLDERS_AT_FAILURE).map(held));
    lines.truncate(if failure.holders.is_empty() { 2 } else { lines.len() });
    lines
}

fn device(summary: &Summary, memory: &DeviceMemory) -> String {
    let process = text::process_prefix(summary, memory.process);
    if summary.memory.len() > 1 {
        format!(" on {process}GPU {}", memory.device)
    } else {
        String::new()
    }
}

fn usage(used_bytes: u64, reserved_bytes: Option<u64>) -> String {
    match reserved_bytes {
        Some(reserved) => format!(
            "{} in tensors, of {} that PyTorch reserved",
            bytes(used_bytes),
            bytes(reserved)
        ),
        None => format!("{} in use", bytes(used_bytes)),
    }
}

fn held(holder: &Holder) -> String {
    let start = format!(
        "  {:>9}  {}",
        bytes(holder.bytes),
        if holder.backward { "backward of " } else { "" }
    );
    let width = WIDTH - start.len();
    start + &text::line_or_function(holder.location.as_ref(), holder.function.as_deref(), width)
}
