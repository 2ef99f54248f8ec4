//! Where on the timeline a finding can be seen.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{Kind, Label, Timeline, since};
use crate::{Finding, Subject};

pub struct Highlight {
    /// Of the slices that the finding is about. The first is the best example.
    pub labels: Vec<u32>,
    /// The start and end of a pause, if it is about what did not happen.
    pub pause: Option<(u64, u64)>,
    /// Some of the times at which it occurs, in order.
    pub occurrences: Vec<(u64, u64)>,
}

/// What a finding and its slices have in common.
#[derive(PartialEq, Eq, Hash)]
enum Topic<'a> {
    Kernel(&'a str),
    Line(&'a str, u32),
    Address(&'a str),
    /// Of a task or a range.
    Name(&'a str),
    /// The only one that spans processes: a slow rank shows in the waits of the others.
    Mpi,
}

impl Topic<'_> {
    fn within(self, process: u32) -> (Option<u32>, Self) {
        ((self != Self::Mpi).then_some(process), self)
    }
}

impl Timeline {
    /// One for each finding; absent if nothing of it can be seen.
    pub fn highlights(&self, findings: &[&Finding]) -> Vec<Option<Highlight>> {
        let wanted = findings.iter().flat_map(|&finding| keys(finding));
        let mut by_topic: FxHashMap<_, Vec<u32>> = wanted.map(|key| (key, Vec::new())).collect();
        for (index, label) in (0..).zip(&self.labels) {
            let labels =
                topic(label).and_then(|topic| by_topic.get_mut(&topic.within(label.process)));
            labels.into_iter().for_each(|labels| labels.push(index));
        }
        let highlight = |finding: &Finding| {
            let mut labels: Vec<_> = keys(finding).flat_map(|key| by_topic[&key].clone()).collect();
            labels.sort_by_key(|&index| {
                let label = &self.labels[index as usize];
                let is_elsewhere = label.location.is_some() && label.location != finding.location;
                (
                    !label.kind.is_on_device(),
                    label.is_probed,
                    is_elsewhere,
                    label.count == 1,
                    Reverse(label.total_ns),
                )
            });
            let shifted = |time_ns| since(self.first_ns, time_ns);
            let pause = finding.pause.map(|it| (shifted(it.start_ns), shifted(it.end_ns)));
            let occurrences =
                finding.occurrences.iter().map(|it| (shifted(it.start_ns), shifted(it.end_ns)));
            let is_seen = pause.is_some() || !labels.is_empty() || !finding.occurrences.is_empty();
            is_seen.then(|| Highlight { labels, pause, occurrences: occurrences.collect() })
        };
        findings.iter().copied().map(highlight).collect()
    }
}

fn keys(finding: &Finding) -> impl Iterator<Item = (Option<u32>, Topic<'_>)> {
    topics(finding).into_iter().map(|topic| topic.within(finding.process))
}

fn topics(finding: &Finding) -> Vec<Topic<'_>> {
    match &finding.subject {
        Subject::Kernel { name, .. } => vec![Topic::Kernel(name)],
        Subject::Rank(_) => vec![Topic::Mpi],
        Subject::Line | Subject::Variable(_) | Subject::Task(_) | Subject::Device => {
            let locations = finding.location.iter().chain(&finding.other_locations);
            let mut topics: Vec<_> = locations.map(|at| Topic::Line(&at.file, at.line)).collect();
            topics.extend(finding.address.as_deref().map(Topic::Address));
            topics
                .extend(finding.subject.variable().filter(|_| topics.is_empty()).map(Topic::Name));
            topics
        }
    }
}

fn topic(label: &Label) -> Option<Topic<'_>> {
    match label {
        Label { kernel: Some(kernel), .. } => Some(Topic::Kernel(kernel)),
        Label { location: Some(at), .. } => Some(Topic::Line(&at.file, at.line)),
        Label { kind: Kind::Executing, subject, .. } => subject.as_deref().map(Topic::Name),
        Label { is_mpi_call: true, .. } => Some(Topic::Mpi),
        Label { kind: Kind::Range, name, .. } => Some(Topic::Name(name)),
        Label { address, .. } => address.as_deref().map(Topic::Address),
    }
}
