//! The places in a program that copy or allocate, and what CUDA's own copies add up to.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warplens_record::Direction;
use warplens_record::data::{CallerId, HostCopy, Purpose};

use super::{Origin, Sources};
use crate::trace::Trace;
use crate::{MotionSummary, Profile};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CopySite {
    caller: Option<CallerId>,
    purpose: Purpose,
    direction: Direction,
}

impl CopySite {
    pub fn of(copy: &HostCopy) -> Self {
        Self { caller: copy.caller, purpose: copy.purpose, direction: copy.direction }
    }

    /// Its variable is named as an upload's is.
    pub fn allocation(caller: Option<CallerId>) -> Self {
        Self { caller, purpose: Purpose::Cuda, direction: Direction::ToDevice }
    }
}

impl Sources {
    /// With the variable, if the source names it.
    pub fn copied(&self, trace: &Trace, site: CopySite) -> (Arc<Origin>, Option<String>) {
        let origin = self.origin(trace, site.caller);
        let variable = match site.purpose {
            Purpose::Cuda => self.variable(trace, &origin, None, site.direction, None),
            Purpose::OpenAcc(it) => self.variable(trace, &origin, Some(it), site.direction, None),
            Purpose::Runtime => None,
        };
        (origin, variable)
    }
}

/// The number and the bytes of the copies that the program asked CUDA for.
pub fn cuda_totals(trace: &Trace) -> FxHashMap<CopySite, (u64, u64)> {
    let mut totals = FxHashMap::<_, (u64, u64)>::default();
    for copy in trace.motion.copies.iter().filter(|copy| copy.purpose == Purpose::Cuda) {
        let (count, bytes) = totals.entry(CopySite::of(copy)).or_default();
        (*count, *bytes) = (*count + 1, bytes.saturating_add(copy.bytes));
    }
    totals
}

impl Profile {
    /// Copies between host and device that OpenACC did not make. One line may have several rows.
    pub fn cuda_motion(&self) -> Vec<MotionSummary> {
        let row = |trace: &Trace, site: CopySite, (copies, bytes)| {
            let (origin, variable) = self.sources.copied(trace, site);
            let is_download = site.direction == Direction::ToHost;
            MotionSummary {
                process: trace.number,
                location: origin.location.clone(),
                address: origin.address.clone().filter(|_| origin.location.is_none()),
                variable,
                implicit: false,
                predicted: false,
                copies,
                to_device_bytes: if is_download { 0 } else { bytes },
                to_host_bytes: if is_download { bytes } else { 0 },
            }
        };
        let rows = self.traces.iter().flat_map(|trace| {
            cuda_totals(trace).into_iter().map(move |(site, total)| row(trace, site, total))
        });
        rows.collect()
    }
}
