//! How fast PTX is read.

use std::fs;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::bench::{Bench, nvcc, output};
use crate::document::table;
use crate::figures::medians;

const LIBRARIES: &str = "crates/warplens/tests/corpus/programs/libraries.cu";

pub fn measure(bench: &Bench) -> Result<String> {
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
