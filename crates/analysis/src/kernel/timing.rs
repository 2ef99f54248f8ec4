//! How long a kernel takes without probes.

use rustc_hash::FxHashMap;
use serde::Serialize;
use warplens_record::{NameId, ShapeClass};

use super::launches::{Entry, Run, runs};
use crate::spread::Moments;
use crate::store::Column;
use crate::trace::{Duration, Launch, Setup, Trace};

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Timing {
    /// Launches that have device times.
    pub timed_launches: u64,
    /// Launches in a storm that have estimates instead, and the sum of those.
    pub estimated_launches: u64,
    pub estimated_ns: u64,
    /// Of both, with each probed launch replaced by the median of the unprobed ones of its class.
    pub total_ns: u64,
    /// The median of the unprobed launches, or of the probed ones if there are no others.
    pub typical_ns: u64,
    /// What the device spent on the timed ones, probes included.
    pub measured_ns: u64,
    /// `total_ns` has a replacement or an estimate in it.
    pub estimated: bool,
    /// `total_ns` has a probed launch in it, as no unprobed one is like it.
    pub includes_probes: bool,
    /// How much the sum of the unprobed times, and that of the probed ones, would vary between runs.
    /// Each is absent without such a time.
    #[serde(skip)]
    pub variances: [Option<f64>; 2],
}

#[derive(Default)]
struct Durations {
    unprobed: Column<u64>,
    probed: Column<u64>,
}

impl Timing {
    /// The launches that `total_ns` is of.
    pub fn known_launches(&self) -> u64 {
        self.timed_launches + self.estimated_launches
    }

    pub(super) fn new(trace: &Trace, launches: &[Entry]) -> Option<Self> {
        let mut classes = FxHashMap::<ShapeClass, Durations>::default();
        let (mut timing, mut spreads) = (Self::default(), FxHashMap::<_, Moments>::default());
        for Run { setup, entries, launches: count } in runs(trace, launches) {
            if let Some(each_ns) = setup.estimated_ns {
                timing.estimated_launches += count;
                timing.estimated_ns = sum(&[timing.estimated_ns, each_ns.saturating_mul(count)]);
            }
            let mut durations = entries.iter().filter_map(Entry::duration_ns).peekable();
            if durations.peek().is_some() {
                let class = classes.entry(setup.shape.class()).or_default();
                let alike = (setup.probed, setup.shape.grid, setup.shape.block);
                let spread = spreads.entry(alike).or_default();
                if setup.probed { &mut class.probed } else { &mut class.unprobed }
                    .extend(durations.inspect(|&ns| spread.add(ns)));
            }
        }
        for ((is_probed, ..), spread) in spreads {
            *timing.variances[usize::from(is_probed)].get_or_insert(0.0) +=
                spread.variance_of_sum();
        }

        (timing.total_ns, timing.estimated) = (timing.estimated_ns, timing.estimated_launches > 0);
        for Durations { unprobed, probed } in classes.values_mut() {
            let for_probed = match (probed.len(), unprobed.len()) {
                (0, _) => 0,
                (_, 0) => sum(probed),
                (count, _) => median(unprobed)?.saturating_mul(count as u64),
            };
            timing.estimated |= !probed.is_empty() && !unprobed.is_empty();
            timing.includes_probes |= unprobed.is_empty();
            timing.total_ns = sum(&[timing.total_ns, sum(unprobed), for_probed]);
        }
        let mut all = classes.into_values().reduce(|mut all, class| {
            all.unprobed.extend_from_slice(&class.unprobed);
            all.probed.extend_from_slice(&class.probed);
            all
        })?;
        timing.timed_launches = (all.unprobed.len() + all.probed.len()) as u64;
        timing.measured_ns = sum(&all.unprobed).saturating_add(sum(&all.probed));
        timing.typical_ns = median(&mut all.unprobed).or_else(|| median(&mut all.probed))?;
        Some(timing)
    }
}

/// How long each launch of a process would have taken without probes.
pub struct TrueDurations<'a> {
    trace: &'a Trace,
    medians: FxHashMap<(Option<NameId>, ShapeClass), Option<u64>>,
}

impl<'a> TrueDurations<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let class = |setup: &Setup| (setup.name, setup.shape.class());
        let probed = trace.setups.values().iter().filter(|setup| setup.probed);
        let mut unprobed: FxHashMap<_, _> = probed.map(|it| (class(it), Column::new())).collect();
        let launches = if unprobed.is_empty() { &[] } else { &trace.launches[..] };
        for launch in launches {
            let setup = trace.setup(launch);
            if let Some(time) = launch.time().filter(|_| !setup.probed)
                && let Some(times) = unprobed.get_mut(&class(setup))
            {
                times.push(time.duration_ns());
            }
        }
        let medians = unprobed.into_iter().map(|(class, mut times)| (class, median(&mut times)));
        Self { trace, medians: medians.collect() }
    }

    /// Unknown if it has no time or estimate, or was probed and no unprobed one is like it.
    pub fn of(&self, launch: &Launch) -> Duration {
        let setup = self.trace.setup(launch);
        let estimated_ns = match launch.time() {
            Some(time) if !setup.probed => return Duration::Measured(time.duration_ns()),
            Some(_) => self.medians.get(&(setup.name, setup.shape.class())).copied().flatten(),
            None => setup.estimated_ns,
        };
        estimated_ns.map_or(Duration::Unknown, Duration::Estimated)
    }
}

fn sum(values: &[u64]) -> u64 {
    values.iter().copied().fold(0, u64::saturating_add)
}

/// The lower of two middle values, as outliers are slow launches.
fn median(values: &mut [u64]) -> Option<u64> {
    Some(*values.select_nth_unstable(values.len().checked_sub(1)? / 2).1)
}
