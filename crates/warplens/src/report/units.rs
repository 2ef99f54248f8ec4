//! Shared with the other verbs.

pub use crate::units::*;
