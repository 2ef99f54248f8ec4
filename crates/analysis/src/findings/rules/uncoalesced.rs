//! Global loads and stores whose lanes are scattered over many sectors.

use crate::cost;
use crate::findings::Evidence;
use crate::findings::kernels;
use crate::findings::kernels::access::{Access, AccessPattern};
use crate::findings::rule::{Answer, Rule};

/// The least ratio of sectors to ideal ones. Two misaligned half-warps take 6 for 4 and pass; a
/// stride of two takes 8 for 4 and does not.
const MIN_RATIO: f64 = 1.75;

pub struct Uncoalesced;

impl Rule for Uncoalesced {
    const KIND: &str = "uncoalesced";
    const TOPIC: &str = "coalescing";
    const METRICS: &[&str] = &["global_load_sectors", "global_load_sectors_ideal"];

    fn check(evidence: &Evidence) -> Answer {
        let pattern = AccessPattern {
            space: "global",
            unit: "sectors",
            cycles_per_unit: cost::PER_SECTOR,
            is_bad,
            title: |operation| format!("Uncoalesced {operation}"),
            advice: "Have neighbouring threads touch neighbouring addresses: let threadIdx.x pick the \
                     fastest-moving index, use a structure of arrays, or stage the data in shared \
                     memory.",
        };
        kernels::check_each::<Self>(evidence, |_, metrics| pattern.find(metrics))
    }
}

/// Misalignment alone costs one sector per request, which doubles a small access.
fn is_bad(access: &Access) -> bool {
    access.actual >= MIN_RATIO * access.ideal && access.actual - access.ideal > access.requests
}
