//! Finds memory accesses that take more transactions than they need.

use super::Problem;
use crate::findings::text::ratio;
use crate::kernel::{Metrics, Tally};

/// The counts of one load or store, or the sum of several.
#[derive(Clone, Copy)]
pub struct Access {
    pub requests: f64,
    pub actual: f64,
    pub ideal: f64,
}

/// Says which accesses of one memory space are bad, and what to tell the user about them.
pub struct AccessPattern {
    /// The space and the unit spell a metric: `global` and `sectors` give `global_load_sectors`.
    pub space: &'static str,
    pub unit: &'static str,
    pub cycles_per_unit: f64,
    pub is_bad: fn(&Access) -> bool,
    /// Gives the title for the operation "load" or "store".
    pub title: fn(&str) -> String,
    pub advice: &'static str,
}

impl AccessPattern {
    /// Finds one problem for each line's bad loads, and one for its bad stores.
    pub fn find(&self, metrics: &Metrics) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (location, tally) in &metrics.lines {
            for operation in ["load", "store"] {
                let accesses = self.accesses(tally, operation).into_iter();
                let bad = accesses.filter(|access| access.requests > 0.0 && (self.is_bad)(access));
                problems.extend(bad.reduce(add).map(|bad| Problem {
                    location: location.clone(),
                    title: (self.title)(operation),
                    evidence: format!(
                        "{} {} per request, {} would do",
                        ratio(bad.actual, bad.requests),
                        self.unit,
                        ratio(bad.ideal, bad.requests)
                    ),
                    advice: self.advice,
                    wasted_cycles: (bad.actual - bad.ideal) * self.cycles_per_unit,
                }));
            }
        }
        problems
    }

    /// A line's n-th site of each metric is its n-th access, so good ones cannot hide a bad one.
    /// Where the metrics have different numbers of sites, the line is judged as a whole.
    fn accesses(&self, tally: &Tally, operation: &str) -> Vec<Access> {
        let Self { space, unit, .. } = self;
        let [requests, actual, ideal] = ["requests", unit, &format!("{unit}_ideal")]
            .map(|suffix| tally.sites(&format!("{space}_{operation}_{suffix}")));
        if requests.is_empty() || actual.is_empty() || ideal.is_empty() {
            return Vec::new();
        }
        let sum = |sites: &[u64]| sites.iter().map(|&value| value as f64).sum();
        if requests.len() != actual.len() || actual.len() != ideal.len() {
            return vec![Access {
                requests: sum(requests),
                actual: sum(actual),
                ideal: sum(ideal),
            }];
        }
        let access = |n: usize| Access {
            requests: requests[n] as f64,
            actual: actual[n] as f64,
            ideal: ideal[n] as f64,
        };
        (0..requests.len()).map(access).collect()
    }
}

fn add(a: Access, b: Access) -> Access {
    Access {
        requests: a.requests + b.requests,
        actual: a.actual + b.actual,
        ideal: a.ideal + b.ideal,
    }
}
