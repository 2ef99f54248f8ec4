//! The errors after which a device does no more work.

/// The `CUresult`s that every later call gets too, each with its cause.
pub const FAULTS: [(u32, &str); 10] = [
    (214, "an uncorrectable memory error"),
    (700, "an illegal address"),
    (702, "a timeout"),
    (710, "a failed assertion"),
    (714, "a stack error"),
    (715, "an illegal instruction"),
    (716, "a misaligned address"),
    (717, "an address in the wrong space"),
    (718, "a jump out of the code"),
    (719, "a failed launch"),
];
