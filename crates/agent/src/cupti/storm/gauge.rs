//! Whether untimed kernels keep their durations, going by how long the host has to wait for one.
//!
//! Such a wait is the kernel's duration plus a latency, which is unknown but steady.

use crate::guest::debug;

/// Waits are judged by their mean, this many at once, without the longest few that interrupts cause.
const GROUP: usize = 32;
const LEFT_OUT: usize = 4;
/// The latency itself varies by less than this.
const TOLERANCE_NS: u64 = 700;

#[derive(Default)]
pub struct Gauge {
    waits_ns: Vec<u64>,
    /// The mean of the first group.
    usual_ns: Option<u64>,
}

impl Gauge {
    /// Takes in a wait, and returns whether the waits are still as they were at first.
    pub fn accepts(&mut self, wait_ns: u64) -> bool {
        self.waits_ns.push(wait_ns);
        if self.waits_ns.len() < GROUP {
            return true;
        }
        self.waits_ns.sort_unstable();
        self.waits_ns.truncate(GROUP - LEFT_OUT);
        let mean_ns = self.waits_ns.drain(..).sum::<u64>() / (GROUP - LEFT_OUT) as u64;
        debug!("a storm's launches were waited for {mean_ns} ns");
        mean_ns.abs_diff(*self.usual_ns.get_or_insert(mean_ns)) <= TOLERANCE_NS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_refused(wait_ns: impl Fn(u64) -> u64) -> Option<u64> {
        let mut gauge = Gauge::default();
        (0..10_000).find(|&index| !gauge.accepts(wait_ns(index)))
    }

    #[test]
    fn noise_and_rare_interrupts_pass_but_a_step_or_a_drift_either_way_does_not() {
        assert_eq!(
            first_refused(|it| if it % 20 == 0 { 90_000 } else { 7000 + it % 7 * 200 }),
            None
        );
        assert_eq!(first_refused(|it| if it < 320 { 7000 } else { 8000 }), Some(351));
        assert_eq!(first_refused(|it| if it < 320 { 8000 } else { 7000 }), Some(351));
        assert!(first_refused(|it| 7000 + it).is_some_and(|it| it < 800));
    }
}
