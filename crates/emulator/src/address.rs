//! Generic addresses. Global memory is host memory at its own address; each other space has a
//! window that no host pointer falls into.

use warplens_ptx::Space;

const SHARED: u64 = 0x8001_0000_0000;
const LOCAL: u64 = 0x8002_0000_0000;
const PARAMETERS: u64 = 0x8003_0000_0000;
/// Plus a symbol's index, this is a function's address.
pub const FUNCTIONS: u64 = 0x8004_0000_0000;
/// A `.const` variable lies in global memory, and has this bit set in its address.
pub const CONSTANT: u64 = 1 << 60;
/// As on sm_90, which keeps the first kilobyte to itself.
pub const FIRST_SHARED_OFFSET: u64 = 1024;

/// What turns an address in `space` into a generic one.
pub fn window(space: Space) -> u64 {
    match space {
        Space::Shared => SHARED,
        Space::Local => LOCAL,
        Space::Param => PARAMETERS,
        _ => 0,
    }
}

pub fn space_of(generic: u64) -> Space {
    match generic & !0xffff_ffff {
        SHARED => Space::Shared,
        LOCAL => Space::Local,
        PARAMETERS => Space::Param,
        high if high >> 48 == CONSTANT >> 48 => Space::Const,
        _ => Space::Global,
    }
}
