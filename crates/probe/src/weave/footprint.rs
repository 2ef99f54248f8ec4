//! The code that follows a sample of the sectors, as [`crate::Footprint`] explains.
//!
//! `%wl_salt` is zero in a block that is not followed. Otherwise its low 7 bits are the block's row
//! of the table, and the rest salts its hash, so that the table never needs clearing.
//! `%wl_visits` counts the times that the thread has come to such code. A call hands on both, as
//! the halves of `%wl_follow`.

use std::collections::BTreeSet;
use std::ops::Range;

use warplens_ptx::AccessKind;

use super::emit;
use super::kernel::{GOLDEN_STEP, PARAMETER, linear_index};
use super::outline::Outlines;
use crate::plan::{AccessPattern, FootprintAccesses, Plan, Subject};

const TABLE: &str = "__warplens_sectors";
/// The table has twice as many rows as there are followed blocks, so that few blocks share a row.
const ROWS: u32 = 128;
/// With one sector in 32, a row stands for a cache of 128 KiB.
const COLUMN_BITS: u32 = 7;
const SAMPLE_BITS: u32 = 5;
/// A block follows its accesses the first few times, and then in ever rarer bursts, or it would outlast
/// all other blocks. Each has its bursts at other times, so together they see a loop's whole span.
const FIRST_PASSES: u32 = 16;
const BURST_BITS: u32 = 3;
/// Each round of a loop picks its entry out of all of them.
const ENTRIES_PER_LOOP: usize = 16;
/// The hashes of loads, stores and atomics lie this far apart, which is far more sectors than a
/// block touches.
const KIND_STEP: u32 = 0x55EB_CA6B;

pub fn declare_table() -> String {
    format!(".global .align 4 .b32 {TABLE}[{}];", ROWS << COLUMN_BITS)
}

/// The followed blocks are those with the lowest of the hashes that choose a sampled launch's.
pub fn choose_block(flat_grid: bool) -> String {
    let number = match flat_grid {
        true => "mov.u32 %wl_block, %ctaid.x;\nmov.u32 %wl_blocks, %nctaid.x;".into(),
        false => linear_index("%wl_block", "ctaid", Some("%wl_blocks")),
    };
    format!(
        "{{
        .reg .b32 %wl_block, %wl_blocks, %wl_side, %wl_index;
        .reg .pred %wl_chosen;
        {number}
        ld.param.u32 %wl_side, [{PARAMETER}+20];
        mad.lo.u32 %wl_block, %wl_block, {GOLDEN_STEP}, %wl_side;
        add.u32 %wl_blocks, %wl_blocks, %wl_blocks;
        mul.hi.u32 %wl_index, %wl_block, %wl_blocks;
        setp.lt.u32 %wl_chosen, %wl_index, {ROWS};
        mad.lo.u32 %wl_index, %wl_block, {}, %wl_index;
        or.b32 %wl_index, %wl_index, {ROWS};
        selp.b32 %wl_index, %wl_index, 0, %wl_chosen;
        cvt.u64.u32 %wl_follow, %wl_index;
        }}\n",
        2 * ROWS
    )
}

/// The code that follows the accesses of these measurements. It goes within their scope.
pub fn follow(plan: &Plan, indices: Range<usize>, outlines: Option<&Outlines>) -> String {
    let of_measurement = |index: usize| {
        let measurement = &plan.measurements[index];
        let Subject::Access(pattern) = &measurement.subject else { return Vec::new() };
        let entries = measurement.followed.iter().flat_map(|followed| {
            let entry = move |series: Series| {
                let first = series.first.wrapping_add(measurement.displacement);
                Entry { index, pattern, followed, series: Series { first, ..series } }
            };
            series(&followed.distances).into_iter().map(entry)
        });
        entries.collect()
    };
    let entries: Vec<_> = indices.flat_map(of_measurement).collect();
    let mut code = String::new();
    if entries.is_empty() {
        return code;
    }
    emit!(
        code,
        "setp.eq.u32 %wl_p, %wl_salt, 0;
        @%wl_p bra.uni $wl_followed;
        mov.u32 %wl_t, %wl_visits;
        add.u32 %wl_visits, %wl_visits, 1;
        shr.u32 %wl_u, %wl_t, {BURST_BITS};
        add.u32 %wl_u, %wl_u, %wl_salt;
        mul.lo.u32 %wl_u, %wl_u, {GOLDEN_STEP};
        mul.hi.u32 %wl_u, %wl_u, %wl_t;
        setp.lt.u32 %wl_p, %wl_u, {FIRST_PASSES};
        vote.sync.any.pred %wl_p, %wl_p, %wl_active;
        @!%wl_p bra.uni $wl_followed;"
    );
    match outlines {
        Some(outlines) => entries.iter().for_each(|it| follow_by_call(&mut code, it, outlines)),
        None => entries.chunks(ENTRIES_PER_LOOP).for_each(|it| follow_in_place(&mut code, it)),
    }
    code + "$wl_followed:"
}

/// Some of a measurement's accesses.
struct Entry<'a> {
    index: usize,
    pattern: &'a AccessPattern,
    followed: &'a FootprintAccesses,
    series: Series,
}

impl Entry<'_> {
    /// The offset of the entry's slots in the shard, plus the kind of its accesses.
    fn tag(&self) -> u32 {
        self.followed.slot.offset() + self.followed.kind as u32
    }
}

/// Distances that are evenly spaced.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Series {
    first: i64,
    step: i32,
    count: i32,
}

fn series(distances: &BTreeSet<i64>) -> Vec<Series> {
    let mut all = Vec::<Series>::new();
    for &distance in distances {
        let from_first =
            all.last().and_then(|last| i32::try_from(distance.wrapping_sub(last.first)).ok());
        match all.last_mut().zip(from_first) {
            Some((last, step)) if last.count == 1 => (last.step, last.count) = (step, 2),
            Some((last, from_first)) if Some(from_first) == last.step.checked_mul(last.count) => {
                last.count += 1
            }
            _ => all.push(Series { first: distance, step: 0, count: 1 }),
        }
    }
    all
}

fn follow_by_call(code: &mut String, entry: &Entry, outlines: &Outlines) {
    let Entry { index, series: Series { first, step, count }, .. } = *entry;
    let mut body = ".reg .b64 %wl_at;\n.reg .b32 %wl_left;
        mov.b64 %wl_at, %wl_first;\nmov.b32 %wl_left, %wl_count;\nsetp.ne.u32 %wl_on, %wl_guard, 0;\n"
        .to_string();
    follow_series(&mut body, std::slice::from_ref(entry), true);
    let words =
        ["guard", "salt", "step", "count", "tag"].map(|name| format!(", .reg .b32 %wl_{name}"));
    let name = outlines.function(&format!(".reg .b64 %wl_first{}", words.concat()), &body);
    emit!(
        code,
        "add.s64 %wl_wide, %wl_operand{index}, {first};
        selp.u32 %wl_flag, 1, 0, %wl_on{index};
        call.uni (%wl_flag), {name}, (%wl_shard, %wl_wide, %wl_flag, %wl_salt, {step}, {count}, {});",
        entry.tag()
    );
}

/// One loop serves several entries, as code for each would take the compiler longer than all the probes.
fn follow_in_place(code: &mut String, entries: &[Entry]) {
    emit!(
        code,
        "{{\n.reg .b32 %wl_entry, %wl_left, %wl_step, %wl_tag, %wl_guards;\n.reg .b64 %wl_at;"
    );
    // The guards go into one register, as the compiler cannot keep many predicates through a loop.
    emit!(code, "mov.u32 %wl_guards, 0;");
    for (number, Entry { index, .. }) in entries.iter().enumerate() {
        emit!(code, "@%wl_on{index} or.b32 %wl_guards, %wl_guards, {};", 1 << number);
    }
    emit!(code, "mov.u32 %wl_entry, 0;\n$wl_next_entry:\n.pragma \"nounroll\";");
    if entries.iter().all(|it| it.pattern.takes_all_lanes()) {
        emit!(code, "setp.eq.u32 %wl_on, 0, 0;");
    } else {
        emit!(
            code,
            "shr.u32 %wl_t, %wl_guards, %wl_entry;\nand.b32 %wl_t, %wl_t, 1;\nsetp.ne.u32 %wl_on, %wl_t, 0;"
        );
    }
    for (number, entry) in entries.iter().enumerate() {
        let Entry { index, series: Series { first, step, count }, .. } = *entry;
        let chosen = if number == 0 { "" } else { "@%wl_p " };
        emit!(
            code,
            "setp.eq.u32 %wl_p, %wl_entry, {number};
            {chosen}add.s64 %wl_at, %wl_operand{index}, {first};
            {chosen}mov.s32 %wl_step, {step};
            {chosen}mov.u32 %wl_left, {count};
            {chosen}mov.u32 %wl_tag, {};",
            entry.tag()
        );
    }
    follow_series(code, entries, entries.iter().any(|it| it.series.count > 1));
    if entries.len() > 1 {
        emit!(
            code,
            "add.u32 %wl_entry, %wl_entry, 1;
            setp.lt.u32 %wl_p, %wl_entry, {};
            @%wl_p bra.uni $wl_next_entry;",
            entries.len()
        );
    }
    emit!(code, "}}");
}

/// Follows one of these entries: `%wl_left` accesses of the lanes in `%wl_on`, `%wl_step` apart from
/// `%wl_at` on. Unless it `repeats`, there is only one access.
fn follow_series(code: &mut String, entries: &[Entry], repeats: bool) {
    emit!(code, ".reg .b32 %wl_hash, %wl_kind;\n.reg .b64 %wl_slots;");
    if entries.iter().any(|it| it.pattern.is_generic) {
        emit!(code, "isspacep.global %wl_p, %wl_at;\nand.pred %wl_on, %wl_on, %wl_p;");
    }
    // Loads, stores and atomics hash apart, as a store reaches memory though the sector was loaded.
    emit!(
        code,
        "and.b32 %wl_t, %wl_tag, -8;
        mad.wide.u32 %wl_slots, %wl_t, 1, %wl_shard;
        and.b32 %wl_kind, %wl_tag, 7;
        $wl_next:
        .pragma \"nounroll\";
        shr.u64 %wl_wide, %wl_at, 5;
        cvt.u32.u64 %wl_hash, %wl_wide;
        add.u32 %wl_hash, %wl_hash, %wl_salt;
        mad.lo.u32 %wl_hash, %wl_kind, {KIND_STEP}, %wl_hash;
        mul.lo.u32 %wl_hash, %wl_hash, {GOLDEN_STEP};
        setp.lt.and.u32 %wl_q, %wl_hash, {}, %wl_on;",
        1u32 << (32 - SAMPLE_BITS)
    );
    // The few sectors that all atomics may go to must not be missed, so each request gives its first.
    if entries.iter().any(|it| it.followed.kind == AccessKind::Atomic) {
        emit!(
            code,
            "vote.sync.ballot.b32 %wl_t, %wl_on, %wl_active;
            and.b32 %wl_t, %wl_t, %wl_below;
            setp.eq.u32 %wl_p, %wl_kind, {};
            @%wl_p setp.eq.and.u32 %wl_q, %wl_t, 0, %wl_on;
            @%wl_p shr.u32 %wl_hash, %wl_hash, {SAMPLE_BITS};",
            AccessKind::Atomic as u32
        );
    }
    emit!(code, "vote.sync.any.pred %wl_p, %wl_q, %wl_active;\n@!%wl_p bra.uni $wl_passed;");
    touch(code);
    emit!(code, "$wl_passed:");
    if repeats {
        emit!(
            code,
            "mad.wide.s32 %wl_at, %wl_step, 1, %wl_at;
            sub.u32 %wl_left, %wl_left, 1;
            setp.ne.u32 %wl_p, %wl_left, 0;
            @%wl_p bra.uni $wl_next;"
        );
    }
}

/// The first lane on each sampled sector, of those in `%wl_q`, looks it up and counts.
fn touch(code: &mut String) {
    emit!(
        code,
        "selp.b32 %wl_t, %wl_hash, -1, %wl_q;
        match.any.sync.b32 %wl_t, %wl_t, %wl_active;
        and.b32 %wl_t, %wl_t, %wl_below;
        setp.eq.and.u32 %wl_q, %wl_t, 0, %wl_q;
        and.b32 %wl_t, %wl_salt, {};
        shl.b32 %wl_t, %wl_t, {COLUMN_BITS};
        shr.u32 %wl_u, %wl_hash, {};
        add.u32 %wl_t, %wl_t, %wl_u;
        mov.u64 %wl_wide, {TABLE};
        mad.wide.u32 %wl_wide, %wl_t, 4, %wl_wide;
        not.b32 %wl_hash, %wl_hash;
        mov.b32 %wl_u, %wl_hash;
        @%wl_q atom.global.exch.b32 %wl_u, [%wl_wide], %wl_hash;
        cvt.u32.u64 %wl_t, %wl_at;
        selp.b32 %wl_high, %wl_t, -1, %wl_on;
        and.b32 %wl_t, %wl_t, 124;
        selp.b32 %wl_low, %wl_t, -1, %wl_on;
        match.any.sync.b32 %wl_low, %wl_low, %wl_active;
        match.any.sync.b32 %wl_high, %wl_high, %wl_active;
        popc.b32 %wl_low, %wl_low;
        popc.b32 %wl_high, %wl_high;
        mov.b64 %wl_wide, {{%wl_low, %wl_high}};
        @%wl_q red.global.add.u64 [%wl_slots+8], %wl_wide;
        setp.ne.u32 %wl_p, %wl_u, %wl_hash;
        selp.b64 %wl_wide, 0x100000001, 1, %wl_p;
        @%wl_q red.global.add.u64 [%wl_slots], %wl_wide;
        @%wl_p red.global.max.u64 [%wl_slots+16], %wl_at;
        not.b64 %wl_wide, %wl_at;
        @%wl_p red.global.max.u64 [%wl_slots+24], %wl_wide;",
        ROWS - 1,
        32 - SAMPLE_BITS - COLUMN_BITS
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distances_fall_into_even_series() {
        let found = series(&[-64, 0, 64, 128, 1024, 4096, 4128].into());
        let found = Vec::from_iter(found.iter().map(|it| (it.first, it.step, it.count)));
        assert_eq!(found, [(-64, 64, 4), (1024, 3072, 2), (4128, 0, 1)]);
    }
}
