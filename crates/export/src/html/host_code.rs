//! What each line of host code costs: on the GPU, in samples of the host, and in calls.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use warplens_analysis::timeline::{Kind, Timeline};
use warplens_analysis::{Location, Summary};

use super::budget;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct HostCode {
    pub location: Location,
    gpu: Option<GpuCost>,
    sampled: Option<SampledCost>,
    calls: Option<CallCost>,
}

/// Of the kernels, copies and memsets that a line asked for.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct GpuCost {
    launches: u64,
    /// Absent if none of its work has a time.
    total_ns: Option<u64>,
    backward_ns: u64,
    estimated: bool,
    /// Some of its work has no time.
    is_partial: bool,
}

/// Of the samples that found the host on a line while the GPU waited.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct SampledCost {
    samples: u64,
    running_ns: u64,
    blocked_ns: u64,
}

/// Of a line's OpenACC constructs, or without any, of its driver calls.
#[derive(Clone, Copy, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct CallCost {
    are_constructs: bool,
    count: u64,
    total_ns: u64,
}

impl HostCode {
    fn longest_ns(&self) -> Option<u64> {
        let sampled = self.sampled.as_ref().map(|it| it.running_ns.saturating_add(it.blocked_ns));
        let gpu = self.gpu.as_ref().and_then(|it| it.total_ns);
        gpu.max(sampled).max(self.calls.map(|it| it.total_ns))
    }
}

/// Longest first, and summed over processes.
pub fn lines(summary: &Summary, timeline: &Timeline, left_out: &mut Vec<String>) -> Vec<HostCode> {
    let mut lines = BTreeMap::new();
    for row in &summary.origins {
        let Some(location) = &row.location else { continue };
        let cost = line_at(&mut lines, location).gpu.get_or_insert_default();
        cost.launches += row.launches;
        cost.estimated |= row.estimated;
        cost.is_partial |= row.gpu_ns.is_none();
        if let Some(ns) = row.gpu_ns {
            cost.total_ns = Some(ns.saturating_add(cost.total_ns.unwrap_or(0)));
            cost.backward_ns = cost.backward_ns.saturating_add(if row.backward { ns } else { 0 });
        }
    }
    for row in &summary.host_lines {
        let Some(location) = &row.location else { continue };
        let cost = line_at(&mut lines, location).sampled.get_or_insert_default();
        cost.samples += row.samples;
        cost.running_ns = cost.running_ns.saturating_add(row.running_ns);
        cost.blocked_ns = cost.blocked_ns.saturating_add(row.blocked_ns);
    }
    for (location, cost) in call_costs(timeline) {
        line_at(&mut lines, location).calls = Some(cost);
    }
    let mut lines = Vec::from_iter(lines.into_values());
    lines.sort_by_key(|line| Reverse(line.longest_ns()));
    budget::HOST_CODE.cut(&mut lines, "lines of host code", left_out);
    lines
}

fn line_at<'a>(lines: &'a mut BTreeMap<Location, HostCode>, at: &Location) -> &'a mut HostCode {
    let empty = || HostCode { location: at.clone(), gpu: None, sampled: None, calls: None };
    lines.entry(at.clone()).or_insert_with(empty)
}

fn call_costs(timeline: &Timeline) -> impl Iterator<Item = (&Location, CallCost)> {
    let mut lines = BTreeMap::<&Location, [CallCost; 2]>::new();
    for label in timeline.labels.iter().filter(|label| !label.kind.is_on_device()) {
        let Some(location) = &label.location else { continue };
        let [constructs, calls] = lines.entry(location).or_default();
        let cost = if label.kind == Kind::Call { calls } else { constructs };
        let is_implicit = label.facts.iter().any(|&(name, _)| name == "implicit");
        // What a construct implies lies within it.
        if !is_implicit {
            cost.are_constructs = label.kind != Kind::Call;
            cost.count += label.count;
            cost.total_ns = cost.total_ns.saturating_add(label.total_ns);
        }
    }
    let counted = |(location, costs): (_, [CallCost; 2])| {
        Some((location, costs.into_iter().find(|cost| cost.count > 0)?))
    };
    lines.into_iter().filter_map(counted)
}
