//! A kernel's loads, stores and atomics of global and shared memory, one instruction at a time.

use warplens_record::Sites;

use super::sampling::{Sample, Samples};
use super::traffic::{self, PASS_BYTES, SECTOR_BYTES, Traffic};
use crate::source::{self, Location};
use crate::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    Global,
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Load,
    Store,
    Atomic,
}

/// The metric of each kind's transactions. Those of its requests and its ideal are named after it.
const KINDS: [(&str, &str, Space, Operation); 5] = [
    ("global_load", "sectors", Space::Global, Operation::Load),
    ("global_store", "sectors", Space::Global, Operation::Store),
    ("global_atomic", "sectors", Space::Global, Operation::Atomic),
    ("shared_load", "wavefronts", Space::Shared, Operation::Load),
    ("shared_store", "wavefronts", Space::Shared, Operation::Store),
];

/// Its counts are over all launches.
#[derive(Clone)]
pub struct Access {
    pub location: Option<Location>,
    pub space: Space,
    pub operation: Operation,
    pub requests: f64,
    /// Sectors or wavefronts, and how few would do.
    pub actual: f64,
    pub ideal: f64,
    /// For a global load: what its lanes get, whether or not they get the same.
    pub lane_bytes: f64,
    /// For a global access.
    pub traffic: Traffic,
    /// The traffic was measured, and is not just assumed.
    pub has_footprint: bool,
}

impl Access {
    /// Through the first-level cache, which also needs one for each 128 bytes that the lanes get.
    pub fn passes(&self) -> f64 {
        self.traffic.passes.max(self.least_passes())
    }

    pub fn least_passes(&self) -> f64 {
        self.requests.max(self.lane_bytes.max(self.ideal * SECTOR_BYTES) / PASS_BYTES)
    }
}

/// An access's sites in one build's list.
struct Members {
    kind: usize,
    requests: usize,
    actual: usize,
    ideal: usize,
    lane_bytes: Option<usize>,
}

/// The n-th site of each of a kind's metrics is its n-th access.
fn members(trace: &Trace, sites: &Sites) -> Vec<Members> {
    let of_metric = |name: String| -> Vec<_> {
        let id = sites.metrics.iter().find(|&&metric| trace.names.text(metric) == name);
        (0..sites.sites.len()).filter(|&site| Some(&sites.sites[site].metric) == id).collect()
    };
    let of_kind = |(kind, (stem, unit, ..)): (usize, &(&str, &str, Space, Operation))| {
        let (requests, actual) =
            (of_metric(format!("{stem}_requests")), of_metric(format!("{stem}_{unit}")));
        let ideal =
            Some(of_metric(format!("{stem}_{unit}_ideal"))).filter(|it| it.len() == actual.len());
        let lane_bytes = of_metric(format!("{stem}_lane_bytes"));
        let (ideal, count) = (ideal.unwrap_or(actual.clone()), actual.len());
        let member = move |(nth, requests): (usize, usize)| Members {
            kind,
            requests,
            actual: actual[nth],
            ideal: ideal[nth],
            lane_bytes: lane_bytes.get(nth).copied(),
        };
        Some(requests).filter(|it| it.len() == count).into_iter().flatten().enumerate().map(member)
    };
    KINDS.iter().enumerate().flat_map(of_kind).collect()
}

pub(super) fn all(trace: &Trace, samples: &Samples, multiprocessors: f64) -> Vec<Access> {
    let mut by_build: Vec<_> = samples.all.iter().collect();
    by_build.sort_by_key(|sample| sample.sites.id.0);
    let builds = by_build.chunk_by(|a, b| a.sites.id == b.sites.id);
    builds
        .flat_map(|samples| of_build(trace, samples, multiprocessors))
        .filter(|it| it.requests > 0.0)
        .collect()
}

fn of_build(trace: &Trace, samples: &[&Sample], multiprocessors: f64) -> Vec<Access> {
    let sites = samples[0].sites;
    let (members, mut by_site) = (members(trace, sites), vec![None; sites.sites.len()]);
    members.iter().for_each(|member| by_site[member.actual] = Some(member));
    let new = |member: &Members| Access {
        location: source::locate(&sites.sites[member.actual].frames, &trace.names),
        space: KINDS[member.kind].2,
        operation: KINDS[member.kind].3,
        requests: 0.0,
        actual: 0.0,
        ideal: 0.0,
        lane_bytes: 0.0,
        traffic: Traffic::default(),
        has_footprint: false,
    };
    let mut accesses: Vec<_> = members.iter().map(new).collect();
    for sample in samples {
        let (value, factor) =
            (|site: usize| sample.counts.values[site] as f64, 1.0 + sample.extra());
        let requests = |site: usize| by_site[site].map_or(0.0, |it| value(it.requests));
        let is_atomic =
            |site: usize| by_site[site].is_some_and(|it| KINDS[it.kind].3 == Operation::Atomic);
        let traffic = traffic::of_launch(sample, multiprocessors, requests, is_atomic);
        for (access, member) in accesses.iter_mut().zip(&members) {
            access.requests += factor * value(member.requests);
            access.actual += factor * value(member.actual);
            access.ideal += factor * value(member.ideal);
            access.lane_bytes += factor * member.lane_bytes.map_or(0.0, value);
            let assumed = || Traffic::without_reuse(value(member.actual) * sample.to_launch());
            access.has_footprint |= traffic[member.actual].is_some();
            access
                .traffic
                .add(traffic[member.actual].unwrap_or_else(assumed), factor / sample.to_launch());
        }
    }
    accesses
}
