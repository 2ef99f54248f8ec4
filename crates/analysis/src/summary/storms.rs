//! What the report says of storms and light steps: that they were timed only in part, and where they stalled.

use std::cmp::Reverse;
use std::ops::Range;

use borsh::{BorshDeserialize, BorshSerialize};
use itertools::Itertools;
use serde::Serialize;

use super::missing::{Brevity, seconds_in};
use crate::trace::Trace;

/// A shorter wait may be the system's doing.
const MIN_UNEXPLAINED_NS: u64 = 10_000_000;
/// A storm that is being sampled has fewer untimed launches in a row.
const MAX_BETWEEN_SAMPLES: usize = 1 << 15;

/// Time that some untimed launches took beyond their estimates. Its lengths are estimates too.
#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct StormStall {
    pub process: u32,
    pub device: Option<u32>,
    /// It lies somewhere between these.
    pub start_ns: u64,
    pub end_ns: u64,
    /// The GPU's totals count the first.
    pub min_estimated_ns: u64,
    pub max_estimated_ns: u64,
    /// It was one or more of the launches from the first of these calls to the last.
    pub first_call_id: Option<u64>,
    pub last_call_id: Option<u64>,
    /// Their kernels, the most launched first.
    pub kernels: Vec<String>,
}

pub fn stalls(traces: &[Trace]) -> Vec<StormStall> {
    let stretches = traces.iter().flat_map(|trace| trace.untimed.iter().map(move |it| (trace, it)));
    let stalled = stretches.filter_map(|(trace, stretch)| {
        let (stall, launches) = (stretch.stall?, &trace.launches[stretch.launches.clone()]);
        Some(StormStall {
            process: trace.number,
            device: stretch.device,
            start_ns: stretch.time.start_ns,
            end_ns: stretch.time.end_ns,
            min_estimated_ns: stall.min_ns,
            max_estimated_ns: stall.max_ns,
            first_call_id: launches.first()?.call().map(|call| call.0),
            last_call_id: launches.last()?.call().map(|call| call.0),
            kernels: stretch.kernels(trace),
        })
    });
    stalled.collect()
}

pub fn lines(traces: &[Trace], brevity: Brevity) -> Vec<String> {
    let estimated: usize = traces.iter().map(Trace::estimated_launches).sum();
    if estimated == 0 {
        return Vec::new();
    }
    let all: usize = traces.iter().map(|trace| trace.launches.len()).sum();
    let is_light = traces.iter().flat_map(|trace| &trace.untimed).any(|it| it.is_light);
    let cause = if is_light { "In light steps" } else { "In a storm" };
    let mut lines = vec![format!(
        "{cause}, the times of {estimated} of {all} launches are estimated: `--time-all` times each."
    )];
    let unsampled: usize = traces.iter().flat_map(unsampled_series).sum();
    lines.extend((unsampled > 0).then(|| {
        format!("For {unsampled} of those, a change of up to about 1 µs a launch would go unseen.")
    }));
    lines.extend(stall_lines(traces, brevity));
    let waits = traces.iter().flat_map(|trace| &trace.untimed).map(|it| it.unexplained_ns);
    let unexplained_ns = waits.filter(|&ns| ns >= MIN_UNEXPLAINED_NS).reduce(u64::saturating_add);
    lines.extend(unexplained_ns.map(|ns| {
        let ms = ns / 1_000_000;
        format!(
            "The host waited {ms} ms longer than those estimates explain, so they may be too low."
        )
    }));
    lines
}

/// The lengths of the series in storms that only the waits at checkpoints watched.
fn unsampled_series(trace: &Trace) -> impl Iterator<Item = usize> {
    let parts = trace.untimed.iter().filter(|it| !it.is_light).map(|it| it.launches.clone());
    let join = |a: Range<usize>, b: Range<usize>| match a.end == b.start {
        true => Ok(a.start..b.end),
        false => Err((a, b)),
    };
    parts.coalesce(join).map(|series| series.len()).filter(|&length| length > MAX_BETWEEN_SAMPLES)
}

/// The longest stalls have a line each.
fn stall_lines(traces: &[Trace], brevity: Brevity) -> Vec<String> {
    let mut stalls = stalls(traces);
    stalls.sort_by_key(|stall| Reverse(stall.min_estimated_ns));
    let (named, others) = stalls.split_at(stalls.len().min(brevity.max_named));
    let ms = |ns: u64| format!("{:.1}", ns as f64 / 1e6);
    let line = |stall: &StormStall| {
        let length = [stall.min_estimated_ns, stall.max_estimated_ns].map(ms);
        format!(
            "The GPU stalled for an estimated {} ms at {}, in untimed launches of {}.",
            length.iter().dedup().join(" to "),
            seconds_in(traces, stall.start_ns),
            brevity.list(stall.kernels.iter().map(String::as_str)),
        )
    };
    let mut lines: Vec<_> = named.iter().map(line).collect();
    let rest_ns = others.iter().map(|it| it.min_estimated_ns).reduce(u64::saturating_add);
    lines.extend(rest_ns.map(|ns| {
        format!(
            "The `storm_stalls` view has {} more, of an estimated {} ms or more in all.",
            others.len(),
            ms(ns)
        )
    }));
    lines
}
