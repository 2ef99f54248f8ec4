//! One measured quantity, and how far it may stray between two runs of the same program.

/// How far counts that were extrapolated from a sample may be off.
const SAMPLING_SHARE: f64 = 0.05;
/// Standard deviations that chance may explain.
const DEVIATIONS: f64 = 3.0;

#[derive(Clone, Debug, Default)]
pub struct Figure {
    pub value: u64,
    pub estimated: bool,
    /// What clocks, caches and other load may add to all of it at once.
    drift: f64,
    /// Of the total, going by how its parts vary.
    variance: f64,
    /// What it includes or leaves out. Figures compare only if this is the same.
    pub basis: Vec<String>,
}

impl Figure {
    pub fn count(value: u64, estimated: bool) -> Self {
        let drift = if estimated { SAMPLING_SHARE * value as f64 } else { 0.0 };
        Self { value, estimated, drift, ..Self::default() }
    }

    pub fn device_time(ns: u64, launches: u64, variance: f64) -> Self {
        let drift = 0.03 * ns as f64 + 100.0 * launches as f64 + 2e3;
        Self { value: ns, drift, variance, ..Self::default() }
    }

    pub fn host_time(ns: u64, variance: f64) -> Self {
        Self { value: ns, drift: 0.1 * ns as f64 + 1e6, variance, ..Self::default() }
    }

    /// A copy of pageable memory goes at the host's pace.
    pub fn copy_time(ns: u64) -> Self {
        Self::host_time(ns, 0.0).loosened(ns / 10)
    }

    /// The mean of many like times, which may stray by this share of it.
    pub fn mean_time(ns: u64, share: f64, variance: f64) -> Self {
        Self { value: ns, drift: share * ns as f64, variance, ..Self::default() }
    }

    /// The same figure for another number of steps.
    pub fn scaled_to(&self, value: f64) -> Self {
        let share = value / self.value.max(1) as f64;
        let (drift, variance) = (self.drift * share, self.variance * share);
        Self { value: value.round() as u64, drift, variance, ..self.clone() }
    }

    /// A time may differ by this share of the larger of two, beyond its noise.
    pub fn with_slack(self, share: f64) -> Self {
        Self { drift: self.drift + share * self.value as f64, ..self }
    }

    /// For a figure of which this much is erratic.
    pub fn loosened(self, ns: u64) -> Self {
        Self { drift: self.drift + ns as f64, ..self }
    }

    pub fn add(&mut self, part: &Self) {
        self.value = self.value.saturating_add(part.value);
        self.estimated |= part.estimated;
        self.drift += part.drift;
        self.variance += part.variance;
        self.basis.extend(part.basis.iter().cloned());
        self.basis.sort();
        self.basis.dedup();
    }

    /// The largest difference between the two that is no sign of a change.
    pub fn noise(&self, other: &Self) -> f64 {
        let chance = DEVIATIONS * (self.variance + other.variance).sqrt();
        self.drift.max(other.drift).max(chance)
    }
}
