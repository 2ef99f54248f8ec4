//! What an NVTX range costs.

use std::fs;

use anyhow::Result;

use crate::bench::{Bench, Under};
use crate::document::table;
use crate::figures::{after, before, medians};

const RANGES: u64 = 1_000_000;

pub fn measure(bench: &Bench) -> Result<String> {
    let storm = bench.workload("nvtx_storm.c", &[&RANGES.to_string()])?;
    let floor = bench.workload("nvtx_floor.c", &[])?;
    let has_nsys = bench.has_nsys();
    let ns = medians(3, || {
        let floor = bench.run(Under::Nothing, &floor)?.output;
        let mut ns =
            vec![before(&floor, "ns for two clock reads")?, before(&floor, "ns per range")?];
        for under in
            [Under::Warplens(&["-q"])].into_iter().chain(has_nsys.then_some(Under::Nsys("nvtx")))
        {
            let output = bench.run(under, &storm)?.output;
            ns.extend([
                before(&output, "ns per range, registered")?,
                before(after(&output, "registered"), "ns")?,
            ]);
        }
        Ok(ns)
    })?;
    let mut bytes = 0;
    for file in fs::read_dir(bench.path("recording"))? {
        bytes += file?.metadata()?.len();
    }
    let kind = |name: &str, index: usize| {
        let peer =
            ns.get(index + 2).map(|peer| format!("{peer:.0} ns, {:.1}× as much", peer / ns[index]));
        [name.into(), format!("{:.0} ns", ns[index]), peer.unwrap_or("Not installed".into())]
    };
    let alone = |name: &str, figure| [name.into(), figure, String::new()];
    let rows = [
        kind("With a literal name", 2),
        kind("With a registered name", 3),
        alone("Two calls of `clock_gettime`, for scale", format!("{:.0} ns", ns[0])),
        alone("On disk", format!("{} bytes", bytes.div_ceil(2 * RANGES))),
        alone("`warplens.h` with no tool attached", format!("{:.1} ns", ns[1])),
    ];
    Ok(table(["One push and pop", "warplens", "`nsys`"], rows))
}
