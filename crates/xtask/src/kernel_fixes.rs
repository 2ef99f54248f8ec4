//! What a kernel's first finding says that its fix saves, beside what the fix really saves.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::bench::{Bench, Under};
use crate::document::table;
use crate::figures::before;

const CASES: [(&str, &[&str]); 2] = [
    (
        "mistakes.cu",
        &["atomic", "fp64", "local", "reuse", "occupancy", "structs", "phases", "harmless"],
    ),
    (
        "more_mistakes.cu",
        &["bins", "split", "spills", "wave", "tiny", "banks", "columns", "library", "data"],
    ),
];
const COLUMNS: [&str; 6] = [
    "Kernel",
    "Bound by",
    "First finding",
    "Predicted saving",
    "Real saving",
    "Largest saving in the fixed kernel",
];

pub fn measure(bench: &Bench) -> Result<String> {
    let cases = CASES.iter().flat_map(|&(file, names)| names.iter().map(move |name| (file, name)));
    Ok(table(
        COLUMNS,
        cases.map(|(file, name)| row(bench, file, name)).collect::<Result<Vec<_>>>()?,
    ))
}

/// The kind of the longest kernel's first finding, and its share of that kernel's time.
fn first_finding(report: &Value) -> Option<(&str, f64)> {
    let kernel = &report["kernels"][0];
    let is_own = |it: &&Value| it["kernel"] == kernel["name"] && it["kind"] != "launch_bound";
    let finding = report["findings"].as_array()?.iter().find(is_own)?;
    Some((
        finding["kind"].as_str()?,
        finding["saving_ns"].as_f64()? / kernel["time"]["total_ns"].as_f64()?,
    ))
}

fn row(bench: &Bench, file: &str, name: &str) -> Result<[String; 6]> {
    let run = |arguments: &[&str]| -> Result<_> {
        let program = bench.workload(file, arguments)?;
        bench.run(Under::Warplens(&["-q"]), &program)?;
        Ok((
            bench.report()?,
            before(&bench.run(Under::Nothing, &program)?.output, "ms per launch")?,
        ))
    };
    let ((report, time), (fixed, fixed_time)) = (run(&[name])?, run(&[name, "fixed"])?);
    let (limit, percent) =
        (&report["kernels"][0]["limit"], |share: f64| format!("{:.0}%", 100.0 * share));
    let verdict = limit["bound_by"].as_str().zip(limit["share_of_peak"].as_f64());
    let (unit, share) = verdict.with_context(|| format!("`{name}` has no verdict"))?;
    let [first, left] = [&report, &fixed].map(first_finding);
    Ok([
        format!("`{name}`"),
        format!("`{unit}`, {}", percent(share)),
        first.map_or("None".into(), |(kind, _)| format!("`{kind}`")),
        first.map_or(String::new(), |(_, share)| percent(share)),
        percent(1.0 - fixed_time / time),
        left.map_or("None".into(), |(_, share)| percent(share)),
    ])
}
