//! How long a kernel takes without probes.

use rustc_hash::FxHashMap;
use serde::Serialize;
use warplens_record::{NameId, ShapeClass};

use super::launches::{Entry, runs};
use crate::trace::{Launch, Setup, Trace};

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
}

#[derive(Default)]
struct Durations {
    unprobed: Vec<u64>,
    probed: Vec<u64>,
}

impl Timing {
    /// The launches that `total_ns` is of.
    pub fn known_launches(&self) -> u64 {
        self.timed_launches + self.estimated_launches
    }

    pub(super) fn new(trace: &Trace, launches: &[Entry]) -> Option<Self> {
        let mut classes = FxHashMap::<ShapeClass, Durations>::default();
        let (mut timing, mut all) = (Self::default(), Durations::default());
        for (setup, run) in runs(trace, launches) {
            if let Some(each_ns) = setup.estimated_ns {
                timing.estimated_launches += run.len() as u64;
                timing.estimated_ns =
                    sum(&[timing.estimated_ns, each_ns.saturating_mul(run.len() as u64)]);
            }
            let mut durations = run.iter().filter_map(Entry::duration_ns).peekable();
            if durations.peek().is_some() {
                let class = classes.entry(setup.shape.class()).or_default();
                if setup.probed { &mut class.probed } else { &mut class.unprobed }
                    .extend(durations);
            }
        }

        (timing.total_ns, timing.estimated) = (timing.estimated_ns, timing.estimated_launches > 0);
        for Durations { mut unprobed, probed } in classes.into_values() {
            let for_probed = match median(&mut unprobed) {
                Some(typical) => {
                    timing.estimated |= !probed.is_empty();
                    typical.saturating_mul(probed.len() as u64)
                }
                None => {
                    timing.includes_probes = true;
                    sum(&probed)
                }
            };
            timing.total_ns = sum(&[timing.total_ns, sum(&unprobed), for_probed]);
            all.unprobed.extend(unprobed);
            all.probed.extend(probed);
        }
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
        let mut unprobed: FxHashMap<_, _> = probed.map(|it| (class(it), Vec::new())).collect();
        for launch in &trace.launches {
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

    /// Absent if it has no time or estimate, or was probed and no unprobed one is like it.
    pub fn of(&self, launch: &Launch) -> Option<u64> {
        let setup = self.trace.setup(launch);
        let Some(measured_ns) = launch.time().map(|time| time.duration_ns()) else {
            return setup.estimated_ns;
        };
        if setup.probed {
            *self.medians.get(&(setup.name, setup.shape.class()))?
        } else {
            Some(measured_ns)
        }
    }
}

fn sum(values: &[u64]) -> u64 {
    values.iter().copied().fold(0, u64::saturating_add)
}

/// The lower of two middle values, as outliers are slow launches.
fn median(values: &mut [u64]) -> Option<u64> {
    Some(*values.select_nth_unstable(values.len().checked_sub(1)? / 2).1)
}
