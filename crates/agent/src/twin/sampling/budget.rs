//! The time that a process may spend on probing more launches than the fewest.

use std::sync::atomic::{AtomicU64, Ordering};

use warplens_record::now_ns;

const ALLOWANCE_NS: u64 = 100_000_000;
/// The allowance grows by one part in this many of the time that passes.
const ELAPSED_PARTS: u64 = 50;
/// What a probed launch costs the host.
const LAUNCH_NS: u64 = 40_000;
/// Probes add about a nanosecond to a GPU's time for this many instructions of its warps.
const INSTRUCTIONS_PER_NS: f64 = 300.0;

pub struct Budget {
    start_ns: u64,
    spent_ns: AtomicU64,
}

impl Budget {
    pub fn new() -> Self {
        Self { start_ns: now_ns(), spent_ns: 0.into() }
    }

    pub fn is_left(&self) -> bool {
        let allowed_ns = ALLOWANCE_NS + now_ns().saturating_sub(self.start_ns) / ELAPSED_PARTS;
        self.spent_ns.load(Ordering::Relaxed) < allowed_ns
    }

    pub fn spend_on_launch(&self) {
        self.spent_ns.fetch_add(LAUNCH_NS, Ordering::Relaxed);
    }

    pub fn spend_on_instructions(&self, probed: f64) {
        self.spent_ns.fetch_add((probed / INSTRUCTIONS_PER_NS) as u64, Ordering::Relaxed);
    }
}
