//! Files that the binary carries, so that it is the whole install.

/// The shared library that is preloaded into the program.
pub const AGENT: &[u8] = include_bytes!(env!("WARPLENS_AGENT"));
