//! Compiles the probe language, weaves probes into PTX and decodes their counters.
//!
//! Internal to warplens: this API may change in any release.

#![forbid(unsafe_code)]

pub mod collect;
mod language;
mod layout;
mod plan;
mod stock;
pub mod twin;
mod weave;

pub use language::{Probe, ProbeError};
pub use layout::{Frame, LaunchParameter, Layout, Site};
pub use stock::{STOCK, StockProbe, stock};
pub use weave::{Options, weave};

/// Why a kernel cannot be probed safely: a phrase that ends with the fix, if there is one.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub String);
