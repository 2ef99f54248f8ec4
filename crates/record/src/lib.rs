//! The recording format: what the agent writes and the analysis reads.

mod event;
mod settings;

pub use event::*;
pub use settings::*;
