//! Adds up the verdicts on a process's copies into the waste that one change would remove.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use warplens_record::data::{CopyId, HostCopy, Purpose};
use warplens_record::{Direction, StackId};

use super::verdict::{Buffer, Verdict, judge};
use super::{CallSite, Calls, Copies, Part, Waste, removed};

pub struct Redundancy {
    /// The redundant copies, in groups that have the same fix. Uploads come first in each.
    pub groups: Vec<Vec<Part>>,
    /// The buffers most of whose copies are in a group.
    pub mostly_redundant: FxHashSet<Buffer>,
}

/// One buffer's copies in one direction from one caller. Its hashed ones speak for the rest.
struct Series<'a> {
    first: &'a HostCopy,
    last: CopyId,
    redundant: Waste,
    unknown: Waste,
    changed: f64,
    needed: f64,
    /// Of the redundant copies, and of the unknown ones.
    calls: [Calls; 2],
}

impl Series<'_> {
    fn is_upload(&self) -> bool {
        self.first.direction == Direction::ToDevice
    }

    /// The host changes the data as a rule, not once.
    fn is_written_by_host(&self) -> bool {
        self.changed >= self.redundant.count.max(1.0) && self.changed + self.unknown.count >= 2.0
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.first.id <= other.last && other.first.id <= self.last
    }

    /// Nothing is inferred where a single hashed copy says otherwise.
    fn waste(&self) -> Waste {
        // A download that usually brings news cannot be left out, though results may repeat.
        if self.needed >= self.redundant.count {
            return Waste::default();
        }
        let mut waste = self.redundant;
        if self.unknown.count > 0.0 && self.changed + self.needed == 0.0 {
            waste += Waste { estimated: true, ..self.unknown };
        }
        waste
    }
}

fn series<'a>(process: &Copies, history: &[(&'a HostCopy, Verdict)]) -> Vec<Series<'a>> {
    let mut all = BTreeMap::new();
    for &(copy, verdict) in history {
        let key = (copy.direction == Direction::ToHost, copy.stack);
        let series = all.entry(key).or_insert_with(|| Series {
            first: copy,
            last: copy.id,
            redundant: Waste::default(),
            unknown: Waste::default(),
            changed: 0.0,
            needed: 0.0,
            calls: Default::default(),
        });
        series.last = copy.id;
        match verdict {
            Verdict::Redundant => {
                series.redundant += process.waste(copy);
                series.calls[0].extend(removed(copy));
            }
            Verdict::Unknown => {
                series.unknown += process.waste(copy);
                series.calls[1].extend(removed(copy));
            }
            Verdict::Changed => series.changed += 1.0,
            Verdict::Needed => series.needed += 1.0,
            Verdict::Exempt => {}
        }
    }
    all.into_values().collect()
}

pub fn find(process: &Copies) -> Redundancy {
    let repeats = process.repeats();
    let mut copied = FxHashMap::<Option<StackId>, f64>::default();
    for copy in &process.trace.motion.copies {
        *copied.entry(copy.stack).or_default() += copy.bytes as f64;
    }
    let (mut mostly_redundant, mut allocators) = (FxHashSet::default(), FxHashSet::default());
    // Variables that are copied on the same lines have the same fix.
    let mut by_sites = BTreeMap::<BTreeSet<CallSite>, Vec<(bool, Part)>>::new();
    for (buffer, history) in judge(&process.trace.motion) {
        let all = series(process, &history);
        let mut parts = Vec::new();
        for series in &all {
            // A data region would lose what the host writes in the same loop.
            let is_live = series.first.purpose != Purpose::Cuda
                && all.iter().any(|other| other.is_written_by_host() && other.overlaps(series));
            let mut waste = series.waste();
            if is_live || waste.count == 0.0 {
                continue;
            }
            let mut calls = series.calls[..1 + usize::from(waste.estimated)].concat();
            // It also ends the construct's allocating.
            if let Some(repeat) = repeats.get(&series.first.stack).filter(|it| it.by_openacc) {
                let share = repeat.waste.times(waste.bytes / copied[&series.first.stack]);
                waste += Waste { ns: share.ns, ..Waste::default() };
                if allocators.insert(series.first.stack) {
                    calls.extend(&repeat.calls);
                }
            }
            parts.push((series, waste, calls));
        }
        let mut sum = Waste::default();
        parts.iter().for_each(|&(_, waste, _)| sum += waste);
        if sum.count == 0.0 || !process.matters(sum) {
            continue;
        }
        if 2.0 * sum.count >= history.len() as f64 {
            mostly_redundant.insert(buffer);
        }
        let part = |(series, waste, calls): (&Series, _, _)| {
            (series.is_upload(), process.part(series.first, waste, calls))
        };
        let parts: Vec<_> = parts.into_iter().map(part).collect();
        let sites = parts.iter().map(|(_, part)| part.call_site()).collect();
        by_sites.entry(sites).or_default().extend(parts);
    }

    let group = |mut parts: Vec<(bool, Part)>| {
        parts.sort_by_key(|(is_upload, part)| (!is_upload, part.call_site()));
        parts.into_iter().map(|(_, part)| part).collect()
    };
    Redundancy { groups: by_sites.into_values().map(group).collect(), mostly_redundant }
}
