//! A value per lane, and sets of lanes.

pub const WARP_SIZE: usize = 32;

/// A register. Bits above a value's width mean nothing, so whoever reads it truncates.
pub type Lanes = [u64; WARP_SIZE];

/// A bit per lane.
pub type Mask = u32;

pub fn each(mut mask: Mask) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % WARP_SIZE);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The lanes for which `test` holds.
#[inline]
pub fn matching(test: impl Fn(usize) -> bool) -> Mask {
    (0..WARP_SIZE).fold(0, |mask, lane| mask | Mask::from(test(lane)) << lane)
}

/// Sets the lanes in `mask`; a whole warp takes a loop that the compiler vectorises.
#[inline(always)]
pub fn assign(target: &mut Lanes, mask: Mask, value: impl Fn(usize) -> u64) {
    if mask == Mask::MAX {
        target.iter_mut().enumerate().for_each(|(lane, target)| *target = value(lane));
    } else {
        each(mask).for_each(|lane| target[lane] = value(lane));
    }
}
