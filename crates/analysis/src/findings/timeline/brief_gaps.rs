//! Totals of the gaps that one launch after another explains. There may be millions of them.

use rustc_hash::FxHashMap;
use warplens_record::{CallClass, NameId};

use super::{Gap, total};
use crate::trace::{Launch, Trace, Untimed};

#[derive(Default)]
pub struct BriefGaps<'a> {
    pub idle_ns: u64,
    /// The idle time before the launches that were awaited for at least half of their own duration.
    pub awaited_ns: u64,
    /// The total duration of the awaited launches.
    pub duration_ns: u64,
    /// For each kernel, the number of awaited launches and the first of them.
    pub launches: FxHashMap<Option<NameId>, (usize, &'a Launch)>,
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
        let name = trace.setup(launch).name;
        match self.launches.get_mut(&name) {
            Some((count, _)) => *count += 1,
            None => _ = self.launches.insert(name, (1, launch)),
        }
    }
}
