//! How long a matrix product takes when it has the tensor cores' fast kernels.
//!
//! The shares are what cuBLAS reaches on an H100, and `docs/performance.md` has the predictions that
//! follow from them beside real fixes.

use warplens_record::Element;

use super::Run;
use crate::origins::cost::Cost;
use crate::origins::peaks::Peaks;
use crate::origins::work::is_tf32;

/// The shares of the data sheet's rates that a large product reaches.
const TF32_SHARE: f64 = 0.65;
const PLAIN_SHARE: f64 = 0.75;
const HALF_SHARE: f64 = 0.7;
const BANDWIDTH_SHARE: f64 = 0.7;
/// Starting and draining a kernel.
const FIXED_NS: f64 = 4_000.0;
/// The lesser of the times for arithmetic and for memory is mostly hidden behind the other.
const UNHIDDEN_SHARE: f64 = 0.15;
/// On a GPU whose limits are not known, the gain is taken to be no more than this.
const CAUTIOUS_SPEED_UP: f64 = 2.0;
/// What the names of cuBLAS's float32 products hold where they use no tensor cores.
const PLAIN_MARKS: [[&str; 2]; 3] =
    [["_simt_", "_sgemm_"], ["_gemm_f32f32_", "_ffma_"], ["ampere_", "_sgemm_"]];
const MIN_NAMED_NS: u64 = 50_000;

pub fn fast_ns(run: &Run, cost: &Cost) -> f64 {
    let share = if cost.element == Element::Fp32 { TF32_SHARE } else { HALF_SHARE };
    let modelled = run.peaks().map(|peaks| {
        let Some((flops, rate)) = cost.flops.zip(peaks.flops_per_s(cost.element, true)) else {
            return f64::INFINITY;
        };
        let arithmetic = flops / (share * rate) * 1e9;
        let memory = cost.bytes / (BANDWIDTH_SHARE * peaks.bytes_per_s()) * 1e9;
        FIXED_NS + arithmetic.max(memory) + UNHIDDEN_SHARE * arithmetic.min(memory)
    });
    modelled.unwrap_or(run.gpu_ns() as f64 / CAUTIOUS_SPEED_UP + FIXED_NS)
}

/// The same for a kernel that has no operator, as in XLA's graphs. Absent unless its name says that
/// it is a plain float32 product, and it is long enough to be held up by arithmetic.
pub fn fast_ns_by_name(run: &Run) -> Option<f64> {
    let name = run.pieces[0].kernel_name(run.graph.trace)?;
    let is_plain = PLAIN_MARKS.iter().any(|parts| parts.iter().all(|part| name.contains(part)));
    let speed_up = |peaks: &Peaks| {
        let [plain, fast] = [false, true].map(|tf32| peaks.flops_per_s(Element::Fp32, tf32));
        Some(TF32_SHARE * fast? / (PLAIN_SHARE * plain?))
    };
    let speed_up = run.peaks().map_or(Some(CAUTIOUS_SPEED_UP), speed_up)?;
    (is_plain && run.described.cost.is_none() && run.gpu_ns() >= MIN_NAMED_NS)
        .then(|| FIXED_NS + run.gpu_ns() as f64 * (1.0 + UNHIDDEN_SHARE) / speed_up)
}

/// Whether a float32 product ran on tensor cores, by its kernels' names or by its speed.
pub fn uses_tf32(run: &Run, cost: &Cost) -> bool {
    let trace = run.graph.trace;
    let plain = run.peaks().and_then(|peaks| peaks.flops_per_s(Element::Fp32, false));
    let is_beyond = |(flops, rate): (f64, f64)| flops > rate * run.gpu_ns() as f64 / 1e9;
    run.pieces.iter().any(|piece| is_tf32(trace, piece.work.done(trace)))
        || cost.flops.zip(plain).is_some_and(is_beyond)
}

/// Sums operations, to give their rate.
#[derive(Default)]
pub struct Rate {
    flops: f64,
    ns: f64,
}

impl Rate {
    pub fn add(&mut self, run: &Run, cost: &Cost) {
        self.flops += cost.flops.unwrap_or(0.0);
        self.ns += run.gpu_ns() as f64;
    }

    /// Whether it is of most of this time.
    pub fn covers(&self, time_ns: u64) -> bool {
        2.0 * self.ns > time_ns as f64
    }

    pub fn spelt(&self) -> String {
        let rate = self.flops / self.ns.max(1.0) / 1e3;
        format!("{rate:.*} TFLOP/s", usize::from(rate < 10.0))
    }
}
