//! Whether untimed kernels keep their durations, going by the waits at checkpoints.
//!
//! Such a wait is the last kernel's duration plus a latency. The latency moves with the host's speed,
//! which the time of one query shows. So that part is taken out, and the rest must stay as it was.

use super::checkpoints::Wait;
use crate::guest::debug;

/// Waits are judged by their mean, this many at once, without the longest few that interrupts cause.
const GROUP: usize = 32;
const LEFT_OUT: usize = 4;
/// The latency moves by this many times as much as the time of a query does.
const LATENCY_PER_QUERY: f64 = 1.5;
/// Later groups are compared with the mean of this many first ones, so that a drift shows too.
const FIRST_GROUPS: usize = 8;
/// The very first group can be too long, so a fall must be larger than a rise to count.
const USUAL_CHANGE_NS: std::ops::RangeInclusive<f64> = -900.0..=600.0;

#[derive(Default)]
pub struct Gauge {
    waits: Vec<Wait>,
    first_ns: Vec<f64>,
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

        let own_ns = total_ns as f64 - LATENCY_PER_QUERY * query_ns as f64;
        let usual_ns = match self.first_ns.len() {
            0 => own_ns,
            groups => self.first_ns.iter().sum::<f64>() / groups as f64,
        };
        if self.first_ns.len() < FIRST_GROUPS {
            self.first_ns.push(own_ns);
        }
        USUAL_CHANGE_NS.contains(&(own_ns - usual_ns))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The groups' waits and queries for an unchanging kernel, as an H200's busy host logged them.
    const MEASURED: [[u64; 2]; 10] = [
        [6832, 2693],
        [5646, 2126],
        [5443, 1907],
        [5357, 1856],
        [5472, 2010],
        [6995, 2820],
        [6338, 2539],
        [7056, 2880],
        [6613, 2604],
        [5643, 2098],
    ];

    /// The first group that is refused, given the times of each wait by its number.
    fn first_refused(groups: usize, times_ns: impl Fn(usize) -> [u64; 2]) -> Option<usize> {
        let mut gauge = Gauge::default();
        let is_refused = |&index: &usize| {
            let [total_ns, query_ns] = times_ns(index);
            !gauge.accepts(Wait { total_ns, query_ns })
        };
        Some((0..groups * GROUP).find(is_refused)? / GROUP)
    }

    #[test]
    fn a_change_of_a_microsecond_shows_at_once_whatever_the_hosts_speed_does() {
        let with_change = |from_group: usize, change_ns: i64| {
            first_refused(MEASURED.len(), |index| {
                let [total_ns, query_ns] = MEASURED[index / GROUP];
                let change_ns = if index / GROUP >= from_group { change_ns } else { 0 };
                [total_ns.saturating_add_signed(change_ns), query_ns]
            })
        };
        assert_eq!(with_change(0, 0), None);
        for group in 1..MEASURED.len() {
            assert_eq!([1000, -1200].map(|ns| with_change(group, ns)), [Some(group); 2]);
        }
    }

    #[test]
    fn noise_and_rare_interrupts_pass_but_a_drift_does_not() {
        let noisy = |it| [if it % 20 == 0 { 90_000 } else { 5000 + it as u64 % 7 * 200 }, 1400];
        assert_eq!(first_refused(300, noisy), None);
        assert_eq!(first_refused(300, |it| [5000 + it as u64, 1400]), Some(23));
    }
}
