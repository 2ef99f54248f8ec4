//! Device memory over time, in as few points as a chart needs.

use serde::Serialize;
use warplens_analysis::origins::DeviceMemory;
use warplens_analysis::timeline::Timeline;
use warplens_analysis::{Location, Profile};

/// For all curves together, and for one.
const MAX_POINTS: usize = 24_000;
const MAX_CURVE_POINTS: usize = 3000;
/// A stretch of time keeps its lowest point, its highest and its last.
const POINTS_PER_STRETCH: usize = 3;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "MemoryCurve"))]
pub struct Curve {
    process: u32,
    device: u32,
    name: &'static str,
    /// Times on the timeline's clock, each with the bytes from then on.
    points: Vec<(u64, u64)>,
    /// How many points the recording has.
    recorded: usize,
}

pub fn curves(profile: &Profile, timeline: &Timeline, devices: &[DeviceMemory]) -> Vec<Curve> {
    let mut all = profile.memory_series();
    all.retain(|it| devices.iter().any(|own| (own.process, own.device) == (it.process, it.device)));
    let quota = (MAX_POINTS / all.len().max(1)).clamp(POINTS_PER_STRETCH, MAX_CURVE_POINTS);
    let curves = all.iter().map(|series| {
        let points = downsample(&series.points, quota).into_iter();
        Curve {
            process: series.process,
            device: series.device,
            name: series.name,
            points: points.map(|(time_ns, bytes)| (timeline.time_of(time_ns), bytes)).collect(),
            recorded: series.points.len(),
        }
    });
    curves.collect()
}

/// The lines that held a device's memory, or were refused it.
pub fn locations(memory: &DeviceMemory) -> impl Iterator<Item = &Location> {
    let failed = memory.out_of_memory.iter().flat_map(|it| it.holders.iter().chain([&it.request]));
    failed.chain(&memory.holders).flat_map(|holder| &holder.location)
}

/// The last point of a stretch is kept too, as its value may hold through a long pause.
fn downsample(points: &[(u64, u64)], quota: usize) -> Vec<(u64, u64)> {
    if points.len() <= quota {
        return points.into();
    }
    let (first_ns, last_ns) = (points[0].0, points[points.len() - 1].0);
    let stretches = quota / POINTS_PER_STRETCH;
    let step_ns = (last_ns.saturating_sub(first_ns) / stretches as u64).saturating_add(1);
    let stretch = |point: &(u64, u64)| point.0.saturating_sub(first_ns) / step_ns;
    let mut kept = Vec::new();
    let mut rest = points;
    for index in 0..stretches as u64 {
        let run;
        (run, rest) = rest.split_at(rest.partition_point(|point| stretch(point) <= index));
        let bytes = |&position: &usize| run[position].1;
        let all = || (0..run.len()).rev();
        let mut chosen = [all().min_by_key(bytes), all().max_by_key(bytes), all().next()].to_vec();
        chosen.sort_unstable();
        chosen.dedup();
        kept.extend(chosen.into_iter().flatten().map(|position| run[position]));
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_points_keep_their_peak_their_trough_and_the_level_before_a_pause() {
        let mut points: Vec<_> = (0..1_000_000).map(|time| (time, 100 + time % 7)).collect();
        (points[123_456].1, points[654_321].1, points[999_999].1) = (900, 1, 103);
        points.push((5_000_000, 50));
        let kept = downsample(&points, 300);
        assert!(kept.len() <= 300 && kept.is_sorted());
        assert!(kept.contains(&(123_456, 900)) && kept.contains(&(654_321, 1)));
        assert_eq!(kept[kept.len() - 2..], [(999_999, 103), (5_000_000, 50)]);
    }
}
