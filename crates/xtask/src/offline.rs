//! The work that needs no GPU: reading PTX and recordings.

use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::bench::{Bench, Under, cargo_build, nvcc, output};
use crate::document::table;
use crate::figures::{before, medians};
use crate::memory;

const LIBRARIES: &str = "crates/warplens/tests/corpus/programs/libraries.cu";

pub fn parsing(bench: &Bench) -> Result<String> {
    let row = |(name, flags): (&str, &[&str])| {
        let path = bench.path("libraries.ptx");
        output(nvcc().args(["-ptx", "-arch=sm_90", LIBRARIES]).args(flags).arg("-o").arg(&path))?;
        let text = fs::read_to_string(path)?;
        let seconds = medians(9, || {
            let start = Instant::now();
            ensure!(warplens_ptx::parse(&text)?.errors.is_empty(), "some of the PTX was not read");
            Ok(vec![start.elapsed().as_secs_f64()])
        })?;
        let megabytes = text.len() as f64 / 1e6;
        Ok([
            name.into(),
            format!("{megabytes:.1} MB"),
            format!("{:.0} MB/s", megabytes / seconds[0]),
        ])
    };
    let builds = [("CUB and Thrust, `-lineinfo`", &[][..]), ("The same, `-G`", &["-G"])];
    Ok(table(
        ["PTX from nvcc", "Size", "Parsed at"],
        builds.into_iter().map(row).collect::<Result<Vec<_>>>()?,
    ))
}

pub fn report(bench: &Bench) -> Result<String> {
    cargo_build(&["--package", "warplens-analysis", "--example", "large_recording"])?;
    let mut rows = Vec::new();
    for (kind, name) in [
        ("ranges", "NVTX ranges"),
        ("launches", "records of launches, all timed"),
        ("sampled", "records of a sampled storm"),
    ] {
        for millions in [10, 100] {
            let recording = bench.path("large");
            let mut write = Command::new("target/release/examples/large_recording");
            output(write.arg(kind).arg(format!("{millions}000000")).arg(&recording))?;
            let command = memory::watched(vec![
                bench.warplens.clone().into(),
                "report".into(),
                recording.clone().into(),
            ])?;
            let cost = medians(3, || {
                let run = bench.run(Under::Nothing, &command)?;
                let figure = |unit| before(&run.output, unit);
                Ok(vec![run.seconds, figure(memory::USER_TIME)?, figure(memory::UNIT)?])
            })?;
            fs::remove_dir_all(recording)?;
            rows.push([
                format!("{millions} million {name}"),
                format!("{:.1} s", cost[0]),
                format!("{:.1} s", cost[1]),
                format!("{:.0} MiB", cost[2]),
            ]);
        }
    }
    Ok(table(["`warplens report` on", "Wall time", "User time", "Peak memory"], rows))
}
