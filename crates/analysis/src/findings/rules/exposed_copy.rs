//! Large copies in each step that could run beside its kernels, but hold them up.

use rustc_hash::FxHashSet;
use warplens_record::{CallClass, Direction};

use crate::findings::cause::{self, Cause};
use crate::findings::dialect::Dialect;
use crate::findings::rule::{Answer, Rule};
use crate::findings::text::percent;
use crate::findings::{Evidence, Finding};
use crate::graph::{CallNodes, Graph};
use crate::steps::Phase;
use crate::trace::Trace;

/// A smaller copy takes its time in latency, which another stream does not hide.
const MIN_BYTES: u64 = 256 << 10;
/// Streams and second buffers are not worth less than this.
const MIN_SHARE: f64 = 0.05;

pub struct ExposedCopy;

impl Rule for ExposedCopy {
    const KIND: &str = "exposed_copy";
    const TOPIC: &str = "overlap of copies";
    const METRICS: &[&str] = &[];

    fn check(evidence: &Evidence) -> Answer {
        let has_occasion = |trace: &Trace| trace.steps.exist() && !trace.motion.copies.is_empty();
        cause::check_each(evidence, has_occasion, |graph| find(evidence, graph))
    }
}

fn find(evidence: &Evidence, graph: &Graph) -> Option<Finding> {
    // Pageable memory has to be pinned first, which is another finding.
    let pinned = graph
        .trace
        .motion
        .copies
        .iter()
        .filter(|copy| !copy.is_pageable && copy.bytes >= MIN_BYTES);
    let pinned: FxHashSet<_> = pinned.filter_map(|copy| copy.call).collect();
    let in_steps =
        || graph.calls.iter().filter(|call| matches!(call.phase, Phase::Steady | Phase::Outlier));
    let copies = || in_steps().filter(|call| pinned.contains(&graph.call(call).id));
    let work_ns = |call: &CallNodes| call.work().map(|it| graph.node(it).duration_ns).sum::<u64>();
    let kernels_ns: u64 =
        in_steps().filter(|it| graph.signature(it).class != CallClass::Copy).map(work_ns).sum();
    let is_upload =
        |call: &&CallNodes| matches!(graph.copied(call), Some((Direction::ToDevice, _)));
    let (all_ns, uploads_ns): (u64, u64) =
        (copies().map(work_ns).sum(), copies().filter(is_upload).map(work_ns).sum());

    // Kernels, uploads and downloads each have an engine, so the longest of the three stays.
    let copying_ns = uploads_ns.max(all_ns - uploads_ns);
    let kept_ns = copying_ns.saturating_sub(kernels_ns);
    let mut cause = Cause::default();
    // Copies that already overlap leave nothing to gain.
    let least_ns = graph.scale(Phase::Steady) * copying_ns as f64;
    cause.max_saving_ns = Some((graph.baseline.in_loop() - least_ns) as u64);
    for call in copies() {
        call.work().for_each(|node| cause.change.scale(node, kept_ns as f64 / all_ns as f64));
        cause.add(graph, call.phase, graph.signature(call).stack, work_ns(call));
    }
    let fix = match Dialect::of(graph) {
        Dialect::PyTorch => {
            "Copy the next batch while this one is computed: under `with torch.cuda.stream(side):`, with \
             `non_blocking=True`, into a second tensor. Call `wait_stream(side)` before you use it."
        }
        Dialect::Jax => {
            "Call `jax.device_put` on the next batch before you wait for this step's results."
        }
        Dialect::Python => {
            "Copy the next batch on a second stream, into a second array, while this one is computed."
        }
        Dialect::Cuda => {
            "Copy the next step's data with `cudaMemcpyAsync` on a second stream, into a second buffer, while \
             this step's kernels run. Order the streams with events."
        }
    };
    let advice = format!("{fix} That needs data which does not depend on this step's results.");
    let measured = format!("they take {} of the GPU's time", percent(all_ns, all_ns + kernels_ns));
    let found = cause.finding::<ExposedCopy>(
        evidence,
        graph,
        ["Copies that could overlap".into(), measured],
        advice,
    );
    found.filter(|finding| finding.saves(MIN_SHARE))
}
