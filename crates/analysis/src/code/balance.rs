//! How a kernel's blocks were spread over the multiprocessors, by the stock probe `balance`.

use serde::Serialize;

use crate::kernel::Kernel;
use crate::trace::Trace;

/// Far more than any device has.
const MAX_MULTIPROCESSORS: u64 = 4096;

/// Of the probed blocks, by multiprocessor; idle ones included.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Balance {
    pub blocks: Vec<u64>,
    /// The sum of the blocks' lives.
    pub cycles: Vec<u64>,
}

impl Balance {
    pub(super) fn new(kernel: &Kernel, trace: &Trace) -> Option<Self> {
        let readings = |name: &'static str| {
            let rows = kernel.readings.values().filter(move |row| row.output.name == name);
            let keyed = rows.filter_map(|row| Some((row.data.key?, row.data.value)));
            keyed.filter(|&(key, _)| key < MAX_MULTIPROCESSORS)
        };
        let used = readings("sm_blocks").map(|(key, _)| key + 1).max()?;
        let present = trace.devices.values().map(|device| device.multiprocessors.into()).min();
        let count = used.max(present.unwrap_or(0).min(MAX_MULTIPROCESSORS));
        let totals = |name| {
            let mut totals = vec![0u64; count as usize];
            for (key, value) in readings(name).filter(|&(key, _)| key < count) {
                totals[key as usize] = totals[key as usize].saturating_add(value);
            }
            totals
        };
        Some(Self { blocks: totals("sm_blocks"), cycles: totals("sm_block_cycles") })
    }
}
