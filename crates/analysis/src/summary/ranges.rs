//! Totals for each range name, and what was odd about the annotations.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;
use warplens_record::Oddity;

use crate::annotations::{GpuWork, Launched, Range, mpi, tasks};
use crate::trace::{Span, Trace};

/// Over all processes and threads. Time within two ranges of one name on one thread counts once.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct RangeSummary {
    pub domain: Option<String>,
    pub name: Option<String>,
    pub count: u64,
    /// Of those that closed, less what warplens spent building probes.
    pub host_ns: Option<u64>,
    pub launches: u64,
    /// Of the kernels, copies and memsets that were asked for inside.
    pub gpu_ns: Option<u64>,
    /// `gpu_ns` has the times of other launches in the place of probed or untimed ones'.
    pub estimated: bool,
    pub includes_probes: bool,
    /// It is a state of one of the summary's tasks.
    pub is_task_state: bool,
}

#[derive(Default)]
struct Total {
    count: u64,
    host_ns: Option<u64>,
    work: Launched,
    is_task_state: bool,
}

/// Longest first.
pub fn totals(traces: &[Trace]) -> Vec<RangeSummary> {
    let (mut indices, mut totals) = (BTreeMap::new(), Vec::<Total>::new());
    for trace in traces {
        let labels = trace.annotations.labels.iter().map(|label| {
            *indices.entry((&label.domain, &label.name)).or_insert_with(|| {
                totals.push(Total { is_task_state: tasks::is_state(label), ..Total::default() });
                totals.len() - 1
            })
        });
        add(trace, &labels.collect::<Vec<_>>(), &mut totals);
    }
    let summarise = |((domain, name), index): ((&Option<_>, &Option<_>), usize)| {
        let Total { count, host_ns, work, is_task_state } = totals[index];
        (count > 0).then(|| RangeSummary {
            domain: domain.clone(),
            name: name.clone(),
            count,
            host_ns,
            launches: work.launches,
            gpu_ns: work.known_gpu_ns(),
            estimated: work.estimated > 0,
            includes_probes: work.with_probes > 0,
            is_task_state,
        })
    };
    let mut rows: Vec<_> = indices.into_iter().filter_map(summarise).collect();
    rows.sort_by_key(|row| Reverse(row.host_ns.max(row.gpu_ns)));
    rows
}

fn add(trace: &Trace, index_of_label: &[usize], totals: &mut [Total]) {
    let work = GpuWork::new(trace);
    // By thread and name: up to when the host's time, and the GPU's work, have been counted.
    let mut counted = FxHashMap::<(u32, usize), (u64, u64)>::default();
    for range in &trace.annotations.ranges {
        let (tid, index) = (range.start.tid, index_of_label[range.start.label as usize]);
        let (total, (host_ns, work_ns)) =
            (&mut totals[index], counted.entry((tid, index)).or_default());
        let uncounted = |counted_ns: &mut u64, Span { start_ns, end_ns }| {
            let start_ns = start_ns.max(*counted_ns);
            *counted_ns = end_ns.max(start_ns);
            Span { start_ns, end_ns: *counted_ns }
        };
        total.count += 1;
        let reach = uncounted(work_ns, range.reach());
        let inside = work.during(tid, reach);
        total.work = total.work.combine(inside, u64::saturating_add);
        if let Some(time) = range.time().map(|time| uncounted(host_ns, time)) {
            let inside = if time == reach { inside } else { work.during(tid, time) };
            let own_ns = time.duration_ns().saturating_sub(inside.overhead_ns);
            total.host_ns = Some(total.host_ns.unwrap_or(0).saturating_add(own_ns));
        }
    }
}

/// By kind.
pub fn oddities(traces: &[Trace]) -> BTreeMap<&'static str, u64> {
    let mut counts = BTreeMap::new();
    for trace in traces {
        let (annotations, is_open) = (&trace.annotations, |range: &&Range| range.time().is_none());
        // An MPI call that never returned is no misuse of NVTX.
        let unclosed = annotations.ranges.iter().filter(is_open).count()
            - mpi::mpi_calls(trace).map(|(_, call)| call).filter(is_open).count();
        let noted = annotations.oddities.iter().map(|(&oddity, &count)| (kind(oddity), count));
        for (kind, count) in noted.chain([("range never closed", unclosed as u64)]) {
            *counts.entry(kind).or_default() += count;
        }
    }
    counts.retain(|_, count| *count > 0);
    counts
}

fn kind(oddity: Oddity) -> &'static str {
    match oddity {
        Oddity::PopWithoutPush => "pop without a push",
        Oddity::EndWithoutStart => "range closed twice or never started",
        Oddity::BadString => "null or invalid string",
        Oddity::BadAttributes => "null or odd-sized attributes",
        Oddity::BadHandle => "invalid handle",
        Oddity::StructuredPayload => "structured payload not decoded",
        Oddity::NestedCall => "call dropped inside another",
    }
}
