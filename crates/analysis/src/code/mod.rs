//! Each probed kernel in depth: what its lines cost, its PTX, and how it loads the multiprocessors.

mod balance;
mod listing;
mod quotes;

use std::collections::BTreeMap;

use serde::Serialize;

pub use self::balance::Balance;
pub use self::listing::PtxLine;
pub(crate) use self::quotes::{keep_sources, save_files};
use crate::cost::{self, Scale};
use crate::kernel::Kernel;
use crate::trace::Trace;
use crate::{Location, Profile, SourceText};

pub struct KernelCode<'a> {
    kernel: &'a Kernel,
    trace: &'a Trace,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct LineCost<'a> {
    #[serde(skip)]
    pub location: &'a Location,
    /// Estimated shares of the kernel's time: all of the line's, and the part that it wastes.
    pub share: f64,
    pub wasted: f64,
    /// From 0 to 1.
    pub active_lanes: Option<f64>,
    /// Those that are not zero.
    pub metrics: BTreeMap<&'a str, u64>,
}

impl Profile {
    /// The kernels that were counted, by process and full name.
    pub fn kernel_code(&self) -> BTreeMap<(u32, &str), KernelCode<'_>> {
        let counted = self.analysis().kernels.iter().filter(|kernel| kernel.metrics.is_some());
        let code = counted.filter_map(|kernel| {
            let trace = self.traces.iter().find(|trace| trace.number == kernel.process)?;
            Some(((kernel.process, kernel.name.as_str()), KernelCode { kernel, trace }))
        });
        code.collect()
    }

    /// A file as it was saved with the recording.
    pub fn source_text(&self, path: &str) -> Option<&SourceText> {
        self.sources().text(path)
    }
}

impl<'a> KernelCode<'a> {
    /// In order of file and line.
    pub fn lines(&self) -> Vec<LineCost<'a>> {
        let kernel = self.kernel;
        let Some(metrics) = &kernel.metrics else { return Vec::new() };
        let scale = Scale::new(kernel, metrics);
        let lines = metrics.lines.iter().filter_map(|(location, tally)| {
            Some(LineCost {
                location: location.as_ref().filter(|location| location.line > 0)?,
                share: scale.share(cost::cycles(tally)),
                wasted: scale.share(cost::wasted_cycles(kernel, tally)),
                active_lanes: cost::idle_lanes(kernel, tally).map(|idle| 1.0 - idle),
                metrics: tally.iter().filter(|&(_, value)| value > 0).collect(),
            })
        });
        lines.collect()
    }

    /// Absent if the recording has none.
    pub fn ptx(&self) -> Option<Vec<PtxLine>> {
        let (_, text) =
            self.trace.ptx.iter().find(|(name, _)| name.demangled == self.kernel.name)?;
        listing::of(text)
    }

    /// Absent unless the probe `balance` ran.
    pub fn balance(&self) -> Option<Balance> {
        Balance::new(self.kernel, self.trace)
    }
}
