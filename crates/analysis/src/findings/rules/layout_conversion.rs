//! Convolutions whose tensors cuDNN transposes on the way in and out.
//!
//! Tensor cores want the channels to be the innermost dimension. Batch normalisation is quicker that
//! way too, so the same fix speeds it up.

use warplens_record::Family;

use crate::findings::cause::Cause;
use crate::findings::dialect::Dialect;
use crate::findings::operators::{self, Operators};
use crate::findings::rule::{Answer, Rule};
use crate::findings::text::percent;
use crate::findings::{Evidence, Finding};
use crate::graph::Graph;

const TRANSPOSES: [&str; 2] = ["nchwToNhwc", "nhwcToNchw"];
/// With channels last, batch normalisation moves its least bytes at this share of the bandwidth, in
/// PyTorch's own kernels and in cuDNN's.
const NORMALISATION_SHARES: [f64; 2] = [0.27, 0.42];
const NORMALISATION_FIXED_NS: f64 = 12_000.0;

pub struct LayoutConversion;

impl Rule for LayoutConversion {
    const KIND: &str = "layout_conversion";
    const TOPIC: &str = "layouts";
    const METRICS: &[&str] = &[];

    fn check(evidence: &Evidence) -> Answer {
        operators::check_each(evidence, |graph, operators| find(evidence, graph, operators))
    }
}

fn find(evidence: &Evidence, graph: &Graph, operators: &Operators) -> Option<Finding> {
    let (mut cause, mut all_ns) = (Cause::default(), 0u64);
    for run in operators.runs(graph) {
        let transposes = run.pieces.iter().filter(|piece| {
            piece
                .kernel_name(graph.trace)
                .is_some_and(|name| TRANSPOSES.iter().any(|it| name.contains(it)))
        });
        for piece in transposes {
            piece.remove(graph, &mut cause.change);
            let time_ns = graph.node(piece.node).duration_ns;
            cause.add(graph, run.first_call().phase, run.described.stack, time_ns);
        }
        all_ns = all_ns.saturating_add(run.gpu_ns());
    }
    // A first layer with three channels is transposed whatever its layout.
    if cause.time_ns() < all_ns / 50 {
        return None;
    }
    for run in
        operators.runs(graph).filter(|run| run.name().is_some_and(|it| it.contains("batch_norm")))
    {
        let is_channels_first =
            run.tensors().next().is_some_and(|it| matches!(it.strides[..], [_, (2..), _, 1]));
        if let Some((cost, peaks)) =
            run.cost_in(&[Family::Normalisation]).zip(run.peaks()).filter(|_| is_channels_first)
        {
            let share = NORMALISATION_SHARES
                [usize::from(run.name().is_some_and(|it| it.starts_with("cudnn")))];
            let new_ns = NORMALISATION_FIXED_NS + cost.bytes / (share * peaks.bytes_per_s()) * 1e9;
            let factor = (new_ns / run.gpu_ns() as f64).min(1.0);
            run.pieces.iter().for_each(|piece| cause.change.scale(piece.node, factor));
        }
    }
    let fix = match Dialect::of(graph) {
        Dialect::PyTorch => {
            "Call `.to(memory_format=torch.channels_last)` on the model, and on each input."
        }
        Dialect::Jax => "Keep images as `NHWC` and kernels as `HWIO`.",
        Dialect::Python | Dialect::Cuda => "Store and describe the tensors as `CUDNN_TENSOR_NHWC`.",
    };
    let advice = format!(
        "cuDNN transposes each convolution's tensors, as it needs the channels last. {fix}"
    );
    let measured =
        format!("transposes take {} of the GPU's time", percent(cause.time_ns(), all_ns));
    cause.finding::<LayoutConversion>(
        evidence,
        graph,
        ["Layout conversions".into(), measured],
        advice,
    )
}
