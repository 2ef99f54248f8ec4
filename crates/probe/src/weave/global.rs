//! Counts the distinct sectors and bytes of a global access.

use super::emit;
use super::measure::{count_firsts, keep_lanes_alike};
use crate::plan::{AccessPattern, SECTOR_BYTES};

const SECTOR_BITS: u32 = SECTOR_BYTES.ilog2();

pub fn measure(code: &mut String, pattern: &AccessPattern) {
    let bytes = pattern.bytes;
    emit!(code, ".reg .b32 %wl_same_sector, %wl_same_address, %wl_earlier;");
    skip_if_strided(code, pattern);
    // While addresses rise with the lanes, only the lane before can share a sector.
    emit!(
        code,
        "and.b32 %wl_earlier, %wl_mask, %wl_below;
        bfind.u32 %wl_u, %wl_earlier;
        mov.b64 {{%wl_t, %wl_high}}, %wl_address;
        shfl.sync.idx.b32 %wl_t, %wl_low, %wl_u, 31, %wl_active;
        shfl.sync.idx.b32 %wl_high, %wl_high, %wl_u, 31, %wl_active;
        mov.b64 %wl_wide, {{%wl_t, %wl_high}};
        setp.ne.and.u32 %wl_p, %wl_earlier, 0, %wl_on;
        setp.lt.and.u64 %wl_p, %wl_address, %wl_wide, %wl_p;
        vote.sync.any.pred %wl_q, %wl_p, %wl_active;
        xor.b64 %wl_wide, %wl_wide, %wl_address;
        setp.lt.u64 %wl_p, %wl_wide, 32;
        selp.b32 %wl_same_sector, %wl_mask, 0, %wl_p;
        setp.eq.u64 %wl_p, %wl_wide, 0;
        selp.b32 %wl_same_address, %wl_mask, 0, %wl_p;
        @!%wl_q bra.uni $wl_compared;
        shr.u64 %wl_wide, %wl_address, {SECTOR_BITS};
        match.any.sync.b64 %wl_same_sector, %wl_wide, %wl_active;
        and.b32 %wl_same_sector, %wl_same_sector, %wl_mask;
        mov.b32 %wl_same_address, %wl_same_sector;"
    );
    keep_lanes_alike(code, "%wl_same_address", bytes.ilog2()..SECTOR_BITS);
    emit!(code, "$wl_compared:");
    count_firsts(code, "%wl_passes", "%wl_same_sector");
    count_firsts(code, "%wl_bytes", "%wl_same_address");
    emit!(
        code,
        "$wl_counted:
        mul.lo.u32 %wl_bytes, %wl_bytes, {bytes};
        add.u32 %wl_ideal, %wl_bytes, 31;
        shr.u32 %wl_ideal, %wl_ideal, {SECTOR_BITS};"
    );
}

/// With the expected stride, either all is as usual or the counts follow by arithmetic.
fn skip_if_strided(code: &mut String, pattern: &AccessPattern) {
    let AccessPattern { stride, sectors, .. } = *pattern;
    emit!(
        code,
        "mad.wide.s32 %wl_wide, %wl_lane, -{stride}, %wl_address;
        match.all.sync.b64 %wl_t|%wl_p, %wl_wide, %wl_active;"
    );
    match stride {
        0 if pattern.takes_all_lanes() => emit!(code, "@%wl_p bra.uni $wl_usual;"),
        0 => emit!(code, "setp.ne.and.u32 %wl_p, %wl_mask, 0, %wl_p;\n@%wl_p bra.uni $wl_usual;"),
        SECTOR_BYTES.. => emit!(
            code,
            "setp.eq.and.u32 %wl_q, %wl_mask, -1, %wl_p;
            @%wl_q bra.uni $wl_usual;
            popc.b32 %wl_passes, %wl_mask;
            mov.u32 %wl_bytes, %wl_passes;
            @%wl_p bra.uni $wl_counted;"
        ),
        _ => {
            // The last lane reaches one more sector if the first starts at least this far into its own.
            let (fewest, room) =
                (31 * stride / SECTOR_BYTES + 1, SECTOR_BYTES - 31 * stride % SECTOR_BYTES);
            let as_expected = if sectors == fewest { "lt" } else { "ge" };
            emit!(
                code,
                "setp.eq.and.u32 %wl_p, %wl_mask, -1, %wl_p;
                cvt.u32.u64 %wl_u, %wl_wide;
                and.b32 %wl_u, %wl_u, 31;
                setp.{as_expected}.and.u32 %wl_q, %wl_u, {room}, %wl_p;
                @%wl_q bra.uni $wl_usual;
                mov.u32 %wl_passes, {};
                mov.u32 %wl_bytes, 32;
                @%wl_p bra.uni $wl_counted;",
                2 * fewest + 1 - sectors
            )
        }
    }
}
