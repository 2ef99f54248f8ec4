//! Joins the rows that a reader takes as one piece of work.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use warplens_record::Family;

use super::OriginSummary;

/// An operator with more shapes than this on one line has one row for them all, marked `+`.
const MAX_SHAPES: usize = 8;

/// Joins a line's elementwise operators on tensors of one size, and calls that differ only in strides
/// or in ever-changing sizes. Longest first.
pub fn merge_for_reading(rows: &[OriginSummary]) -> Vec<OriginSummary> {
    let line = |row: &OriginSummary| {
        (row.process, row.location.clone(), row.function.clone(), row.backward)
    };
    let mut operators = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for row in rows {
        let subject = match row.family {
            Family::Elementwise if !row.label.contains(" in ") => Err(&row.layer),
            family => Ok((&row.label, family as u8)),
        };
        let shapes = operators.entry((line(row), subject)).or_default();
        shapes.entry(&row.arguments).or_default().push(row);
    }
    let mut merged = Vec::new();
    for shapes in operators.into_values() {
        if shapes.len() > MAX_SHAPES {
            let mut row = join(&shapes.into_values().concat());
            row.arguments += "+";
            merged.push(row);
        } else {
            merged.extend(shapes.values().map(|alike| join(alike)));
        }
    }
    merged.sort_by_key(|row| Reverse((row.gpu_ns, row.launches)));
    merged
}

fn join(rows: &[&OriginSummary]) -> OriginSummary {
    let longest =
        rows.iter().copied().fold(rows[0], |a, b| if b.gpu_ns > a.gpu_ns { b } else { a });
    let mut joined = OriginSummary {
        count: rows.iter().map(|row| row.count).sum(),
        launches: rows.iter().map(|row| row.launches).sum(),
        gpu_ns: OriginSummary::total_gpu_ns(rows),
        estimated: rows.iter().any(|row| row.estimated),
        flops: rows.iter().map(|row| row.flops).sum(),
        bytes: rows.iter().map(|row| row.bytes).sum(),
        ..longest.clone()
    };
    if !rows.iter().map(|row| &row.label).all_equal() {
        // The rarest operator is taken to run once each time that the line does.
        let calls = rows.iter().map(|row| (&row.label, row.count)).into_grouping_map().sum();
        let runs = calls.into_values().min().unwrap_or(0).max(1);
        joined.label = format!("{} elementwise kernels", (joined.count + runs / 2) / runs);
    }
    joined.work_out_speed();
    joined
}
