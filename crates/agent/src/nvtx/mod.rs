//! The event source for NVTX 3. Each binary that embeds NVTX loads the agent through
//! `NVTX_INJECTION64_PATH`, and has it fill in a table of functions.
//!
//! Without a tool these functions do nothing, so programs get away with any argument. None is
//! trusted here.

mod arguments;
mod functions;
mod handle;
mod inject;
mod labels;
mod memory;
mod names;
mod quick;
mod ranges;
mod repeat;
mod thread;

pub use handle::Handles;
