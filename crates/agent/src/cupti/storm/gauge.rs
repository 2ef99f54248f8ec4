//! Whether untimed kernels keep their durations, going by the waits at checkpoints.
//!
//! Such a wait is the last kernel's duration plus a latency, which is steady while the host's speed is.

use super::checkpoints::Wait;
use crate::guest::debug;

/// Waits are judged by their mean, this many at once, without the longest few that interrupts cause.
const GROUP: usize = 32;
const LEFT_OUT: usize = 4;
const TOLERANCE_NS: u64 = 600;
/// The latency may change by this many times as much as the time of one query does.
const LATENCY_PER_QUERY: u64 = 2;
/// A query must be this much shorter to show a quicker host.
const MIN_GAIN_NS: u64 = 200;

#[derive(Default)]
pub struct Gauge {
    waits: Vec<Wait>,
    /// The mean of the group in which the host was quickest, as its waits have the least noise.
    usual: Option<Wait>,
}

impl Gauge {
    /// Takes in a wait, and returns whether the waits are still as they were at first.
    pub fn accepts(&mut self, wait: Wait) -> bool {
        self.waits.push(wait);
        if self.waits.len() < GROUP {
            return true;
        }
        self.waits.sort_unstable_by_key(|wait| wait.total_ns);
        let kept = &self.waits[..GROUP - LEFT_OUT];
        let mean = |of: fn(&Wait) -> u64| kept.iter().map(of).sum::<u64>() / kept.len() as u64;
        let (total_ns, query_ns) = (mean(|it| it.total_ns), mean(|it| it.query_ns));
        self.waits.clear();
        debug!("checkpoints took {total_ns} ns, and their last queries {query_ns} ns");
        let usual = *self.usual.get_or_insert(Wait { total_ns, query_ns });
        if query_ns + MIN_GAIN_NS <= usual.query_ns {
            self.usual = Some(Wait { total_ns, query_ns });
        }
        let allowed_ns = TOLERANCE_NS + LATENCY_PER_QUERY * query_ns.abs_diff(usual.query_ns);
        total_ns.abs_diff(usual.total_ns) <= allowed_ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_refused(times_ns: impl Fn(u64) -> [u64; 2]) -> Option<u64> {
        let mut gauge = Gauge::default();
        (0..10_000).find(|&index| {
            let [total_ns, query_ns] = times_ns(index);
            !gauge.accepts(Wait { total_ns, query_ns })
        })
    }

    #[test]
    fn noise_rare_interrupts_and_a_slower_host_pass() {
        let noisy = |it| [if it % 20 == 0 { 90_000 } else { 5000 + it % 7 * 200 }, 1400];
        assert_eq!(first_refused(noisy), None);
        assert_eq!(first_refused(|it| if it < 320 { [5000, 1400] } else { [6600, 2400] }), None);
    }

    #[test]
    fn a_slow_start_does_not_blunt_it() {
        let phases = [[6600, 2400], [5000, 1400], [6000, 1400]];
        assert_eq!(first_refused(|it| phases[(it as usize / 320).min(2)]), Some(671));
    }

    #[test]
    fn a_step_either_way_or_a_drift_does_not() {
        assert_eq!(first_refused(|it| [if it < 320 { 5000 } else { 6000 }, 1400]), Some(351));
        assert_eq!(first_refused(|it| [if it < 320 { 6000 } else { 5000 }, 1400]), Some(351));
        assert!(first_refused(|it| [5000 + it, 1400]).is_some_and(|it| it < 700));
    }
}
