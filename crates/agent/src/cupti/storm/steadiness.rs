//! Whether kernels keep their times, so that a sample can stand for the others.

use rustc_hash::FxHashMap;
use warplens_record::{NameId, Shape};

/// Launches of one kernel and shape are judged by their total time, this many at once.
const BATCH: u64 = 128;
const TOLERANCE_PERCENT: u64 = 10;
/// The kernels that must have run since the last change.
const MIN_STEADY: u64 = 12_000;
const MAX_KINDS: usize = 4096;

#[derive(Default)]
pub struct Steadiness {
    kinds: FxHashMap<(NameId, Shape), Kind>,
    steady: u64,
}

#[derive(Default)]
struct Kind {
    launches: u64,
    batch_ns: u64,
    /// The first batch since its last change, so that a slow drift shows too.
    usual_ns: Option<u64>,
}

impl Steadiness {
    pub fn is_steady(&self) -> bool {
        self.steady >= MIN_STEADY
    }

    pub fn add(&mut self, name: NameId, shape: Shape, duration_ns: u64) {
        if self.kinds.len() >= MAX_KINDS {
            *self = Self::default();
        }
        let kind = self.kinds.entry((name, shape)).or_default();
        kind.launches += 1;
        kind.batch_ns = kind.batch_ns.saturating_add(duration_ns);
        self.steady += 1;
        if kind.launches.is_multiple_of(BATCH) {
            let batch_ns = std::mem::take(&mut kind.batch_ns);
            let usual_ns = kind.usual_ns.get_or_insert(batch_ns);
            if batch_ns.abs_diff(*usual_ns) > *usual_ns / 100 * TOLERANCE_PERCENT {
                (*usual_ns, self.steady) = (batch_ns, 0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LAUNCHES: u64 = 100_000;

    /// After how many launches it was steady, given each one's kernel and duration.
    fn steady(launch: impl Fn(u64) -> (u32, u64)) -> u64 {
        let mut steadiness = Steadiness::default();
        let shape = Shape { grid: [1; 3], block: [1; 3], dynamic_shared_bytes: 0 };
        let is_steady_after = |&index: &u64| {
            let (name, duration_ns) = launch(index);
            steadiness.add(NameId(name), shape, duration_ns);
            steadiness.is_steady()
        };
        (0..LAUNCHES).filter(is_steady_after).count() as u64
    }

    #[test]
    fn unlike_kernels_and_quick_cycles_are_steady() {
        let all = LAUNCHES - MIN_STEADY + 1;
        assert_eq!(steady(|index| ((index % 50) as u32, 1000 + index % 50 * 300)), all);
        assert_eq!(steady(|index| (0, if index % 3 == 0 { 9000 } else { 1000 })), all);
    }

    #[test]
    fn ramps_phases_spikes_and_drifts_are_not() {
        assert_eq!(steady(|index| (0, 1000 + index % 3000 * 2)), 0);
        assert_eq!(steady(|index| (0, if index % 400 < 200 { 8000 } else { 1000 })), 0);
        assert_eq!(steady(|index| (0, if index % 5000 == 0 { 500_000 } else { 1000 })), 0);
        assert_eq!(steady(|index| (0, (1000.0 * 1.00001f64.powi(index as i32)) as u64)), 0);
    }

    #[test]
    fn it_recovers_from_one_change() {
        let steps = steady(|index| (0, if index < 400 * BATCH { 1000 } else { 2000 }));
        assert_eq!(steps, LAUNCHES - 2 * MIN_STEADY + 1);
    }
}
