//! The figures of one recording, by what they are about and summed over its processes.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use warplens_analysis::{KernelSummary, Profile, RangeSummary, Summary};
use warplens_probe::untested_output;

use super::compare::is_time;
use super::figure::Figure;

pub const WALL_TIME: &str = "wall_ns";
pub const HOST_TIME: &str = "host_ns";
pub const GPU_TIME: &str = "gpu_ns";
pub const BYTES: &str = "bytes";
pub const LAUNCHES: &str = "launches";
pub const INSTRUCTIONS: &str = "warp_instructions";
/// [`INSTRUCTIONS`] over the warps that run side by side. Fewer threads may do the same work with
/// fewer instructions, and yet take far longer.
pub const SERIAL_INSTRUCTIONS: &str = "serial_instructions";

const PROCESS_START_NS: u64 = 50_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Total,
    Direction,
    Variable,
    Kernel,
    Range,
}

/// By measure, which is a metric's name or one of the constants above.
pub type Figures = BTreeMap<Cow<'static, str>, Figure>;
pub type Subjects = BTreeMap<(Kind, String), Figures>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct RangeName {
    domain: Option<String>,
    name: Option<String>,
}

impl RangeName {
    pub fn spelt(self) -> String {
        let mut text = self.name.unwrap_or_else(|| "(unnamed)".into());
        text.extend(self.domain.iter().flat_map(|domain| ["@", domain]));
        text
    }
}

/// All subjects but ranges.
pub fn read(summary: &Summary) -> Subjects {
    let mut subjects = Subjects::new();
    let mut add = |kind, name: &str, measure: &str, figure: Figure| {
        let figures = subjects.entry((kind, name.into())).or_default();
        figures.entry(measure.to_owned().into()).or_default().add(&figure);
    };
    if let Some(wall) = wall_time(summary) {
        add(Kind::Total, "run", WALL_TIME, wall);
    }
    add_copies(summary, &mut add);
    add_kernels(summary, &mut add);
    let kernels = all_kernels(&subjects);
    subjects.insert((Kind::Total, "kernels".into()), kernels);
    subjects
}

type Add<'a> = &'a mut dyn FnMut(Kind, &str, &str, Figure);

fn wall_time(summary: &Summary) -> Option<Figure> {
    let time = &summary.time;
    let whole_ns = time.captured_ns.or(time.wall_ns).filter(|_| !summary.emulated)?;
    let start_up = time.calls.iter().filter(|call| call.is_start_up);
    let erratic_ns = start_up.map(|call| call.total_ns).fold(PROCESS_START_NS, u64::saturating_add);
    let own_ns = whole_ns.saturating_sub(time.overhead_ns.unwrap_or(0));
    let mut figure = Figure::host_time(own_ns, 0.0).loosened(erratic_ns);
    let all_probed = summary.kernels.iter().all(|kernel| kernel.probed_launches == kernel.launches);
    figure.basis.extend((all_probed && summary.launches > 0).then(|| "probes".into()));
    figure.basis.extend(time.captured_ns.map(|_| "capture".into()));
    Some(figure)
}

fn add_copies(summary: &Summary, add: Add) {
    let exact = |value| Figure::count(value, false);
    add(Kind::Total, "copies", BYTES, exact(summary.copied_bytes));
    add(Kind::Total, "copies", "count", exact(summary.copies as u64));
    if let Some(ns) = summary.time.copies_ns {
        add(Kind::Total, "copies", GPU_TIME, Figure::copy_time(ns));
    }
    for (direction, &bytes) in &summary.bytes_by_direction {
        add(Kind::Direction, direction, BYTES, exact(bytes));
    }
    let Some(openacc) = &summary.openacc else { return };
    add(Kind::Total, "OpenACC", BYTES, exact(0));
    for moved in &openacc.data_motion {
        let bytes = exact(moved.to_device_bytes.saturating_add(moved.to_host_bytes));
        add(Kind::Total, "OpenACC", BYTES, bytes.clone());
        add(Kind::Variable, moved.variable.as_deref().unwrap_or("(unnamed)"), BYTES, bytes);
    }
}

/// A kernel goes by its name without parameters, so that it is still known after they change.
fn add_kernels(summary: &Summary, add: Add) {
    for kernel in &summary.kernels {
        let mut add =
            |measure: &str, figure| add(Kind::Kernel, &kernel.short_name, measure, figure);
        add(LAUNCHES, Figure::count(kernel.launches, false));
        if let Some(time) = kernel_time(kernel) {
            add(GPU_TIME, time);
        }
        for (metric, &value) in metrics(kernel) {
            let estimated = kernel.metrics_estimated == Some(true);
            // Divergence follows the data, so a sample of blocks catches it least well.
            let erratic = if estimated && metric == "divergent_branches" { value / 10 } else { 0 };
            add(metric, Figure::count(value, estimated).loosened(erratic));
            if let Some(warps) = kernel.parallel_warps.filter(|_| metric == INSTRUCTIONS) {
                // It is rounded, so it may be off by one.
                let serial = Figure::count((value as f64 / warps).round() as u64, estimated);
                add(SERIAL_INSTRUCTIONS, serial.loosened(1));
            }
        }
    }
}

/// Counts of untested accesses are left out. They come and go with a kernel's code, so runs with the
/// same probes would seem to be measured differently.
fn metrics(kernel: &KernelSummary) -> impl Iterator<Item = (&String, &u64)> {
    kernel.metrics.iter().flatten().filter(|(metric, _)| untested_output(metric).is_none())
}

fn kernel_time(kernel: &KernelSummary) -> Option<Figure> {
    let time = kernel.time.filter(|time| time.timed_launches > 0)?;
    let ns =
        (time.total_ns as f64 * (kernel.launches as f64 / time.known_launches() as f64)) as u64;
    // The variance is that of the timed launches' total. Probed ones count only where all are probed.
    let variance = time.variances[0].or(time.variances[1]).unwrap_or(0.0);
    let scale = kernel.launches as f64 / time.timed_launches as f64;
    let mut figure = Figure::device_time(ns, kernel.launches, variance * scale * scale);
    figure.estimated = time.estimated || time.timed_launches < kernel.launches;
    if time.includes_probes {
        figure.basis.extend(metrics(kernel).map(|(metric, _)| metric.clone()));
    }
    Some(figure)
}

/// The sum of each measure. It notes the kernels that lack one, or it would seem to change with them.
pub fn all_kernels(subjects: &Subjects) -> Figures {
    let kernels = || subjects.iter().filter(|((kind, _), _)| *kind == Kind::Kernel);
    let mut totals = Figures::from([(LAUNCHES.into(), Figure::default())]);
    for (measure, figure) in kernels().flat_map(|(_, figures)| figures) {
        totals.entry(measure.clone()).or_default().add(figure);
    }
    for (measure, total) in &mut totals {
        let lacking = kernels().filter(|(_, figures)| !figures.contains_key(measure));
        total.basis.extend(lacking.map(|((_, name), _)| name.clone()));
    }
    // Sampling probes a lone launch too, which is little like probing them all.
    let mut times = kernels().filter_map(|(_, figures)| figures.get(GPU_TIME));
    if let Some(total) = totals.get_mut(GPU_TIME).filter(|_| times.all(|t| !t.basis.is_empty())) {
        total.basis.push("all probed".into());
    }
    totals
}

pub fn give_slack(figures: &mut Figures, share: f64) {
    for (_, figure) in figures.iter_mut().filter(|(measure, _)| share > 0.0 && is_time(measure)) {
        *figure = figure.clone().with_slack(share);
    }
}

/// In the order of their names.
pub fn ranges(
    profile: &Profile,
    is_emulated: bool,
    slack: f64,
) -> impl Iterator<Item = (RangeName, Figures)> {
    profile.range_totals().map(move |range| {
        let mut figures = range_figures(&range, is_emulated);
        give_slack(&mut figures, slack);
        (RangeName { domain: range.domain, name: range.name }, figures)
    })
}

fn range_figures(range: &RangeSummary, is_emulated: bool) -> Figures {
    let mut figures = Figures::new();
    figures.insert("count".into(), Figure::count(range.count, false));
    figures.insert(LAUNCHES.into(), Figure::count(range.launches, false));
    let host = range.host_ns.map(|ns| Figure::host_time(ns, range.host_variance));
    let gpu = range.gpu_ns.filter(|&ns| ns > 0).map(|ns| {
        let mut figure = Figure::device_time(ns, range.launches, range.gpu_variance);
        figure.estimated = range.estimated;
        figure
    });
    for (measure, figure) in [(HOST_TIME, host), (GPU_TIME, gpu)] {
        let Some(mut figure) = figure.filter(|_| !is_emulated) else { continue };
        figure.basis.extend(range.includes_probes.then(|| "probes".into()));
        figures.insert(measure.into(), figure);
    }
    figures
}
