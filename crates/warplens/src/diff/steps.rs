//! Compares the steady steps of two runs, and sets runs of different lengths side by side.

use warplens_analysis::{Bound, GpuHealth, SteadyWork, StepSummary, Summary};

use super::figure::Figure;
use super::subjects::{BYTES, GPU_TIME, Kind, LAUNCHES, Subjects, WALL_TIME, all_kernels};

/// A longer step that launches the same kernel this many times as often is the same loop, seen at
/// another level.
const OTHER_LEVEL: f64 = 3.0;
/// How far a step's time strays between runs, if kernels bound it and if anything else does.
const STEP_DRIFT: [f64; 2] = [0.03, 0.1];
/// Clocks within this share of each other are the same.
const SAME_CLOCK: f64 = 0.02;

/// The step of the process whose steps are longest, as the others wait for it.
pub fn main_step(summary: &Summary) -> Option<&StepSummary> {
    summary.steps.iter().max_by_key(|steps| steps.step_ns)
}

/// Absent unless both runs have steps that stand for the same thing.
pub fn pair(runs: [&Summary; 2]) -> Option<[&StepSummary; 2]> {
    let steps = [main_step(runs[0])?, main_step(runs[1])?];
    let are_far = |[a, b]: [f64; 2], ratio: f64| a.max(b) >= ratio * a.min(b);
    let commonest = runs.map(|run| run.kernels.iter().max_by_key(|kernel| kernel.launches));
    let [Some(old), Some(new)] = commonest else { return Some(steps) };
    let per_step = [(old, steps[0]), (new, steps[1])]
        .map(|(kernel, steps)| kernel.launches as f64 / steps.count as f64);
    let is_other_level = old.name == new.name
        && are_far(per_step, OTHER_LEVEL)
        && are_far(steps.map(|it| it.step_ns as f64), OTHER_LEVEL / 2.0);
    (!is_other_level).then_some(steps)
}

pub fn add_step(subjects: &mut Subjects, summary: &Summary, steps: &StepSummary) {
    let figures = subjects.entry((Kind::Total, "steps".into())).or_default();
    figures.insert("count".into(), Figure::count(steps.count as u64, false));
    if !summary.emulated {
        let share = STEP_DRIFT[usize::from(steps.bound_by != Some(Bound::Kernels))];
        let variance = (steps.deviation_ns as f64).powi(2) / steps.steady as f64;
        let mut figure = Figure::mean_time(steps.step_ns, share, variance);
        let all_probed =
            summary.kernels.iter().all(|kernel| kernel.probed_launches == kernel.launches);
        figure.basis.extend(all_probed.then(|| "probes".into()));
        subjects
            .entry((Kind::Total, "steady step".into()))
            .or_default()
            .insert(WALL_TIME.into(), figure);
    }
}

/// Keeps only the figures that can be had for the steady steps, and gives them those values.
pub fn narrow(subjects: &mut Subjects, work: &SteadyWork, steps: u64) {
    // Work that only some steps have comes out a little differently in runs of different lengths.
    let set = |figure: &mut Figure, value: f64, count: f64| {
        let is_in_each_step = ((count / steps as f64).round() - count / steps as f64).abs() < 1e-6;
        *figure = figure.scaled_to(value).loosened(if is_in_each_step {
            0
        } else {
            (value / count.max(1.0)).ceil() as u64
        });
    };
    subjects.retain(|(kind, name), figures| {
        let copies = || {
            work.copies.iter().filter(|(direction, _)| *kind == Kind::Total || name == *direction)
        };
        match (kind, name.as_str()) {
            (Kind::Kernel, _) => {
                let Some(own) = work.kernels.get(name) else { return false };
                let share = own.count / figures[LAUNCHES].value as f64;
                for (measure, figure) in figures {
                    let value =
                        if measure == GPU_TIME { own.gpu_ns } else { share * figure.value as f64 };
                    set(figure, value, own.count);
                    // The counts are of all launches, and those outside the steps may be unlike the rest.
                    *figure = figure.clone().loosened(u64::from(measure != LAUNCHES));
                }
            }
            (Kind::Direction, _) | (Kind::Total, "copies") => {
                let count = copies().map(|it| it.1.count).sum();
                for (measure, figure) in figures {
                    let value = |it: (_, &warplens_analysis::Amount)| match &**measure {
                        BYTES => it.1.bytes,
                        GPU_TIME => it.1.gpu_ns,
                        _ => it.1.count,
                    };
                    set(figure, copies().map(value).sum(), count);
                }
            }
            _ => return false,
        }
        true
    });
    let kernels = all_kernels(subjects);
    subjects.insert((Kind::Total, "kernels".into()), kernels);
}

/// By what share of itself a time may differ between the runs because of the GPUs' state.
pub fn slack(runs: [&Summary; 2]) -> f64 {
    let all = || runs.iter().flat_map(|run| &run.health);
    if all().any(|gpu| gpu.is_shared) {
        return 1.0;
    }
    let lowest =
        |run: &Summary| run.health.iter().filter_map(|gpu| gpu.clock_mhz).min().map(f64::from);
    let clocks = lowest(runs[0]).zip(lowest(runs[1])).filter(|_| all().any(|gpu| gpu.is_throttled));
    clocks
        .map(|(a, b)| 1.0 - a.min(b) / a.max(b).max(1.0))
        .filter(|&it| it > SAME_CLOCK)
        .unwrap_or(0.0)
}

pub fn health_notes(runs: [&Summary; 2]) -> Vec<String> {
    let warning =
        |label: &str, gpu: &GpuHealth| Some(format!("{label}: {}", gpu.warning.as_ref()?));
    let sides = ["OLD", "NEW"].into_iter().zip(runs);
    let mut notes: Vec<_> = sides
        .filter_map(|(label, run)| run.health.iter().find_map(|gpu| warning(label, gpu)))
        .collect();
    notes.extend(match slack(runs) {
        0.0 => None,
        1.0 => Some("So no change in time counts; record both on a GPU that is not shared.".into()),
        share => Some(format!(
            "The clocks differ by {:.0}%, so that much of each time is taken for noise.",
            100.0 * share
        )),
    });
    notes
}
