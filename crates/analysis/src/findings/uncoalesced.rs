//! Global loads and stores whose lanes are scattered over many sectors.

use super::Problem;
use super::access::{Access, AccessRule};
use crate::cost;
use crate::kernel::{Kernel, Metrics};

/// Above the 6 for 4 of two misaligned half-warps, below the 8 for 4 of a stride of two.
const MIN_RATIO: f64 = 1.75;

pub(super) fn find(_: &Kernel, metrics: &Metrics) -> Vec<Problem> {
    let rule = AccessRule {
        space: "global",
        unit: "sectors",
        cycles_per_unit: cost::PER_SECTOR,
        is_bad,
        title: |operation| format!("Uncoalesced {operation}"),
        advice: "Have neighbouring threads touch neighbouring addresses: let threadIdx.x pick the \
                 fastest-moving index, use a structure of arrays, or stage the data in shared memory.",
    };
    rule.find(metrics)
}

/// Misalignment alone costs one sector per request, which doubles a small access.
fn is_bad(access: &Access) -> bool {
    access.actual >= MIN_RATIO * access.ideal && access.actual - access.ideal > access.requests
}
