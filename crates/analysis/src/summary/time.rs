//! Where the time went. Work that overlaps is counted once.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;
use warplens_record::TransferKind;

use crate::Profile;
use crate::trace::{Span, Trace, covered, covered_by, untimed_total};

/// Device figures are means over the devices used; host figures are the busiest host's.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Time {
    /// Of the program; from its first event to its last if the command did not see it end.
    pub wall_ns: Option<u64>,
    /// While capture was on, if it was ever off. The other figures are then about this time.
    pub captured_ns: Option<u64>,
    pub gpu_busy_ns: Option<u64>,
    pub kernels_ns: Option<u64>,
    pub copies_ns: Option<u64>,
    pub memsets_ns: Option<u64>,
    /// While at least one thread was in a driver call.
    pub driver_ns: Option<u64>,
    /// While warplens was building probed kernels or hashing copies.
    pub overhead_ns: Option<u64>,
    /// While neither was going on.
    pub other_host_ns: Option<u64>,
    /// Summed over threads, longest first.
    pub calls: Vec<CallTotal>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct CallTotal {
    pub name: String,
    pub count: u64,
    pub total_ns: u64,
}

impl Time {
    pub(super) fn new(profile: &Profile) -> Self {
        // Only processes on one host share a clock and devices.
        let mut hosts = BTreeMap::<&str, Vec<&Trace>>::new();
        for trace in &profile.traces {
            hosts.entry(&trace.process.host).or_default().push(trace);
        }
        let hosts: Vec<_> = hosts.into_values().collect();

        let busy = by_device(&hosts, Trace::device_spans);
        let mean = |times: &[u64], added_ns: u64| {
            let total = times.iter().copied().fold(added_ns, u64::saturating_add);
            (!times.is_empty()).then(|| total / busy.len() as u64)
        };
        let transfers = |memsets: bool| {
            by_device(&hosts, |trace| {
                let transfers = trace.transfers.iter();
                transfers
                    .filter(move |transfer| (transfer.work.0 == TransferKind::Memset) == memsets)
                    .filter_map(|transfer| Some((transfer.device(), transfer.time()?)))
            })
        };
        let kernels = by_device(&hosts, |trace| {
            trace.launches.iter().filter_map(|launch| Some((launch.device(), launch.time()?)))
        });

        let recorded_ns = profile.manifest.as_ref().and_then(|manifest| manifest.wall_ns);
        let wall_ns =
            recorded_ns.or_else(|| hosts.iter().filter_map(|traces| extent(traces)).max());
        let is_limited = profile.traces.iter().any(|trace| trace.annotations.captured.is_some());
        let captured_ns = is_limited
            .then(|| busiest_host(&hosts, |trace| trace.recorded().into_iter()))
            .flatten();
        let accounted_ns = busiest_host(&hosts, Trace::host_spans);
        Self {
            wall_ns,
            captured_ns,
            gpu_busy_ns: mean(&busy, untimed_total(&profile.traces, |it| it.busy_ns)),
            kernels_ns: mean(&kernels, untimed_total(&profile.traces, |it| it.kernels_ns)),
            copies_ns: mean(&transfers(false), 0),
            memsets_ns: mean(&transfers(true), 0),
            driver_ns: busiest_host(&hosts, |trace| trace.calls.iter().map(|call| call.time)),
            overhead_ns: busiest_host(&hosts, |trace| trace.overhead.iter().copied()),
            other_host_ns: captured_ns
                .or(wall_ns)
                .zip(accounted_ns)
                .map(|(wall, busy)| wall.saturating_sub(busy)),
            calls: call_totals(&profile.traces),
        }
    }
}

fn by_device<'a, Spans: Iterator<Item = (Option<u32>, Span)>>(
    hosts: &[Vec<&'a Trace>],
    spans: impl Fn(&'a Trace) -> Spans,
) -> Vec<u64> {
    let mut times = Vec::new();
    for traces in hosts {
        let all = || traces.iter().flat_map(|trace| spans(trace));
        let Some((first, _)) = all().next() else { continue };
        if all().all(|(device, _)| device == first) {
            times.push(covered_by(|| all().map(|(_, span)| span)));
        } else {
            let mut devices = FxHashMap::<_, Vec<Span>>::default();
            all().for_each(|(device, span)| devices.entry(device).or_default().push(span));
            times.extend(devices.into_values().map(covered));
        }
    }
    times
}

fn busiest_host<'a, Spans: Iterator<Item = Span>>(
    hosts: &[Vec<&'a Trace>],
    spans: impl Fn(&'a Trace) -> Spans,
) -> Option<u64> {
    hosts.iter().map(|traces| covered_by(|| traces.iter().flat_map(|trace| spans(trace)))).max()
}

fn extent(traces: &[&Trace]) -> Option<u64> {
    traces
        .iter()
        .map(|trace| trace.life())
        .reduce(Span::hull)
        .map(|life| life.duration_ns())
        .filter(|&ns| ns > 0)
}

fn call_totals(traces: &[Trace]) -> Vec<CallTotal> {
    let add = |total: &mut (u64, u64), (count, time_ns): (u64, u64)| {
        *total = (total.0 + count, total.1.saturating_add(time_ns));
    };
    let mut by_name = FxHashMap::<&str, (u64, u64)>::default();
    for trace in traces {
        let mut by_id = FxHashMap::<_, (u64, u64)>::default();
        for call in &trace.calls {
            add(by_id.entry(call.name).or_default(), (1, call.time.duration_ns()));
        }
        for (id, total) in by_id {
            add(by_name.entry(trace.names.text(id)).or_default(), total);
        }
    }
    let mut totals: Vec<_> = by_name.into_iter().collect();
    totals.sort_by_key(|&(name, (_, total_ns))| (Reverse(total_ns), name));
    let total =
        |(name, (count, total_ns)): (&str, _)| CallTotal { name: name.into(), count, total_ns };
    totals.into_iter().map(total).collect()
}
