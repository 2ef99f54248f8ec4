//! Spells the names and figures in findings.

const MAX_NAME_CHARS: usize = 20;

/// Quotes one of the program's names, cut short enough for a heading.
pub fn quoted(name: &str) -> String {
    match name.char_indices().nth(MAX_NAME_CHARS) {
        Some((end, _)) => format!("`{}…`", &name[..end]),
        None => format!("`{name}`"),
    }
}

pub fn percent(part_ns: u64, whole_ns: u64) -> String {
    format!("{:.0}%", 100.0 * part_ns as f64 / whole_ns.max(1) as f64)
}

/// Divides and rounds to one decimal. A whole result prints without a trailing ".0".
pub fn ratio(numerator: f64, denominator: f64) -> f64 {
    (numerator / denominator * 10.0).round() / 10.0
}
