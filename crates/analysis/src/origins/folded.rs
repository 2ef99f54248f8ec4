//! Time for each whole stack, which is what a flame graph is drawn from.

use std::collections::BTreeMap;

use super::SourceFrame;
use super::work::name_of;
use crate::Profile;
use crate::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weight {
    /// The time of kernels, copies and memsets. The innermost frame names that work.
    GpuTime,
    /// The time that host threads' samples stand for. A blocked thread's innermost frame says so.
    HostSamples,
}

pub struct FoldedStack {
    pub process: u32,
    /// Outermost first.
    pub frames: Vec<SourceFrame>,
    pub time_ns: u64,
}

impl Profile {
    /// Stacks that took no known time are left out. Several may have the same frames.
    pub fn folded_stacks(&self, weight: Weight) -> impl Iterator<Item = FoldedStack> {
        self.traces.iter().flat_map(move |trace| {
            totals(trace, weight).into_iter().filter(|&(_, time_ns)| time_ns > 0).map(
                move |((stack, leaf), time_ns)| {
                    let mut frames =
                        stack.map(|it| self.sources().frames(trace, it)).unwrap_or_default();
                    if frames.is_empty() {
                        frames.push(SourceFrame::operator("(no stack)"));
                    }
                    frames.reverse();
                    frames.extend(leaf.map(SourceFrame::operator));
                    FoldedStack { process: trace.number, frames, time_ns }
                },
            )
        })
    }
}

type Totals = BTreeMap<(Option<warplens_record::StackId>, Option<String>), u64>;

fn totals(trace: &Trace, weight: Weight) -> Totals {
    let mut totals = Totals::new();
    let mut add = |stack, leaf, time_ns| {
        let total = totals.entry((stack, leaf)).or_default();
        *total = total.saturating_add(time_ns);
    };
    match weight {
        Weight::GpuTime => {
            for work in trace.stack_work.iter() {
                add(Some(work.stack), Some(name_of(trace, work.done)), work.gpu_ns);
            }
        }
        Weight::HostSamples => {
            for sample in &trace.series.samples {
                add(
                    sample.stack,
                    (!sample.is_running).then(|| "(blocked)".into()),
                    sample.weight_ns,
                );
            }
        }
    }
    totals
}
