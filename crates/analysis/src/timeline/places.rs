//! Where on the timeline a finding can be seen.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use warplens_record::MPI_DOMAIN;

use super::{Kind, Label, Row, Slice, Timeline};
use crate::{Finding, Subject};

pub struct Place {
    /// Of the slices that the finding is about. The first is the best example.
    pub labels: Vec<u32>,
    /// The start and end of a pause, if it is about what did not happen.
    pub pause: Option<(u64, u64)>,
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
    pub fn places(&self, findings: &[&Finding]) -> Vec<Option<Place>> {
        let wanted = findings.iter().flat_map(|&finding| keys(finding));
        let mut by_topic: FxHashMap<_, Vec<u32>> = wanted.map(|key| (key, Vec::new())).collect();
        for (index, label) in (0..).zip(&self.labels) {
            let labels =
                topic(label).and_then(|topic| by_topic.get_mut(&topic.within(label.process)));
            labels.into_iter().for_each(|labels| labels.push(index));
        }
        let place = |finding: &Finding| {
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
            let pause =
                (finding.subject == Subject::Device).then(|| self.pause(finding.process)).flatten();
            (pause.is_some() || !labels.is_empty()).then_some(Place { labels, pause })
        };
        findings.iter().copied().map(place).collect()
    }

    /// A typical pause in a process's device work: half its idle time is in longer ones.
    fn pause(&self, number: u32) -> Option<(u64, u64)> {
        let process = self.processes.iter().find(|process| process.number == number)?;
        let is_busy = |slice: &&Slice| self.label(slice).kind.is_on_device();
        let work = process.rows.iter().flat_map(Row::slices).filter(is_busy);
        let mut work: Vec<_> = work.map(|slice| (slice.start_ns, slice.end_ns)).collect();
        work.sort_unstable();
        let (mut pauses, mut reached_ns) = (Vec::new(), work.first()?.1);
        for (start_ns, end_ns) in work {
            pauses.extend((start_ns > reached_ns).then_some((reached_ns, start_ns)));
            reached_ns = reached_ns.max(end_ns);
        }
        let length = |&(start_ns, end_ns): &(u64, u64)| end_ns - start_ns;
        pauses.sort_unstable_by_key(|pause| Reverse(length(pause)));
        let mut left_ns = pauses.iter().map(length).sum::<u64>() / 2;
        pauses.into_iter().find(|pause| {
            left_ns = left_ns.saturating_sub(length(pause));
            left_ns == 0
        })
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
        Label { kind: Kind::Range, subject: Some(domain), .. } if domain == MPI_DOMAIN => {
            Some(Topic::Mpi)
        }
        Label { kind: Kind::Range, name, .. } => Some(Topic::Name(name)),
        Label { address, .. } => address.as_deref().map(Topic::Address),
    }
}
