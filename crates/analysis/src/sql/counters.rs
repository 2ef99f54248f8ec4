//! The views of what the GPU's own counters measured.

use rusqlite::{Result, params};

use super::value::Unsigned;
use super::view::{Insert, Source, View, file_and_line};
use crate::names::KernelName;
use crate::{Profile, counters};

pub const STALLS: View = View {
    name: "stalls",
    source: Source::Copied {
        columns: "process INT, kernel TEXT, pc INT, file TEXT, line INT, reason TEXT, samples INT",
        fill: stalls,
    },
};

pub const KERNEL_COUNTERS: View = View {
    name: "kernel_counters",
    source: Source::Copied {
        columns: "process INT, kernel TEXT, samples INT, main_stall TEXT, main_stall_share REAL, \
                  achieved_occupancy REAL, l1_hit_rate REAL, l2_hit_rate REAL, measured_ns INT",
        fill: kernel_counters,
    },
};

fn stalls(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in profile.traces.iter() {
        for (mangled, stalls) in counters::stalls(trace) {
            let kernel = KernelName::new(mangled).demangled;
            for stall in stalls {
                let (file, line) = file_and_line(&stall.location);
                let (pc, samples) = (Unsigned(stall.offset), Unsigned(stall.samples));
                insert(params![trace.number, kernel, pc, file, line, stall.reason, samples])?;
            }
        }
    }
    Ok(())
}

fn kernel_counters(profile: &Profile, insert: Insert) -> Result<()> {
    profile.counters().iter().try_for_each(|kernel| {
        let (reason, share) = kernel.stalls.first().map(|main| (&main.reason, main.share)).unzip();
        insert(params![
            kernel.process,
            kernel.name,
            Unsigned(kernel.samples),
            reason,
            share,
            kernel.achieved_occupancy,
            kernel.l1_hit_rate,
            kernel.l2_hit_rate,
            Unsigned(kernel.measured_ns),
        ])
    })
}
