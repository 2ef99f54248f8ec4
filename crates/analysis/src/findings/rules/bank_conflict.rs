//! Shared loads and stores whose lanes queue for the same bank.

use crate::cost;
use crate::findings::Evidence;
use crate::findings::kernels;
use crate::findings::kernels::access::AccessPattern;
use crate::findings::rule::{Answer, Rule};

/// The least ratio of wavefronts to ideal ones: a two-way conflict in half of the requests.
const MIN_RATIO: f64 = 1.5;

pub struct BankConflict;

impl Rule for BankConflict {
    const KIND: &str = "bank_conflict";
    const TOPIC: &str = "bank conflicts";
    const METRICS: &[&str] = &["shared_load_wavefronts", "shared_load_wavefronts_ideal"];

    fn check(evidence: &Evidence) -> Answer {
        let pattern = AccessPattern {
            space: "shared",
            unit: "wavefronts",
            cycles_per_unit: cost::PER_WAVEFRONT,
            is_bad: |access| access.actual >= MIN_RATIO * access.ideal,
            title: |operation| format!("Bank conflict on a {operation}"),
            advice: "Lanes hit different words of one shared-memory bank. Make the stride between \
                     lanes odd: pad each row by one element, as in tile[32][33], or swizzle the \
                     index.",
        };
        kernels::check_each::<Self>(evidence, |_, metrics| pattern.find(metrics))
    }
}
