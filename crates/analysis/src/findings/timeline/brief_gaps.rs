//! Totals of the gaps that one launch after another explains. There may be millions of them.

use rustc_hash::FxHashMap;
use warplens_record::CallClass;

use super::{Gap, total};
use crate::trace::{Launch, Trace, Untimed};

#[derive(Default)]
pub struct BriefGaps<'a> {
    pub idle_ns: u64,
    /// The idle time before the launches that were awaited for at least half of their own duration.
    pub awaited_ns: u64,
    /// The total duration of the awaited launches.
    pub duration_ns: u64,
    /// By setup: the number of awaited launches, and the first of them.
    by_setup: Vec<Option<(usize, &'a Launch)>>,
}

impl<'a> BriefGaps<'a> {
    pub fn add(&mut self, trace: &Trace, gap: &Gap<'a>) {
        self.idle_ns += gap.idle_ns;
        if let Some((launch, time)) = gap.launch.and_then(|launch| Some((launch, launch.time()?)))
            && gap.idle_ns >= time.duration_ns() / 2
            && trace.class(gap.call) != CallClass::GraphLaunch
        {
            self.awaited_ns += gap.idle_ns;
            self.duration_ns += time.duration_ns();
            self.count(launch);
        }
    }

    pub fn add_untimed(&mut self, trace: &'a Trace, stretch: &Untimed, idle_ns: u64) {
        self.idle_ns = total([self.idle_ns, idle_ns]);
        if idle_ns >= stretch.work_ns / 2 {
            self.awaited_ns = total([self.awaited_ns, idle_ns]);
            self.duration_ns = total([self.duration_ns, stretch.work_ns]);
            trace.launches[stretch.launches.clone()].iter().for_each(|it| self.count(it));
        }
    }

    #[inline]
    fn count(&mut self, launch: &'a Launch) {
        let setup = launch.work as usize;
        if setup >= self.by_setup.len() {
            self.by_setup.resize(setup + 1, None);
        }
        self.by_setup[setup].get_or_insert((0, launch)).0 += 1;
    }

    /// For each kernel, the number of awaited launches and the first of them.
    pub fn launches(&self, trace: &Trace) -> Vec<(usize, &'a Launch)> {
        let mut by_name = FxHashMap::default();
        for &(count, launch) in self.by_setup.iter().flatten() {
            let (total, first) = by_name.entry(trace.setup(launch).name).or_insert((0, launch));
            *total += count;
            *first = std::cmp::min_by_key(*first, launch, |it| it.call());
        }
        by_name.into_values().collect()
    }
}
