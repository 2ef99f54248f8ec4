//! Where on the timeline a finding can be seen.

use std::cmp::Reverse;

use super::{Kind, Label, Row, Slice, Timeline};
use crate::Finding;

pub struct Place {
    /// Of the slices that the finding is about. The first is the best example.
    pub labels: Vec<u32>,
    /// The start and end of a pause, if it is about what did not happen.
    pub pause: Option<(u64, u64)>,
}

impl Timeline {
    pub fn place(&self, finding: &Finding) -> Place {
        let first = self.labels.partition_point(|label| label.process < finding.process);
        let own = (first as u32..).zip(&self.labels[first..]);
        let own = own.take_while(|(_, label)| label.process == finding.process);
        let mut labels: Vec<_> = own.filter(|(_, label)| is_about(finding, label)).collect();
        labels.sort_by_key(|(_, label)| {
            let is_elsewhere = label.location.is_some() && label.location != finding.location;
            (!label.kind.is_on_device(), label.is_probed, is_elsewhere, Reverse(label.total_ns))
        });
        Place {
            labels: labels.into_iter().map(|(index, _)| index).collect(),
            pause: (finding.kind == "gpu_idle").then(|| self.pause(finding.process)).flatten(),
        }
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

fn is_about(finding: &Finding, label: &Label) -> bool {
    if finding.kernel.is_some() {
        return label.kernel == finding.kernel;
    }
    if let Some(location) = &label.location {
        return finding.location.iter().chain(&finding.other_locations).any(|it| it == location);
    }
    match label.kind {
        Kind::Executing => label.subject == finding.variable,
        Kind::Range => finding.variable.as_ref() == Some(&label.name),
        _ => label.address.is_some() && label.address == finding.address,
    }
}
