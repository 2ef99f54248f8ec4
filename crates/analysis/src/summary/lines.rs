//! The source lines that waste the most.

use serde::Serialize;

use crate::cost::{self, SECTORS, Scale, WAVEFRONTS};
use crate::kernel::{Kernel, Tally};
use crate::source::Location;

const MAX_LINES: usize = 20;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct LineSummary {
    pub process: u32,
    pub kernel: String,
    #[serde(skip)]
    pub short_kernel: String,
    pub location: Location,
    /// An estimate of what ideal accesses and full warps on this line would save.
    pub wasted_ns: Option<u64>,
    pub sectors_per_request: Option<f64>,
    pub wavefronts_per_request: Option<f64>,
    /// From 0 to 1.
    pub active_lanes: Option<f64>,
    /// Whether the counts behind the ratios were extrapolated.
    pub estimated: bool,
}

/// By time wasted, or by counts without times; lines that waste nothing follow, costliest first.
pub fn worst(kernels: &[Kernel]) -> Vec<LineSummary> {
    let mut lines = Vec::new();
    for kernel in kernels {
        let Some(metrics) = &kernel.metrics else { continue };
        let scale = Scale::new(kernel, metrics);
        for (location, tally) in &metrics.lines {
            // Line 0 is code that the compiler ties to no line.
            let Some(location) = location.as_ref().filter(|location| location.line > 0) else {
                continue;
            };
            let (wasted, spent) = (cost::wasted_cycles(kernel, tally), cost::cycles(tally));
            if spent > 0.0 {
                let rank = [wasted, spent].map(|cycles| (scale.time_ns(cycles), cycles as u64));
                lines.push((rank, kernel, location, tally, metrics.estimated));
            }
        }
    }
    lines.sort_by_key(|line| std::cmp::Reverse(line.0));
    let worst = lines.into_iter().take(MAX_LINES);
    worst
        .map(|([(wasted_ns, _), _], kernel, location, tally, estimated)| LineSummary {
            process: kernel.process,
            kernel: kernel.name.clone(),
            short_kernel: kernel.short_name.clone(),
            location: location.clone(),
            wasted_ns,
            sectors_per_request: ratio(
                tally,
                SECTORS,
                ["global_load_requests", "global_store_requests"],
            ),
            wavefronts_per_request: ratio(
                tally,
                WAVEFRONTS,
                ["shared_load_requests", "shared_store_requests"],
            ),
            active_lanes: cost::idle_lanes(kernel, tally).map(|idle| 1.0 - idle),
            estimated,
        })
        .collect()
}

fn ratio(tally: &Tally, transactions: [&str; 2], requests: [&str; 2]) -> Option<f64> {
    let (transactions, requests) = (tally.sum(&transactions), tally.sum(&requests));
    (transactions > 0.0 && requests > 0.0).then(|| transactions / requests)
}
