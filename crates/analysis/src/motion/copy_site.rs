//! The places in a program that copy or allocate, and what CUDA's own copies add up to.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warplens_record::data::{HostCopy, Purpose};
use warplens_record::{Direction, StackId};

use super::Sources;
use crate::trace::Trace;
use crate::{Location, MotionSummary, Profile};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CopySite {
    stack: Option<StackId>,
    purpose: Purpose,
    direction: Direction,
}

/// A site as the source has it. Several sites may be alike there.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Copied {
    pub location: Option<Location>,
    /// In place of the location.
    pub address: Option<String>,
    pub variable: Option<String>,
}

impl CopySite {
    pub fn of(copy: &HostCopy) -> Self {
        Self { stack: copy.stack, purpose: copy.purpose, direction: copy.direction }
    }

    /// Its variable is named as an upload's is.
    pub fn allocation(stack: Option<StackId>) -> Self {
        Self { stack, purpose: Purpose::Cuda, direction: Direction::ToDevice }
    }
}

impl Sources {
    pub fn copied(&self, trace: &Trace, site: CopySite) -> Copied {
        let origin = self.origin(trace, site.stack);
        let variable = match site.purpose {
            Purpose::Cuda => self.variable(trace, &origin, None, site.direction, None),
            Purpose::OpenAcc(it) => self.variable(trace, &origin, Some(it), site.direction, None),
            Purpose::Runtime => None,
        };
        let address = origin.address.clone().filter(|_| origin.location.is_none());
        Copied { location: origin.location.clone(), address, variable }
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
    /// What each line copies between host and device, other than through OpenACC.
    pub fn cuda_motion(&self) -> Vec<MotionSummary> {
        let mut rows = BTreeMap::new();
        for trace in self.traces.iter() {
            for (site, (copies, bytes)) in cuda_totals(trace) {
                let Copied { location, address, variable } = self.sources().copied(trace, site);
                let key = (trace.number, location.clone(), address.clone(), variable.clone());
                let row = rows.entry(key).or_insert(MotionSummary {
                    process: trace.number,
                    location,
                    address,
                    variable,
                    implicit: false,
                    predicted: false,
                    copies: 0,
                    to_device_bytes: 0,
                    to_host_bytes: 0,
                });
                let total = match site.direction {
                    Direction::ToHost => &mut row.to_host_bytes,
                    _ => &mut row.to_device_bytes,
                };
                (*total, row.copies) = (total.saturating_add(bytes), row.copies + copies);
            }
        }
        rows.into_values().collect()
    }
}
