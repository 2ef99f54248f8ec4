//! Rows for the clock, the power and the use of each of a process's GPUs.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use warplens_record::HealthSample;

use super::{Kind, Label, Row, Slice, Timeline, nesting};
use crate::Profile;
use crate::health::{throttle_name, throttles};
use crate::store::Column;
use crate::trace::{DeviceUse, Span, Trace};

type Figure = (&'static str, &'static str, fn(&HealthSample) -> Option<f64>);

const FIGURES: [Figure; 6] = [
    ("Clock", "MHz", |it| it.clock_mhz.map(f64::from)),
    ("Power", "W", |it| it.watts),
    ("Processes", "on it", |it| it.processes.map(f64::from)),
    ("Multiprocessors", "%", |it| Some(100.0 * it.multiprocessor_use?)),
    ("Tensor cores", "%", |it| Some(100.0 * it.tensor_use?)),
    ("Bandwidth", "%", |it| Some(100.0 * it.bandwidth_use?)),
];

pub fn rows(timeline: &mut Timeline, profile: &Profile, trace: &Trace) -> Vec<Row> {
    let (mut rows, life) = (Vec::new(), trace.life());
    for &ordinal in trace.census.used_devices.iter().flatten() {
        let all = profile.health_samples(DeviceUse { trace, ordinal: Some(ordinal) });
        let before = |time_ns| all.partition_point(|sample| sample.time_ns < time_ns);
        let samples = &all[before(life.start_ns)..before(life.end_ns)];
        let mut throttled = Some(throttled(timeline, trace, samples)).filter(|it| !it.is_empty());
        for (name, unit, figure) in FIGURES {
            let points =
                samples.iter().filter_map(|it| Some((it.time_ns, figure(it)?.round() as u64)));
            let curve: Column<_> = points.collect();
            if !curve.is_empty() {
                let tracks = nesting::tracks(Vec::from_iter(
                    throttled.take().map(|it| ("throttled".into(), it)),
                ));
                rows.push(Row {
                    name: name.into(),
                    note: format!("GPU {ordinal}"),
                    tracks,
                    curve,
                    unit: Some(unit),
                });
            }
        }
    }
    rows
}

/// A sample stands for the time since the one before it.
fn throttled(timeline: &mut Timeline, trace: &Trace, samples: &[HealthSample]) -> Column<Slice> {
    let (mut labels, mut slices) = (FxHashMap::default(), Column::<Slice>::new());
    for (before, sample) in
        samples.iter().tuple_windows::<(_, _)>().filter(|it| !throttles(it.1).is_empty())
    {
        let name = format!(
            "Throttled by {}",
            throttles(sample).iter().map(|&it| throttle_name(it)).join(" and ")
        );
        let label = *labels.entry(name).or_insert_with_key(|name| {
            timeline.add_label(Label::new(trace.number, Kind::Throttled, name))
        });
        match slices.last_mut().filter(|last| last.label == label && last.end_ns == before.time_ns)
        {
            Some(last) => last.end_ns = sample.time_ns,
            None => slices
                .push(Slice::new(Span { start_ns: before.time_ns, end_ns: sample.time_ns }, label)),
        }
    }
    slices
}
