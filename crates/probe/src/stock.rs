//! The probes that ship with warplens.

use crate::{Probe, ProbeError};

#[derive(Debug)]
pub struct StockProbe {
    pub name: &'static str,
    /// Its first line is a comment that says what it measures.
    pub source: &'static str,
}

macro_rules! stock_probes {
    ($($name:literal),* $(,)?) => {
        &[$(StockProbe { name: $name, source: include_str!(concat!("../probes/", $name, ".probe")) }),*]
    };
}

#[rustfmt::skip]
pub const STOCK: &[StockProbe] = stock_probes![
    "memory", "shared", "control", "arithmetic", "flops", "balance", "trace", "nan",
    "clockCycleCount", "memoryEfficiency", "branchDivergence", "activityFactor",
    "warpInstructionCount", "threadInstructionCount", "barrierCount", "basicBlockExecutionCount",
];

/// What runs when no probe is named.
pub const DEFAULT_PROBES: [&str; 4] = ["memory", "shared", "control", "arithmetic"];

#[rustfmt::skip]
pub const LYNX_METRICS: [&str; 8] = [
    "clockCycleCount", "memoryEfficiency", "branchDivergence", "activityFactor",
    "warpInstructionCount", "threadInstructionCount", "barrierCount", "basicBlockExecutionCount",
];

pub fn stock(name: &str) -> Option<&'static StockProbe> {
    STOCK.iter().find(|probe| probe.name.eq_ignore_ascii_case(name))
}

impl Probe {
    pub fn stock(name: &str) -> Result<Self, ProbeError> {
        let hint = || crate::language::nearest_name(name, STOCK.iter().map(|probe| probe.name));
        let probe = stock(name)
            .ok_or_else(|| ProbeError(format!("there is no stock probe `{name}`; {}", hint())))?;
        Self::compile(probe.name, probe.source)
    }

    pub fn from_file(path: &std::path::Path) -> Result<Self, ProbeError> {
        let name = path.to_string_lossy();
        Self::compile(
            &name,
            &crate::language::read(path)
                .map_err(|error| ProbeError(format!("cannot read {name}: {error}")))?,
        )
    }
}
