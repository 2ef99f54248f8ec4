//! Where each counter accumulates: in a register inside loops, else in the warp's shard.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::emit;
use crate::language::Quantity;
use crate::layout::Slot;
use crate::plan::{Measurement, Plan};

pub struct Counters {
    in_registers: BTreeSet<Slot>,
}

impl Counters {
    /// The deepest loops come first, and in them the counters that change most often.
    pub fn place(plan: &Plan, registers: usize) -> Self {
        let in_loops = plan.measurements.iter().filter(|measurement| measurement.loop_depth > 0);
        let mut candidates: Vec<_> = in_loops
            .flat_map(|measurement| {
                measurement
                    .counters
                    .iter()
                    .map(|&(quantity, slot)| (Reverse(measurement.loop_depth), quantity, slot))
            })
            .collect();
        candidates.sort_unstable();
        Self {
            in_registers: candidates.into_iter().take(registers).map(|(.., slot)| slot).collect(),
        }
    }

    pub fn declare(&self) -> String {
        let declare = |Slot(slot): &Slot| {
            format!(".reg .b64 %wl_count_{slot};\nmov.u64 %wl_count_{slot}, 0;\n")
        };
        self.in_registers.iter().map(declare).collect()
    }

    /// Has the leading lane add the chosen quantities' distances from their usual values. They are in
    /// the registers that [`register`] names.
    pub fn accumulate(
        &self,
        measurement: &Measurement,
        is_chosen: impl Fn(Quantity) -> bool,
        code: &mut String,
    ) {
        for &(quantity, slot) in
            measurement.counters.iter().filter(|&&(quantity, _)| is_chosen(quantity))
        {
            emit!(
                code,
                "sub.s32 %wl_t, {}, {};",
                register(quantity),
                measurement.subject.usual(quantity)
            );
            if self.in_registers.contains(&slot) {
                emit!(code, "selp.s32 %wl_t, %wl_t, 0, %wl_leads;\ncvt.s64.s32 %wl_wide, %wl_t;");
                emit!(code, "add.s64 %wl_count_{0}, %wl_count_{0}, %wl_wide;", slot.0);
            } else {
                emit!(
                    code,
                    "setp.ne.and.s32 %wl_p, %wl_t, 0, %wl_leads;\ncvt.s64.s32 %wl_wide, %wl_t;"
                );
                self.add(slot, "%wl_p", "%wl_wide", code);
            }
        }
    }

    /// Has those lanes add a 64-bit value.
    pub fn add(&self, slot: Slot, lanes: &str, value: &str, code: &mut String) {
        if self.in_registers.contains(&slot) {
            emit!(code, "@{lanes} add.s64 %wl_count_{0}, %wl_count_{0}, {value};", slot.0);
        } else {
            emit!(code, "@{lanes} red.global.add.u64 [%wl_shard+{}], {value};", slot.offset());
        }
    }

    /// What a thread runs as it leaves; empty if no counter is in a register.
    pub fn flush(&self) -> String {
        let flush = |Slot(slot): &Slot| {
            format!(
                "{{
                .reg .pred %wl_p;
                setp.ne.u64 %wl_p, %wl_count_{slot}, 0;
                @%wl_p red.global.add.u64 [%wl_shard+{}], %wl_count_{slot};
                }}\n",
                8 * slot
            )
        };
        self.in_registers.iter().map(flush).collect()
    }
}

pub fn register(quantity: Quantity) -> &'static str {
    match quantity {
        Quantity::Executions | Quantity::Amount => "1",
        Quantity::TakingLanes => "%wl_taking",
        Quantity::Divergent => "%wl_divergent",
        Quantity::ActiveLanes => "%wl_lanes",
        Quantity::Requests => "%wl_requests",
        Quantity::Sectors | Quantity::Wavefronts => "%wl_passes",
        Quantity::IdealSectors | Quantity::IdealWavefronts => "%wl_ideal",
        Quantity::Bytes => "%wl_bytes",
    }
}
