//! What probes cost on `suite.cu`.

use anyhow::{Result, ensure};

use crate::bench::{Bench, Under};
use crate::document::table;
use crate::figures::{geometric_mean, medians};

const STORES: &str = "crates/warplens/tests/gpu/programs/stores.probe";
const PROBED_OVER_USUAL: &str = "
    select name, avg(iif(probed, end_ns - start_ns, null)) / avg(iif(probed, null, end_ns - start_ns))
    from kernels where name != 'fill' group by name order by min(start_ns)";

/// Each kernel's name, median milliseconds and checksum, as the program prints them.
fn printed(output: &str) -> Vec<(&str, f64, &str)> {
    let kernel = |line| match str::split_whitespace(line).collect::<Vec<_>>()[..] {
        [name, time, "ms", checksum] => Some((name, time.parse().ok()?, checksum)),
        _ => None,
    };
    output.lines().filter_map(kernel).collect()
}

pub fn slowdown(bench: &Bench) -> Result<String> {
    let suite = bench.workload("suite.cu", &[])?;
    let first = bench.run(Under::Nothing, &suite)?.output;
    let names: Vec<_> = printed(&first).into_iter().map(|(name, ..)| name).collect();
    let ratios = medians(3, || {
        let (bare, mut ratios) = (bench.run(Under::Nothing, &suite)?.output, Vec::new());
        for flags in [&["-q", "--exact"][..], &["-q", "--exact", "--probe", STORES], &["-q"]] {
            let probed = bench.run(Under::Warplens(flags), &suite)?.output;
            for (bare, probed) in printed(&bare).into_iter().zip(printed(&probed)) {
                ensure!(bare.2 == probed.2, "{} has another checksum with {flags:?}", bare.0);
                ratios.push(probed.1 / bare.1);
            }
        }
        ratios.extend(bench.query(PROBED_OVER_USUAL)?.into_iter().map(|(_, ratio)| ratio[0]));
        ensure!(ratios.len() == 4 * names.len(), "some kernel has no time");
        Ok(ratios)
    })?;
    let columns = [0, 3, 2, 1].map(|column| &ratios[column * names.len()..][..names.len()]);
    let row = |name: String, [a, b, c, d]: [String; 4]| [name, a, b, c, d];
    let rows = names.iter().enumerate();
    let rows = rows.map(|(index, name)| {
        row(format!("`{name}`"), columns.map(|column| format!("{:.2}", column[index])))
    });
    let means = row(
        "**Geometric mean**".into(),
        columns.map(|column| format!("**{:.2}**", geometric_mean(column))),
    );
    let titles = [
        "Kernel",
        "`--exact`",
        "A sampled launch",
        "An unprobed launch",
        "`--exact`, counting only stores",
    ];
    Ok(table(titles, rows.chain([means])))
}

pub fn whole_process(bench: &Bench) -> Result<String> {
    let suite = bench.workload("suite.cu", &["5"])?;
    let report = bench.path("ncu");
    let counters = ["--section", "SourceCounters", "-f", "-o", &report.to_string_lossy()];
    let ways = [
        ("Bare", Under::Nothing, true),
        ("`warplens run --exact`, empty caches", Under::Warplens(&["--exact"]), true),
        ("`warplens run --exact`, again", Under::Warplens(&["--exact"]), false),
        ("`ncu --section SourceCounters`", Under::Ncu(&counters), true),
    ];
    let seconds = medians(3, || {
        let time = |&(_, under, is_cold)| {
            if is_cold {
                bench.empty_caches();
            }
            Ok(bench.run(under, &suite)?.seconds)
        };
        ways.iter().map(time).collect()
    })?;
    let row = |(&(name, ..), own): (&(&str, _, _), &f64)| {
        [name.into(), format!("{own:.2} s"), format!("{:.1}×", seconds[3] / own)]
    };
    Ok(table(["`suite 5`", "Wall time", "Faster than `ncu`"], ways.iter().zip(&seconds).map(row)))
}
