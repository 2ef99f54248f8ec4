//! Shared loads and stores whose lanes queue for the same bank.

use super::Problem;
use super::access::AccessRule;
use crate::cost;
use crate::kernel::{Kernel, Metrics};

/// A two-way conflict in half of the requests.
const MIN_RATIO: f64 = 1.5;

pub(super) fn find(_: &Kernel, metrics: &Metrics) -> Vec<Problem> {
    let rule = AccessRule {
        space: "shared",
        unit: "wavefronts",
        cycles_per_unit: cost::PER_WAVEFRONT,
        is_bad: |access| access.actual >= MIN_RATIO * access.ideal,
        title: |operation| format!("Bank conflict on a {operation}"),
        advice: "Lanes hit different words of one shared-memory bank. Make the stride between \
                 lanes odd: pad each row by one element, as in tile[32][33], or swizzle the index.",
    };
    rule.find(metrics)
}
