//! What the rules about operators share: each call of one, with its work in the graph.

pub mod products;

use rustc_hash::FxHashMap;
use warplens_record::{Argument, CallClass, Family, NameId, StackFrame, StackId, Tensor};

use super::cause::{self, Cause};
use super::rule::Answer;
use super::{Evidence, Finding};
use crate::graph::{CallNodes, Change, Graph, MIN_LONG_GAP_NS, NodeId};
use crate::origins::cost::Cost;
use crate::origins::operator::{OperatorCall, forward_of};
use crate::origins::peaks::Peaks;
use crate::steps::Phase;
use crate::store::Column;
use crate::trace::{Done, Trace, Work};

/// What all work of one stack has in common.
pub struct Described<'a> {
    pub stack: Option<StackId>,
    pub call: Option<OperatorCall<'a>>,
    pub cost: Option<Cost>,
    pub layer: Option<NameId>,
}

/// A kernel, a copy or a memset.
#[derive(Clone, Copy)]
pub struct Piece {
    pub node: NodeId,
    pub work: Work,
    /// Indices into the graph's calls, and into what is described.
    call: u32,
    described: u32,
}

/// All work past start-up, in the order in which it was asked for.
pub struct Operators<'a> {
    pieces: Column<Piece>,
    described: Vec<Described<'a>>,
}

/// One call of an operator, or one piece of work that is in none.
#[derive(Clone, Copy)]
pub struct Run<'r, 'a> {
    pub graph: &'r Graph<'a>,
    pub described: &'r Described<'a>,
    pub pieces: &'r [Piece],
}

/// Answers for a rule by running `find` on each process that has operators, or that runs Python.
pub fn check_each<'a, Found: IntoIterator<Item = Finding>>(
    evidence: &Evidence<'a>,
    find: impl Fn(&Graph<'a>, &Operators<'a>) -> Found,
) -> Answer {
    let has_occasion = |trace: &Trace| !trace.stacks.operators.is_empty() || trace.is_python();
    cause::check_each(evidence, has_occasion, |graph| find(graph, evidence.operators(graph)))
}

impl<'a> Operators<'a> {
    pub fn of(graph: &Graph<'a>) -> Self {
        let (trace, mut indices) = (graph.trace, FxHashMap::default());
        let (mut pieces, mut described) = (Column::new(), Vec::new());
        for (call, nodes) in (0..).zip(&graph.calls).filter(|it| it.1.phase != Phase::StartUp) {
            for (node, work) in graph.work(nodes) {
                let index = *indices.entry(work.stack(trace)).or_insert_with_key(|&stack| {
                    let call = stack.and_then(|stack| OperatorCall::of(trace, stack));
                    let layer = stack.and_then(|stack| layer_of(trace, stack));
                    described.push(Described {
                        stack,
                        layer,
                        cost: call.as_ref().and_then(Cost::of),
                        call,
                    });
                    described.len() as u32 - 1
                });
                pieces.push(Piece { node, work, call, described: index });
            }
        }
        Self { pieces, described }
    }

    pub fn runs<'r>(&'r self, graph: &'r Graph<'a>) -> impl Iterator<Item = Run<'r, 'a>> {
        let described = |piece: &Piece| &self.described[piece.described as usize];
        let continues = move |a: &Piece, b: &Piece| {
            let calls = described(a).call.as_ref().zip(described(b).call.as_ref());
            calls.is_some_and(|(a, b)| !b.is_first_work && a.operator.id == b.operator.id)
        };
        let run =
            move |pieces: &'r [Piece]| Run { graph, described: described(&pieces[0]), pieces };
        self.pieces.chunk_by(continues).map(run)
    }
}

impl<'r, 'a> Run<'r, 'a> {
    pub fn first_call(&self) -> &'r CallNodes {
        &self.graph.calls[self.pieces[0].call as usize]
    }

    /// Whether it opens a step, or the host has waited for the GPU since the work before it.
    pub fn follows_a_break(&self) -> bool {
        let earlier = self.graph.calls[..self.pieces[0].call as usize].iter().rev();
        let is_first = self.pieces[0].node == self.first_call().work().start;
        is_first
            && (self.first_call().opens_step
                || earlier.take_while(|it| it.work().is_empty()).any(|it| it.waits))
    }

    pub fn gpu_ns(&self) -> u64 {
        let times = self.pieces.iter().map(|piece| self.graph.node(piece.node).duration_ns);
        times.fold(0, u64::saturating_add)
    }

    pub fn cost_in(&self, families: &[Family]) -> Option<&'r Cost> {
        self.described.cost.as_ref().filter(|cost| families.contains(&cost.family))
    }

    /// The operator's name without `aten::`.
    pub fn name(&self) -> Option<&'a str> {
        self.described.call.as_ref()?.name().strip_prefix("aten::")
    }

    /// Its arguments that are single tensors on the GPU.
    pub fn tensors(&self) -> impl Iterator<Item = &'a Tensor> + use<'r, 'a> {
        let arguments = self.described.call.iter().flat_map(|call| &call.operator.arguments);
        arguments.filter_map(|argument| match argument {
            Argument::Tensor(tensor) if tensor.is_on_device => Some(tensor),
            _ => None,
        })
    }

    pub fn peaks(&self) -> Option<&'static Peaks> {
        let trace = self.graph.trace;
        Peaks::of(trace.devices.get(&self.pieces[0].work.device(trace)?)?)
    }

    /// Notes it as a place of the cause, which would have it take this long.
    pub fn shorten(&self, cause: &mut Cause, new_ns: f64) {
        let factor = (new_ns / self.gpu_ns() as f64).min(1.0);
        self.pieces.iter().for_each(|piece| cause.change.scale(piece.node, factor));
        self.note(cause);
    }

    pub fn note(&self, cause: &mut Cause) {
        cause.add(self.graph, self.first_call().phase, self.described.stack, self.gpu_ns());
    }

    /// Scales its launches, and the framework's work that led up to them.
    pub fn scale_launches(&self, change: &mut Change, factor: f64) {
        self.pieces.iter().for_each(|piece| piece.scale_launch(self.graph, change, factor));
    }

    pub fn remove(&self, change: &mut Change) {
        self.pieces.iter().for_each(|piece| piece.remove(self.graph, change));
    }
}

impl Piece {
    pub fn kernel_name<'t>(&self, trace: &'t Trace) -> Option<&'t str> {
        match self.work.done(trace) {
            Done::Kernel(name) => Some(&trace.name_of(name).short),
            Done::Transfer(_) => None,
        }
    }

    /// Its launch goes too, with the framework's work that led up to it.
    pub fn remove(&self, graph: &Graph, change: &mut Change) {
        change.remove(self.node);
        self.scale_launch(graph, change, 0.0);
    }

    fn scale_launch(&self, graph: &Graph, change: &mut Change, factor: f64) {
        let call = &graph.calls[self.call as usize];
        if graph.signature(call).class != CallClass::GraphLaunch {
            change.scale(call.own(), factor);
            if graph.node(call.gap).duration_ns < MIN_LONG_GAP_NS {
                change.scale(call.gap, factor);
            }
        }
    }
}

pub fn elements(tensor: &Tensor) -> f64 {
    tensor.sizes.iter().map(|&size| size as f64).product()
}

/// The class of the innermost `torch.nn.Module` that a stack is in, or that it computes gradients for.
fn layer_of(trace: &Trace, stack: StackId) -> Option<NameId> {
    trace.stacks.frames(forward_of(trace, stack).unwrap_or(stack)).find_map(|frame| match *frame {
        StackFrame::Layer { class } => Some(class),
        _ => None,
    })
}
