//! Elementwise kernels in a row, each of which passes over memory where one pass would do for all.
//!
//! Which tensor feeds which is not recorded. Kernels are taken to be a chain if one function asks for
//! them one after another. The fused kernel is taken to be as long as the longest one of each size.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warplens_record::{Family, FrameKind, NameId, StackFrame, StackId};

use crate::findings::cause::Cause;
use crate::findings::dialect::Dialect;
use crate::findings::operators::{self, Operators, Run, elements};
use crate::findings::rule::{Answer, Rule};
use crate::findings::text::quoted;
use crate::findings::{Evidence, Finding};
use crate::graph::Graph;
use crate::origins::operator::{forward_of, is_backward};
use crate::origins::python::{Owner, owner};
use crate::trace::{Trace, Work};

const MIN_KERNELS: usize = 3;
/// A longer row is cut, which bounds the memory and loses next to nothing.
const MAX_KERNELS: usize = 4096;
/// A fused backward kernel also reads what the forward pass saved.
const BACKWARD_FACTOR: f64 = 1.3;
/// PyTorch's own functions, such as clipping gradients, are as fused as they get. Its optimizers have
/// a rule of their own.
const EXEMPT: [&str; 3] = ["/torch/optim/", "/torch/nn/utils/", "/torch/amp/"];

pub struct UnfusedChain;

impl Rule for UnfusedChain {
    const KIND: &str = "unfused_chain";
    const TOPIC: &str = "fusion";
    const METRICS: &[&str] = &[];

    fn check(evidence: &Evidence) -> Answer {
        operators::check_each(evidence, |graph, operators| find(evidence, graph, operators))
    }
}

/// The code that a chain stays within.
#[derive(Clone, Copy, PartialEq)]
struct Scope {
    file: NameId,
    function: Option<NameId>,
    layer: Option<NameId>,
    is_backward: bool,
}

#[derive(Default)]
struct Chains {
    cause: Cause,
    /// Of the chain that takes longest: its time, its kernels, and its layer.
    longest: (u64, usize, Option<u32>),
}

fn find(evidence: &Evidence, graph: &Graph, operators: &Operators) -> Option<Finding> {
    let mut chains = Chains::default();
    let mut close = |scope: Option<Scope>, row: &mut Vec<Run>| {
        scope.into_iter().for_each(|scope| chains.add(row, scope));
        row.clear();
    };
    let (mut scopes, mut open, mut row) = (FxHashMap::default(), None, Vec::new());
    for run in operators.runs(graph) {
        let stack = run.described.stack.filter(|_| is_fusable(&run));
        let scope =
            stack.and_then(|it| *scopes.entry(it).or_insert_with(|| scope_of(graph.trace, it)));
        if scope != open || row.len() == MAX_KERNELS {
            close(std::mem::replace(&mut open, scope), &mut row);
        }
        row.extend(scope.map(|_| run));
    }
    close(open, &mut row);

    let layer = chains
        .longest
        .2
        .map(|class| format!(" in {}", quoted(graph.trace.names.text(NameId(class)))));
    let fix = match Dialect::of(graph) {
        Dialect::Python => {
            "Put them in one function under `@cupy.fuse()`, or in a `cupy.ElementwiseKernel`."
        }
        _ => {
            "Wrap the function or the model in `torch.compile`, or call a built-in that does it all, such \
              as `F.gelu` or `F.rms_norm`."
        }
    };
    let text = [
        format!("Unfused kernels{}", layer.unwrap_or_default()),
        format!("{} where one would do", chains.longest.1),
    ];
    let advice = format!(
        "Each reads and writes whole tensors. {fix} Results may differ in their last bits."
    );
    Some(Finding {
        changes_results: true,
        ..chains.cause.finding::<UnfusedChain>(evidence, graph, text, advice)?
    })
}

fn is_fusable(run: &Run) -> bool {
    let graph = run.graph;
    let is_cupy =
        || run.pieces[0].kernel_name(graph.trace).is_some_and(|name| name.starts_with("cupy_"));
    let stays_on_gpu = graph
        .copied(run.first_call())
        .is_none_or(|it| it.0 == warplens_record::Direction::OnDevice);
    stays_on_gpu
        && (run.cost_in(&[Family::Elementwise, Family::Copy, Family::Reduction]).is_some()
            || is_cupy())
}

fn scope_of(trace: &Trace, stack: StackId) -> Option<Scope> {
    let (is_backward, mut layer) = (is_backward(trace, stack), None);
    // Gradients that are added up have no forward operator, and are apart from each other.
    let stack = if is_backward { forward_of(trace, stack)? } else { stack };
    let mut function = None;
    for frame in trace.stacks.frames(stack) {
        match *frame {
            StackFrame::Layer { class } => {
                layer = Some(class);
                break;
            }
            StackFrame::Source {
                kind: FrameKind::Python,
                file: Some(file),
                function: name,
                ..
            } if function.is_none() => {
                let path = trace.names.text(file);
                if EXEMPT.iter().any(|folder| path.contains(folder)) {
                    return None;
                }
                function = (owner(path) != Owner::Framework).then_some((file, name));
            }
            _ => {}
        }
    }
    let (file, function) = function.or(layer.map(|class| (class, None)))?;
    Some(Scope { file, function, layer, is_backward })
}

/// Stands for the number of elements that it passes over.
fn size_of(run: &Run) -> u64 {
    let trace = run.graph.trace;
    let blocks = || match run.pieces[0].work {
        Work::Launch(index) => trace.setup(&trace.launches[index as usize]).shape.blocks(),
        Work::Transfer(_) => 0,
    };
    run.tensors().map(elements).reduce(f64::max).map_or_else(blocks, |count| count as u64)
}

/// How often a row repeats itself, as in a loop over tensors: as often as its rarest kernel comes.
fn repetitions(row: &[&Run]) -> usize {
    let mut counts = FxHashMap::<_, usize>::default();
    for run in row {
        *counts
            .entry((run.described.stack, run.pieces[0].work.done(run.graph.trace)))
            .or_default() += 1;
    }
    counts.into_values().min().unwrap_or(1)
}

impl Chains {
    fn add(&mut self, row: &[Run], Scope { layer, is_backward, .. }: Scope) {
        let mut by_size = BTreeMap::<_, Vec<_>>::new();
        row.iter().for_each(|run| by_size.entry(size_of(run)).or_default().push(run));
        let kernels: usize = by_size.values().map(|alike| alike.len() / repetitions(alike)).sum();
        if kernels < MIN_KERNELS || kernels < by_size.len() + MIN_KERNELS - 1 {
            return;
        }
        let factor = if is_backward { BACKWARD_FACTOR } else { 1.0 };
        for alike in by_size.values_mut() {
            let kept = repetitions(alike);
            alike.sort_by_key(|run| std::cmp::Reverse(run.gpu_ns()));
            for (rank, run) in alike.iter().enumerate() {
                match rank < kept {
                    true if alike.len() > kept => {
                        run.pieces.iter().for_each(|it| self.cause.change.scale(it.node, factor))
                    }
                    true => {}
                    false => run.remove(&mut self.cause.change),
                }
                run.note(&mut self.cause);
            }
        }
        let each_ns =
            row.iter().map(Run::gpu_ns).fold(0, u64::saturating_add) / (row.len() / kernels) as u64;
        self.longest = self.longest.max((each_ns, kernels, layer.map(|class| class.0)));
    }
}
