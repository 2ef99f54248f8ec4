//! A CPU device that executes PTX. As a shared library it is the CUDA driver and runtime.
//!
//! Internal to warplens: this API may change in any release.

#![deny(unsafe_code)]

mod address;
mod decode;
#[allow(unsafe_code)]
mod driver;
mod execute;
mod fault;
#[allow(unsafe_code)]
mod foreign;
mod lanes;
#[allow(unsafe_code)]
mod memory;
mod module;
mod number;
mod program;
#[allow(unsafe_code)]
mod runtime;

pub use execute::{Counts, Launch, Outcome};
pub use fault::{Fault, FaultKind};
pub use memory::{Memory, Region};
pub use module::{LoadError, Module};
pub use program::Program;
