//! The code that works out quantities and counts them.

use std::ops::Range;

use warplens_ptx::Space;

use super::counters::Counters;
use super::{emit, global, shared};
use crate::language::Quantity;
use crate::plan::{AccessPattern, Plan, Subject};

/// Every piece of probe code may use these. `%wl_active` is the warp's active mask, and
/// `%wl_leads` is set in its lowest lane.
const REGISTERS: &str = ".reg .b32 %wl_active, %wl_t, %wl_u, %wl_mask, %wl_low, %wl_high;
    .reg .b32 %wl_lanes, %wl_divergent, %wl_requests, %wl_passes, %wl_ideal, %wl_bytes;
    .reg .b64 %wl_wide, %wl_address;
    .reg .pred %wl_leads, %wl_on, %wl_p, %wl_q;";

pub fn measure(plan: &Plan, indices: Range<usize>, counters: &Counters) -> String {
    let mut code = String::new();
    emit!(
        code,
        "{{
        {REGISTERS}
        activemask.b32 %wl_active;
        and.b32 %wl_t, %wl_active, %wl_below;
        setp.eq.u32 %wl_leads, %wl_t, 0;"
    );
    for index in indices {
        let measurement = &plan.measurements[index];
        emit!(code, "{{");
        match &measurement.subject {
            Subject::Warp => emit!(code, "popc.b32 %wl_lanes, %wl_active;"),
            Subject::Condition(_) => {
                emit!(code, "vote.sync.uni.pred %wl_q, %wl_on{index}, %wl_active;");
                control(&mut code, index, &measurement.counters);
            }
            Subject::Switch => {
                emit!(code, "match.all.sync.b64 %wl_t|%wl_q, %wl_operand{index}, %wl_active;");
                control(&mut code, index, &measurement.counters);
            }
            Subject::Access(pattern) => access(&mut code, index, pattern),
        }
        counters.accumulate(measurement, &mut code);
        emit!(code, "$wl_usual:\n}}");
    }
    code + "}"
}

/// `%wl_q` says whether all lanes agree.
fn control(code: &mut String, index: usize, counters: &[(Quantity, crate::layout::Slot)]) {
    emit!(code, "selp.u32 %wl_divergent, 0, 1, %wl_q;");
    if counters.iter().any(|&(quantity, _)| quantity == Quantity::Requests) {
        emit!(
            code,
            "vote.sync.any.pred %wl_q, %wl_on{index}, %wl_active;\nselp.u32 %wl_requests, 1, 0, %wl_q;"
        );
    }
}

/// Leaves the lanes that take part in `%wl_mask`, and jumps to `$wl_usual` if all is as usual.
fn access(code: &mut String, index: usize, pattern: &AccessPattern) {
    emit!(code, "mov.b64 %wl_address, %wl_operand{index};\nmov.pred %wl_on, %wl_on{index};");
    if pattern.is_generic {
        emit!(
            code,
            "isspacep.{} %wl_p, %wl_address;\nand.pred %wl_on, %wl_on, %wl_p;",
            pattern.space.keyword()
        );
    }
    if pattern.always_happens() && pattern.matrix_rows.is_none() {
        emit!(code, "mov.b32 %wl_mask, %wl_active;");
    } else {
        emit!(code, "vote.sync.ballot.b32 %wl_mask, %wl_on, %wl_active;");
    }
    emit!(code, "min.u32 %wl_requests, %wl_mask, 1;\ncvt.u32.u64 %wl_low, %wl_address;");
    if pattern.space == Space::Global {
        global::measure(code, pattern)
    } else {
        shared::measure(code, pattern)
    }
}

/// Narrows `lanes` to those whose `%wl_low` has the same `bits` as this lane's. A vote per bit is
/// far cheaper than `match.any`, which takes two cycles for each distinct value.
pub fn keep_lanes_alike(code: &mut String, lanes: &str, bits: Range<u32>) {
    for bit in bits {
        emit!(
            code,
            "and.b32 %wl_t, %wl_low, {};
            setp.ne.u32 %wl_p, %wl_t, 0;
            vote.sync.ballot.b32 %wl_t, %wl_p, %wl_active;
            @!%wl_p not.b32 %wl_t, %wl_t;
            and.b32 {lanes}, {lanes}, %wl_t;",
            1 << bit
        );
    }
}

/// Sets `count` to the number of lanes that take part and are the lowest of their `peers`.
pub fn count_firsts(code: &mut String, count: &str, peers: &str) {
    emit!(
        code,
        "and.b32 %wl_t, {peers}, %wl_below;
        setp.eq.and.u32 %wl_p, %wl_t, 0, %wl_on;
        vote.sync.ballot.b32 {count}, %wl_p, %wl_active;
        popc.b32 {count}, {count};"
    );
}
