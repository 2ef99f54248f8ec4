//! Kernels so short that the GPU finishes each before the host has launched the next.

use rustc_hash::FxHashMap;
use warplens_record::NameId;

use super::gaps::{Gap, Timeline};
use super::{Delay, total};
use crate::trace::{Launch, Trace, Untimed};

const MIN_LAUNCHES: usize = 500;
/// Of the time from the GPU's first work to its last, long pauses aside.
const MIN_IDLE_SHARE: f64 = 0.3;

#[derive(Default)]
pub struct BriefGaps<'a> {
    pub idle_ns: u64,
    /// Of the launches that were awaited for at least half of their own duration.
    awaited_ns: u64,
    duration_ns: u64,
    /// By kernel: how many of those there were, and the first.
    launches: FxHashMap<Option<NameId>, (usize, &'a Launch)>,
}

impl<'a> BriefGaps<'a> {
    pub fn add(&mut self, trace: &Trace, gap: &Gap<'a>) {
        self.idle_ns += gap.idle_ns;
        if let Some((launch, time)) = gap.launch.and_then(|launch| Some((launch, launch.time()?)))
            && gap.idle_ns >= time.duration_ns() / 2
            && trace.names.text(gap.call.name) != "cuGraphLaunch"
        {
            self.awaited_ns += gap.idle_ns;
            self.duration_ns += time.duration_ns();
            self.count(trace, launch);
        }
    }

    pub fn add_untimed(&mut self, trace: &'a Trace, stretch: &Untimed, idle_ns: u64) {
        self.idle_ns = total([self.idle_ns, idle_ns]);
        if idle_ns >= stretch.work_ns / 2 {
            self.awaited_ns = total([self.awaited_ns, idle_ns]);
            self.duration_ns = total([self.duration_ns, stretch.work_ns]);
            trace.launches[stretch.launches.clone()].iter().for_each(|it| self.count(trace, it));
        }
    }

    fn count(&mut self, trace: &Trace, launch: &'a Launch) {
        self.launches.entry(trace.setup(launch).name).or_insert((0, launch)).0 += 1;
    }
}

pub(super) fn find<'a>(timeline: &Timeline<'a>) -> Vec<Delay<'a>> {
    let (trace, brief) = (timeline.trace, &timeline.brief);
    let launches: usize = brief.launches.values().map(|(count, _)| count).sum();
    let (idle_ns, whole_ns) = (brief.awaited_ns, total([brief.idle_ns, timeline.busy_ns]));
    if launches < MIN_LAUNCHES || (idle_ns as f64) < MIN_IDLE_SHARE * whole_ns as f64 {
        return Vec::new();
    }
    let most_frequent =
        brief.launches.values().max_by_key(|(count, launch)| (count, launch.call()));
    let mean_us = |total_ns| total_ns as f64 / launches as f64 / 1e3;
    vec![Delay {
        kernel: most_frequent.map(|(_, launch)| trace.kernel_name(launch)),
        title: "Launch-bound".into(),
        evidence: format!(
            "{} launches of {:.1} µs, {:.1} µs apart",
            launches,
            mean_us(brief.duration_ns),
            mean_us(idle_ns)
        ),
        advice: "The host cannot launch as fast as the GPU finishes. Give each launch more work, \
                 fuse kernels, or replay them as a CUDA graph, and do not synchronise after each."
            .into(),
        saving_ns: idle_ns,
        estimated: !trace.untimed.is_empty(),
        ..Delay::default()
    }]
}
