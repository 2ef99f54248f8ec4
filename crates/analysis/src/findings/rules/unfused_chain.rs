//! Elementwise kernels in a row, each of which passes over memory where one pass would do for all.
//!
//! Which tensor feeds which is not recorded. Kernels are taken to be a chain if one function, or one
//! model, asks for them one after another. The fused kernel is taken to be as long as the longest one
//! of each size. In a model, a normalisation takes in the kernels around it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warplens_record::{Detail, Family, FrameKind, NameId, StackFrame, StackId};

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

/// A chain must do without this many kernels, in a function and in a model.
const MIN_SAVED: [usize; 2] = [2, 1];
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
    const NEEDS: &[Detail] = &[Detail::Operators, Detail::Shapes];

    fn check(evidence: &Evidence) -> Answer {
        operators::check_each(evidence, |graph, operators| find(evidence, graph, operators))
    }
}

/// The code that a chain stays within.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Function { file: NameId, name: Option<NameId> },
    Model,
}

#[derive(Default)]
struct Chains {
    cause: Cause,
    /// How many kernels there are, and how many would stay.
    kernels: [f64; 2],
    /// The time that would go, for each class of layer.
    by_layer: FxHashMap<Option<NameId>, u64>,
}

fn find(evidence: &Evidence, graph: &Graph, operators: &Operators) -> Option<Finding> {
    let mut chains = Chains::default();
    let mut close = |scope: Option<(Scope, bool)>, row: &mut Vec<Run>| {
        scope.into_iter().for_each(|scope| chains.add(row, scope));
        row.clear();
    };
    let (mut scopes, mut open, mut row) = (FxHashMap::default(), None, Vec::new());
    for run in operators.runs(graph) {
        let stack = run.described.stack.filter(|_| is_fusable(&run));
        let scope = stack.and_then(|it| {
            *scopes.entry(it).or_insert_with(|| scope_of(graph.trace, it, run.described.layer))
        });
        if scope != open || row.len() == MAX_KERNELS || run.follows_a_break() {
            close(std::mem::replace(&mut open, scope), &mut row);
        }
        row.extend(scope.map(|_| run));
    }
    close(open, &mut row);

    let layer = chains
        .by_layer
        .iter()
        .max_by_key(|&(class, ns)| (ns, class.map(|it| it.0)))
        .and_then(|it| *it.0);
    let layer = layer.map(|class| format!(" in {}", quoted(graph.trace.names.text(class))));
    let fix = match Dialect::of(graph) {
        Dialect::Python => {
            "Put them in one function under `@cupy.fuse()`, or in a `cupy.ElementwiseKernel`."
        }
        _ if layer.is_some() => {
            "Call `.compile()` on the module that you call, so that `torch.compile` fuses them."
        }
        _ => {
            "Wrap the function in `torch.compile`, or call a built-in that does it all, such \
              as `F.gelu` or `F.rms_norm`."
        }
    };
    let text = [
        format!("Unfused kernels{}", layer.unwrap_or_default()),
        format!("{:.1} times as many as needed", chains.kernels[0] / chains.kernels[1])
            .replace(".0 ", " "),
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
            || is_normalisation(run) && run.described.layer.is_some()
            || is_cupy())
}

fn is_normalisation(run: &Run) -> bool {
    run.cost_in(&[Family::Normalisation]).is_some()
}

/// With whether it is part of a backward pass.
fn scope_of(trace: &Trace, stack: StackId, layer: Option<NameId>) -> Option<(Scope, bool)> {
    let is_backward = is_backward(trace, stack);
    // Gradients that are added up have no forward operator, and are apart from each other.
    let stack = if is_backward { forward_of(trace, stack)? } else { stack };
    if layer.is_some() {
        return Some((Scope::Model, is_backward));
    }
    for frame in trace.stacks.frames(stack) {
        if let StackFrame::Source {
            kind: FrameKind::Python,
            file: Some(file),
            function: name,
            ..
        } = *frame
        {
            let path = trace.names.text(file);
            if EXEMPT.iter().any(|folder| path.contains(folder)) {
                break;
            } else if owner(path) != Owner::Framework {
                return Some((Scope::Function { file, name }, is_backward));
            }
        }
    }
    None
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
    fn add(&mut self, row: &[Run], (scope, is_backward): (Scope, bool)) {
        let mut by_size = BTreeMap::<_, Vec<_>>::new();
        row.iter().for_each(|run| by_size.entry(size_of(run)).or_default().push(run));
        let kept = |alike: &[&Run]| {
            repetitions(alike).max(alike.iter().filter(|it| is_normalisation(it)).count())
        };
        let saved: usize =
            by_size.values().map(|alike| (alike.len() - kept(alike)) / repetitions(alike)).sum();
        if saved < MIN_SAVED[usize::from(scope == Scope::Model)] {
            return;
        }
        for alike in by_size.values_mut() {
            let kept = kept(alike);
            if kept == alike.len() {
                continue;
            }
            alike.sort_by_key(|run| Reverse((is_normalisation(run), run.gpu_ns())));
            for run in alike[..kept].iter().filter(|run| is_backward && !is_normalisation(run)) {
                run.pieces.iter().for_each(|it| self.cause.change.scale(it.node, BACKWARD_FACTOR));
            }
            for run in &alike[kept..] {
                run.remove(&mut self.cause.change);
                run.note(&mut self.cause);
                let total_ns = self.by_layer.entry(run.described.layer).or_default();
                *total_ns = total_ns.saturating_add(run.gpu_ns());
            }
            self.kernels = [self.kernels[0] + alike.len() as f64, self.kernels[1] + kept as f64];
        }
    }
}
