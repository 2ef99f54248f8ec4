//! What probes count and report.

use serde::{Deserialize, Serialize};

use super::{CallId, KernelId, NameId};

/// The list of sites that one probed build of a kernel counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SitesId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sites {
    pub id: SitesId,
    pub kernel: KernelId,
    /// Every metric that the probes count, also those that no site of this kernel adds to.
    pub metrics: Vec<NameId>,
    pub sites: Vec<Site>,
    /// Kinds of access that the kernel makes and probes cannot count, such as `cp.async.bulk`.
    pub uncounted: Vec<String>,
    /// For each [`Footprint`] of a launch, the indices of the sites that count its accesses' sectors.
    pub footprints: Vec<Vec<u32>>,
}

/// One metric at one place in the source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub metric: NameId,
    /// The line itself, then the calls it was inlined into. Empty without line information.
    pub frames: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub file: NameId,
    pub line: u32,
}

/// What the probes counted in one launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub call: CallId,
    pub sites: SitesId,
    /// How many of the launch's blocks ran the probes. `values` are not scaled up.
    pub probed_blocks: u64,
    /// One per site, in order.
    pub values: Vec<u64>,
    pub footprints: Vec<Footprint>,
}

/// What a sample of the sectors shows of some global accesses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    /// How often a request had a sampled sector, and how often that was new to its block.
    pub touches: u32,
    pub first_touches: u32,
    /// Summed over the touches: the request's lanes in the same bank, and at the same address.
    pub lanes_in_bank: u32,
    pub lanes_at_address: u32,
    /// The addresses between which the first touches lay.
    pub lowest: u64,
    pub highest: u64,
}

/// What the [`Readings`] of one probed build refer to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outputs {
    pub sites: SitesId,
    pub outputs: Vec<Output>,
    /// Each is a line, then the calls it was inlined into.
    pub places: Vec<Vec<Frame>>,
    pub ratios: Vec<Ratio>,
    /// One for each output. Empty if all have the default.
    pub formats: Vec<OutputFormat>,
}

/// How an output's values are to be read. The default is whole numbers, and buckets by powers of two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OutputFormat {
    /// Bit N is set if value N of a record holds the bits of a double, and bit 0 if an extreme does.
    pub float_values: u8,
    pub buckets: Option<LinearBuckets>,
}

/// Bucket 0 has the values below `range`, and buckets 1 to `count` divide it evenly. The next has the
/// values from its end on, and the last has NaNs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinearBuckets {
    pub range: [f64; 2],
    pub count: u8,
    /// Whether the values and the buckets' edges are whole numbers.
    pub is_whole: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Output {
    pub name: String,
    /// `sum`, `minimum`, `maximum`, `histogram`, `linear_histogram`, `record` or `memory`.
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
    /// In a histogram, how many bits the values had, or the number of one of its [`LinearBuckets`].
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
