//! Exact counts against the hardware's, and sampled ratios against exact ones.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use crate::bench::{Bench, Under};
use crate::document::table;

const COUNTERS: [(&str, &str); 4] = [
    ("global_load_requests", "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"),
    ("global_load_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"),
    ("global_store_requests", "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum"),
    ("global_store_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"),
];
const RATIOS: [(&str, &str); 6] = [
    ("global_load_sectors", "global_load_requests"),
    ("global_store_sectors", "global_store_requests"),
    ("shared_load_wavefronts", "shared_load_requests"),
    ("shared_store_wavefronts", "shared_store_requests"),
    ("thread_instructions", "warp_instructions"),
    ("divergent_branches", "branches"),
];

/// By kernel and metric.
type Counts = BTreeMap<(String, String), f64>;

fn ours(bench: &Bench, flags: &[&str], program: &[std::ffi::OsString]) -> Result<Counts> {
    bench.run(Under::Warplens(flags), program)?;
    let count = |(name, value): (String, Vec<f64>)| {
        let (kernel, metric) = name.split_once('/').context("a kernel and a metric")?;
        Ok(((kernel.into(), metric.into()), value[0]))
    };
    bench
        .query("select kernel || '/' || metric, value from kernel_metrics")?
        .into_iter()
        .map(count)
        .collect()
}

fn hardware(bench: &Bench, program: &[std::ffi::OsString]) -> Result<Counts> {
    let counters = COUNTERS.map(|(_, counter)| counter).join(",");
    let (run, mut counts) =
        (bench.run(Under::Ncu(&["--csv", "--metrics", &counters]), program)?, Counts::new());
    for line in run.output.lines() {
        let Some((metric, _)) = COUNTERS.iter().find(|(_, counter)| line.contains(counter)) else {
            continue;
        };
        let cells: Vec<_> = line.split("\",\"").collect();
        let value: f64 = cells[cells.len() - 1].replace([',', '"'], "").parse()?;
        *counts.entry((cells[4].into(), metric.to_string())).or_default() += value;
    }
    ensure!(!counts.is_empty(), "ncu gave no counters: {}", run.output);
    Ok(counts)
}

/// The largest of the relative differences, and where it is.
fn worst<'a>(pairs: impl Iterator<Item = (&'a str, f64, f64)>) -> String {
    let difference = |(place, value, truth): (_, f64, f64)| {
        (if value == truth { 0.0 } else { (value / truth - 1.0).abs() }, place)
    };
    match pairs.map(difference).max_by(|a, b| a.0.total_cmp(&b.0)) {
        None => "Nothing to compare".into(),
        Some((0.0, _)) => "Equal".into(),
        Some((difference, place)) => format!("{:.2}%, in `{place}`", 100.0 * difference),
    }
}

pub fn measure(bench: &Bench) -> Result<String> {
    let mut rows = Vec::new();
    for (file, arguments) in [("patterns.cu", &[][..]), ("suite.cu", &["1"])] {
        let program = bench.workload(file, arguments)?;
        let (exact, hardware) = (ours(bench, &["--exact"], &program)?, hardware(bench, &program)?);
        let pairs = hardware.iter().map(|(key, &truth)| {
            (key.0.as_str(), exact.get(key).copied().unwrap_or(f64::NAN), truth)
        });
        rows.push([
            format!("`{file}`: {} counts of global requests and sectors", hardware.len()),
            "`--exact` and `ncu`".into(),
            worst(pairs),
        ]);
    }
    let suite = bench.workload("suite.cu", &[])?;
    let (exact, sampled) = (ours(bench, &["--exact"], &suite)?, ours(bench, &[], &suite)?);
    for (above, below) in RATIOS {
        let ratio = |counts: &Counts, kernel: &str| {
            let [above, below] = [above, below].map(|metric| {
                counts.get(&(kernel.into(), metric.into())).copied().unwrap_or(f64::NAN)
            });
            above / below
        };
        let kernels = exact.iter().filter(|((_, metric), count)| metric == below && **count > 0.0);
        let pairs = kernels.map(|((kernel, _), _)| {
            (kernel.as_str(), ratio(&sampled, kernel), ratio(&exact, kernel))
        });
        rows.push([
            format!("`suite.cu`: `{above}` ÷ `{below}`"),
            "Sampled and `--exact`".into(),
            worst(pairs),
        ]);
    }
    Ok(table(["What", "Compared", "Largest difference"], rows))
}
