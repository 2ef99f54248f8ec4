//! The code that works out quantities and counts them.

use std::ops::Range;

use warplens_ptx::Space;

use super::counters::{Counters, register};
use super::{code, emit, global, shared};
use crate::buffers::Buffers;
use crate::language::Quantity;
use crate::plan::{AccessPattern, Plan, Subject};

/// Every piece of probe code may use these. `%wl_active` is the warp's active mask, and
/// `%wl_leads` is set in its lowest lane.
const REGISTERS: &str = ".reg .b32 %wl_active, %wl_t, %wl_u, %wl_mask, %wl_low, %wl_high;
    .reg .b32 %wl_lanes, %wl_taking, %wl_divergent, %wl_requests, %wl_passes, %wl_ideal, %wl_bytes;
    .reg .b64 %wl_wide, %wl_address;
    .reg .pred %wl_leads, %wl_on, %wl_p, %wl_q;";

pub fn measure(
    plan: &Plan,
    indices: Range<usize>,
    counters: &Counters,
    buffers: &Buffers,
) -> String {
    let mut text = String::new();
    if indices.is_empty() {
        return text;
    }
    emit!(
        text,
        "{{
        {REGISTERS}
        activemask.b32 %wl_active;
        and.b32 %wl_t, %wl_active, %wl_below;
        setp.eq.u32 %wl_leads, %wl_t, 0;
        popc.b32 %wl_lanes, %wl_active;"
    );
    for index in indices {
        let (measurement, subject) = (&plan.measurements[index], &plan.measurements[index].subject);
        if let Some(own) = &measurement.code {
            code::weave(&mut text, index, subject, own, counters, buffers);
            continue;
        }
        let wanted: Vec<_> = measurement.counters.iter().map(|&(quantity, _)| quantity).collect();
        emit!(text, "{{");
        find_lanes(&mut text, index, subject, &wanted);
        counters.accumulate(measurement, |quantity| quantity == Quantity::TakingLanes, &mut text);
        find_passes(&mut text, subject, &wanted);
        counters.accumulate(measurement, |quantity| quantity != Quantity::TakingLanes, &mut text);
        emit!(text, "$wl_usual:\n}}");
    }
    text + "}\n"
}

/// Works out the wanted quantities that depend on no address. Leaves the lanes that take part in
/// `%wl_on`, and in `%wl_mask` if that is needed.
pub fn find_lanes(code: &mut String, index: usize, subject: &Subject, wanted: &[Quantity]) {
    let takes_all = match subject {
        Subject::Warp => true,
        Subject::Access(pattern) => pattern.takes_all_lanes(),
        _ => false,
    };
    if takes_all {
        emit!(
            code,
            "setp.eq.u32 %wl_on, 0, 0;\nmov.b32 %wl_mask, %wl_active;\nmov.u32 %wl_divergent, 0;"
        );
    } else {
        emit!(code, "mov.pred %wl_on, %wl_on{index};");
        if wanted.contains(&Quantity::Divergent) {
            match subject {
                Subject::Switch => {
                    emit!(code, "match.all.sync.b64 %wl_t|%wl_q, %wl_operand{index}, %wl_active;")
                }
                _ => emit!(code, "vote.sync.uni.pred %wl_q, %wl_on, %wl_active;"),
            }
            emit!(code, "selp.u32 %wl_divergent, 0, 1, %wl_q;");
        }
    }
    if let Subject::Access(pattern) = subject {
        emit!(code, "mov.b64 %wl_address, %wl_operand{index};\ncvt.u32.u64 %wl_low, %wl_address;");
        if pattern.is_generic {
            emit!(
                code,
                "isspacep.{} %wl_p, %wl_address;\nand.pred %wl_on, %wl_on, %wl_p;",
                pattern.space.keyword()
            );
        }
    }
    if wanted != [Quantity::Divergent] {
        if !takes_all {
            emit!(code, "vote.sync.ballot.b32 %wl_mask, %wl_on, %wl_active;");
        }
        emit!(code, "min.u32 %wl_requests, %wl_mask, 1;\npopc.b32 %wl_taking, %wl_mask;");
    }
}

/// Works out those that depend on addresses, or jumps to `$wl_usual` if all is as usual.
pub fn find_passes(code: &mut String, subject: &Subject, wanted: &[Quantity]) {
    match subject {
        _ if !wanted.iter().any(|&quantity| quantity > Quantity::Requests) => {}
        Subject::Access(pattern @ AccessPattern { space: Space::Global, .. }) => {
            global::measure(code, pattern)
        }
        Subject::Access(pattern) => shared::measure(code, pattern),
        _ => {}
    }
}

/// Sets the quantities that [`find_passes`] would leave alone.
pub fn assume_usual(code: &mut String, subject: &Subject, wanted: &[Quantity]) {
    for &quantity in wanted.iter().filter(|&&quantity| quantity > Quantity::Requests) {
        emit!(code, "mov.u32 {}, {};", register(quantity), subject.usual(quantity));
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
