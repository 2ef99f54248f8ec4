//! What the timeline costs programs that launch much.

use std::ffi::OsStr;

use anyhow::Result;

use crate::bench::{Bench, Under};
use crate::document::table;
use crate::figures::{before, medians};

const WAYS: [(&str, Under); 3] = [
    ("Bare", Under::Nothing),
    ("`warplens run`", Under::Warplens(&["-q"])),
    ("`nsys profile`", Under::Nsys("cuda,nvtx")),
];

/// The program prints its own time, followed by `printed`.
fn compare(
    bench: &Bench,
    program: &[impl AsRef<OsStr>],
    rounds: usize,
    printed: &str,
    title: &str,
) -> Result<String> {
    let time = |&(_, under): &(_, _)| before(&bench.run(under, program)?.output, printed);
    let times = medians(rounds, || WAYS.iter().map(time).collect())?;
    let row = |((name, _), time): (&(&str, _), &f64)| {
        let share = (time - times[0]) / (times[2] - times[0]);
        [
            name.to_string(),
            format!("{time:.2}"),
            format!("{:.2}×", time / times[0]),
            format!("{share:.2}×"),
        ]
    };
    Ok(table(
        ["", title, "Against bare", "Time added, against `nsys`"],
        WAYS.iter().zip(&times).map(row),
    ))
}

pub fn storm(bench: &Bench) -> Result<String> {
    compare(bench, &bench.workload("launch_storm.cu", &[])?, 7, "us per launch", "µs per launch")
}

pub fn torch(bench: &Bench) -> Result<String> {
    compare(
        bench,
        &["python3", "workloads/frameworks.py", "torch"],
        3,
        "ms per step",
        "ms per step",
    )
}
