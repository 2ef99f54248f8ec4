//! What probes report beyond sums by source line. Encoded by position, as events are.

use serde::{Deserialize, Serialize};

use crate::{CallId, Frame, SitesId};

/// What the [`Readings`] of one probed build refer to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outputs {
    pub sites: SitesId,
    pub outputs: Vec<Output>,
    /// Each is a line, then the calls it was inlined into.
    pub places: Vec<Vec<Frame>>,
    pub ratios: Vec<Ratio>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Output {
    pub name: String,
    /// `sum`, `minimum`, `maximum`, `histogram`, `record` or `memory`.
    pub aggregate: String,
    /// `site`, `line`, `basic_block`, `block`, `sm` or `kernel`.
    pub scope: String,
}

/// `scale` × the sum of the metrics `above` ÷ the sum of those `below`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ratio {
    pub name: String,
    pub scale: u64,
    pub above: Vec<String>,
    pub below: Vec<String>,
}

/// Of one launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Readings {
    pub call: CallId,
    pub sites: SitesId,
    pub values: Vec<Reading>,
    /// In the order that they were made.
    pub records: Vec<ProbeRecord>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// Indices into [`Outputs`].
    pub output: u32,
    pub place: Option<u32>,
    pub key: Option<u64>,
    /// In a histogram, how many bits the values had.
    pub bucket: Option<u8>,
    pub value: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProbeRecord {
    pub output: u32,
    pub place: u32,
    pub block: u64,
    pub thread: u32,
    pub values: Vec<u64>,
}
