//! Where a key goes in a small table that keeps one entry in each place.

/// `slots` is a power of two, from 2 on. Keys that differ only in high bits, as addresses do, spread too.
#[inline(always)]
pub fn of(key: u64, slots: usize) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - slots.ilog2())) as usize
}
