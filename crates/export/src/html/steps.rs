//! The chart of step times, and a typical step with its critical path.

use serde::Serialize;
use warplens_analysis::timeline::{Kind, Timeline};
use warplens_analysis::{Bound, Profile, StepBar, StepSummary};

/// Only the processes with the longest steps are drawn.
const MAX_PROCESSES: usize = 16;
const MAX_BARS: usize = 500;
/// The typical step is drawn at this resolution.
const COLUMNS: u64 = 1500;

/// Its times are on the timeline's clock.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct StepChart {
    process: u32,
    bars: Vec<StepBar>,
    typical: Option<TypicalStep>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct TypicalStep {
    step: usize,
    start_ns: u64,
    end_ns: u64,
    /// While the GPU did anything.
    busy: Vec<(u64, u64)>,
    /// The critical path's parts on the host, and on the GPU.
    on_host: Vec<(u64, u64, Bound)>,
    on_gpu: Vec<(u64, u64, Bound)>,
}

pub fn charts(profile: &Profile, timeline: &Timeline, all: &[StepSummary]) -> Vec<StepChart> {
    let mut longest_first: Vec<_> = all.iter().collect();
    longest_first.sort_by_key(|steps| std::cmp::Reverse(steps.step_ns));
    let chart = |steps: &StepSummary| {
        let mut bars = profile.step_bars(steps.process, MAX_BARS);
        bars.iter_mut().for_each(|bar| bar.start_ns = timeline.time_of(bar.start_ns));
        StepChart { process: steps.process, bars, typical: typical(timeline, steps) }
    };
    longest_first.into_iter().take(MAX_PROCESSES).map(chart).collect()
}

fn typical(timeline: &Timeline, steps: &StepSummary) -> Option<TypicalStep> {
    let (step, path) = steps.typical.as_ref()?;
    let process = timeline.processes.iter().find(|it| it.number == steps.process)?;
    let tracks =
        || process.rows.iter().flat_map(|row| &row.tracks).filter(|it| !it.slices.is_empty());
    let mut of_steps =
        tracks().find(|it| timeline.label(&it.slices[0]).kind == Kind::Step)?.slices.iter();
    let own = of_steps.find(|it| {
        timeline.value(it) == Some(warplens_analysis::timeline::Value::Unsigned(*step as u64))
    })?;
    let (start_ns, end_ns) = (own.start_ns, own.end_ns);
    let column_ns = (end_ns - start_ns) / COLUMNS;

    let on_device = tracks().filter(|it| timeline.label(&it.slices[0]).kind.is_on_device());
    let within = on_device
        .flat_map(|it| &it.slices)
        .filter(|it| it.start_ns < end_ns && it.end_ns > start_ns);
    let mut busy: Vec<_> =
        within.map(|it| (it.start_ns.max(start_ns), it.end_ns.min(end_ns), ())).collect();
    busy.sort_unstable();
    let lane = |is_on_gpu: bool| {
        let parts = path.iter().filter(|part| part.is_on_gpu == is_on_gpu);
        merged(
            parts.map(|it| (timeline.time_of(it.start_ns), timeline.time_of(it.end_ns), it.bound)),
            column_ns,
        )
    };
    let busy = merged(busy.into_iter(), column_ns)
        .into_iter()
        .map(|(start, end, ())| (start, end))
        .collect();
    Some(TypicalStep {
        step: *step,
        start_ns,
        end_ns,
        busy,
        on_host: lane(false),
        on_gpu: lane(true),
    })
}

/// Joins what could not be told apart. Of two that differ, the longer gives its tag.
fn merged<Tag: Copy + PartialEq>(
    parts: impl Iterator<Item = (u64, u64, Tag)>,
    column_ns: u64,
) -> Vec<(u64, u64, Tag)> {
    let mut all = Vec::<(u64, u64, Tag)>::new();
    for (start_ns, end_ns, tag) in parts {
        let is_near = |last: &&mut (u64, u64, Tag)| {
            start_ns < last.0 + column_ns || last.2 == tag && start_ns <= last.1 + column_ns / 4
        };
        match all.last_mut().filter(is_near) {
            Some(last) => {
                last.2 = if end_ns - start_ns > last.1 - last.0 { tag } else { last.2 };
                last.1 = last.1.max(end_ns);
            }
            None => all.push((start_ns, end_ns, tag)),
        }
    }
    all
}
