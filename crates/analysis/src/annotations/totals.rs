//! Totals for each range name of a process. The store keeps them, so a report reads no range.

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::{Annotations, GpuWork, Launched, Owner};
use crate::spread::Moments;
use crate::store::Column;
use crate::trace::{Span, Trace};

/// Over all threads. Time within two ranges of one name on one thread counts once.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct RangeTotal {
    /// Any label that has the domain and the name.
    pub label: u64,
    pub count: u64,
    /// Of those that closed, less what warplens spent building probes.
    pub host_ns: u64,
    pub work: Launched,
    /// Of each closed range's duration, and of each one's known time on the GPU.
    pub on_host: Moments,
    pub on_gpu: Moments,
}

/// Up to when the host's time, and the GPU's work, of one thread and name have been counted.
#[derive(Clone, Copy, Default)]
struct Counted {
    host_ns: u64,
    work_ns: u64,
}

/// In the order of domain and name.
pub fn range_totals(trace: &Trace) -> Column<RangeTotal> {
    let annotations = &trace.annotations;
    let (mut totals, total_of_label) = by_name(annotations);
    // Each thread has a slot for each name. That of a name's first thread needs no lookup.
    let (mut first_threads, mut others) =
        (Column::filled(None, totals.len()), FxHashMap::default());
    let slots = annotations.owners.iter().map(|&Owner { tid, label }| {
        let (total, next) = (total_of_label[label as usize], (totals.len() + others.len()) as u32);
        let is_first = *first_threads[total as usize].get_or_insert(tid) == tid;
        (tid, total, if is_first { total } else { *others.entry((tid, total)).or_insert(next) })
    });
    let slots: Column<_> = slots.collect();
    let mut counted = Column::filled(Counted::default(), totals.len() + others.len());
    drop((first_threads, others));

    let (work, rows, counted) = (GpuWork::new(trace), &mut *totals, &mut *counted);
    for range in &annotations.ranges {
        let (tid, total, slot) = slots[range.start.owner as usize];
        let (total, counted) = (&mut rows[total as usize], &mut counted[slot as usize]);
        total.count += 1;
        let own_time = range.time().map(|time| {
            total.on_host.add(time.duration_ns());
            uncounted(&mut counted.host_ns, time)
        });
        let mut overhead_ns = 0;
        if work.is_empty() {
            total.on_gpu.add(0);
        } else {
            let (whole, reach) = (range.reach(), uncounted(&mut counted.work_ns, range.reach()));
            let all = work.during(tid, whole);
            let during = |time| if time == whole { all } else { work.during(tid, time) };
            all.known_gpu_ns().into_iter().for_each(|ns| total.on_gpu.add(ns));
            total.work = total.work.combine(during(reach), u64::saturating_add);
            overhead_ns = own_time.map_or(0, |time| during(time).overhead_ns);
        }
        let own_ns = own_time.map_or(0, |time| time.duration_ns().saturating_sub(overhead_ns));
        total.host_ns = total.host_ns.saturating_add(own_ns);
    }
    totals.retain(|total| total.count > 0);
    totals
}

/// An empty total for each name, and the position of each label's total.
fn by_name(annotations: &Annotations) -> (Column<RangeTotal>, Column<u32>) {
    let names = annotations.labels.iter().zip(0..).map(|(it, index)| ((it.domain, it.name), index));
    let mut names: Column<(_, u32)> = names.collect();
    names.sort_unstable();
    let (mut totals, mut positions) = (Column::new(), Column::filled(0, names.len()));
    for alike in names.chunk_by(|a, b| a.0 == b.0) {
        alike.iter().for_each(|&(_, label)| positions[label as usize] = totals.len() as u32);
        totals.push(RangeTotal { label: alike[0].1.into(), ..RangeTotal::zeroed() });
    }
    (totals, positions)
}

/// The part of the span that is later than what has been counted, which then includes it.
#[inline]
fn uncounted(counted_ns: &mut u64, Span { start_ns, end_ns }: Span) -> Span {
    let start_ns = start_ns.max(*counted_ns);
    *counted_ns = end_ns.max(start_ns);
    Span { start_ns, end_ns: *counted_ns }
}
