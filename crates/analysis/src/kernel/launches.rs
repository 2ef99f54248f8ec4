//! One kernel's launches, side by side in memory, as several passes are made over millions.

use std::collections::BTreeMap;

use crate::store::Column;
use crate::trace::{Launch, Setup, Trace};

const UNTIMED: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub struct Entry {
    /// Indices into the trace's launches and setups.
    launch: u32,
    setup: u32,
    duration_ns: u64,
}

impl Entry {
    pub fn duration_ns(&self) -> Option<u64> {
        (self.duration_ns != UNTIMED).then_some(self.duration_ns)
    }

    pub fn launch<'a>(&self, trace: &'a Trace) -> &'a Launch {
        &trace.launches[self.launch as usize]
    }
}

/// Kernels of one name are merged, whichever contexts loaded them. Each list is in launch order.
pub fn by_kernel(trace: &Trace) -> Vec<Column<Entry>> {
    let mut groups: Vec<Column<Entry>> = Vec::new();
    let (mut by_name, mut by_setup) = (BTreeMap::new(), vec![None; trace.setups.values().len()]);
    for (index, launch) in (0..).zip(&trace.launches) {
        let group = *by_setup[launch.work as usize].get_or_insert_with(|| {
            *by_name.entry(&trace.kernel_name(launch).demangled).or_insert_with(|| {
                groups.push(Column::new());
                groups.len() - 1
            })
        });
        let duration_ns = launch.time().map_or(UNTIMED, |time| time.duration_ns().min(UNTIMED - 1));
        groups[group].push(Entry { launch: index, setup: launch.work, duration_ns });
    }
    groups
}

/// Consecutive launches that have one setup.
pub fn runs<'a>(
    trace: &'a Trace,
    launches: &'a [Entry],
) -> impl Iterator<Item = (&'a Setup, &'a [Entry])> {
    launches.chunk_by(|a, b| a.setup == b.setup).map(|run| (&trace.setups[run[0].setup], run))
}
