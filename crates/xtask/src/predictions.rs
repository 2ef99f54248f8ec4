//! What the first finding says that its fix saves, beside what the fix really saves.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::bench::{Bench, Under};
use crate::document::table;
use crate::figures::before;

const MISTAKES: [&str; 8] =
    ["fp32", "ragged", "layout", "unfused", "sync", "loader", "churn", "strided"];
const LOOPS: [&str; 3] = ["tiny", "upload", "casts"];
const MODELS: [&str; 7] = ["bert", "llama", "t5", "vgg", "regnet", "vit", "densenet"];
const FLAX_JOBS: [&str; 4] = ["augmented", "logged", "eager", "precise"];
const LATER_JAX_JOBS: [&str; 3] = ["solve", "masked", "watched"];

const COLUMNS: [&str; 8] = [
    "Job",
    "First finding",
    "Step",
    "Replayed",
    "Without warplens",
    "Bare",
    "Predicted saving",
    "Real saving",
];

/// How a job is told to do without its mistake.
#[derive(Clone, Copy)]
enum Fix {
    Fixed,
    /// By the kind of the finding whose advice it is to follow.
    Advice,
}

pub fn of_mistakes(bench: &Bench) -> Result<String> {
    let jobs = [("training.py", &MISTAKES[..]), ("loops.py", &LOOPS)];
    measure(bench, &jobs, Fix::Fixed)
}

pub fn of_models(bench: &Bench) -> Result<String> {
    measure(bench, &[("advised.py", &MODELS)], Fix::Advice)
}

pub fn of_jax(bench: &Bench) -> Result<String> {
    let jobs = [("advised_jax.py", &FLAX_JOBS[..]), ("advised_jax_more.py", &["generate"])];
    measure(bench, &jobs, Fix::Advice)
}

pub fn of_later_jax(bench: &Bench) -> Result<String> {
    measure(bench, &[("advised_jax_more.py", &LATER_JAX_JOBS)], Fix::Advice)
}

fn measure(bench: &Bench, jobs: &[(&str, &[&str])], fix: Fix) -> Result<String> {
    let each = jobs.iter().flat_map(|&(file, names)| names.iter().map(move |name| (file, name)));
    let rows = each.map(|(file, name)| row(bench, file, name, fix));
    Ok(table(COLUMNS, rows.collect::<Result<Vec<_>>>()?))
}

fn row(bench: &Bench, file: &str, name: &str, fix: Fix) -> Result<[String; 8]> {
    let job = ["python3", &format!("workloads/{file}"), name];
    bench.run(Under::Warplens(&["-q"]), &job)?;
    let report = bench.report()?;
    let (finding, steps) = (&report["findings"][0], &report["steps"][0]);
    let kind = finding["kind"].as_str().with_context(|| format!("`{name}` has no finding"))?;
    let fixed = [&job[..], &[if matches!(fix, Fix::Fixed) { "fixed" } else { kind }]].concat();
    let time =
        |program: &[&str]| before(&bench.run(Under::Nothing, program)?.output, "ms per step");
    let bare = [time(&job)?, time(&fixed)?];

    let number = |value: &Value| value.as_f64().with_context(|| format!("`{name}` has no steps"));
    let milliseconds = |field: &str| number(&steps[field]).map(|ns| format!("{:.2} ms", ns / 1e6));
    let percent = |share: f64| format!("{:.0}%", 100.0 * share);
    Ok([
        format!("`{name}`"),
        format!("`{kind}`"),
        milliseconds("step_ns")?,
        milliseconds("replayed_ns")?,
        milliseconds("unprofiled_ns")?,
        format!("{:.2} ms", bare[0]),
        percent(number(&finding["share_of_step"])?),
        percent(1.0 - bare[1] / bare[0]),
    ])
}
