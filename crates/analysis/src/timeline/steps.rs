//! A row of a process's steps, with the critical path of a typical one.

use super::{Kind, Label, Row, Slice, Timeline, Value, nesting};
use crate::store::Column;
use crate::trace::{Span, Trace};
use crate::{Bound, Phase, StepSummary};

/// Of more steps than this, only the typical one and those that are not steady are drawn.
const MAX_STEPS: usize = 20_000;

pub fn row(timeline: &mut Timeline, trace: &Trace, summary: &StepSummary) -> Row {
    let (steps, typical) = (&trace.steps, summary.typical.as_ref());
    let (mut labels, mut slices) = ([None; Phase::ALL.len()], Column::new());
    for (index, step) in steps.all.iter().enumerate() {
        let phase = step.phase();
        if steps.all.len() <= MAX_STEPS
            || phase != Phase::Steady
            || typical.is_some_and(|it| it.0 == index)
        {
            let name = match phase {
                Phase::WarmUp => "Warm-up step",
                Phase::Outlier => "Outlier step",
                _ => "Steady step",
            };
            let new = || timeline.add_label(Label::new(trace.number, Kind::Step, name));
            let label = *labels[phase as usize].get_or_insert_with(new);
            let value = timeline.add_value(Value::Unsigned(index as u64));
            slices.push(Slice { value, ..Slice::new(steps.time(index), label) });
        }
    }
    let (mut labels, mut path) = ([None; Bound::ALL.len()], Column::<Slice>::new());
    for part in typical.iter().flat_map(|it| &it.1) {
        let new =
            || timeline.add_label(Label::new(trace.number, Kind::Critical, part.bound.name()));
        let label = *labels[part.bound as usize].get_or_insert_with(new);
        match path.last_mut() {
            Some(last) if last.label == label => last.end_ns = last.end_ns.max(part.end_ns),
            last => {
                let start_ns = last.map_or(0, |last| last.end_ns).max(part.start_ns);
                path.push(Slice::new(Span { start_ns, end_ns: part.end_ns }, label));
            }
        }
    }
    let mut tracks = vec![("steps".to_string(), slices)];
    tracks.extend((!path.is_empty()).then(|| ("critical path".into(), path)));
    Row { name: "Steps".into(), tracks: nesting::tracks(tracks), ..Row::default() }
}
