//! Spans, counters and samples, which any source may record.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use warplens_record::{Counter, CounterId, NameId, StackId};

use super::Span;
use crate::store::{Column, rows};

#[derive(Default, Serialize, Deserialize)]
pub struct Series {
    #[serde(with = "rows")]
    pub spans: Column<NamedSpan>,
    #[serde(with = "rows")]
    pub counts: Column<Count>,
    #[serde(with = "rows")]
    pub samples: Column<Sample>,
    pub counters: BTreeMap<u32, Counter>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct NamedSpan {
    pub tid: u32,
    pub time: Span,
    pub category: NameId,
    pub name: NameId,
    pub stack: Option<StackId>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Count {
    pub time_ns: u64,
    pub counter: CounterId,
    pub value: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sample {
    pub tid: u32,
    pub time_ns: u64,
    /// The time that it stands for.
    pub weight_ns: u64,
    pub is_running: bool,
    pub stack: Option<StackId>,
}
