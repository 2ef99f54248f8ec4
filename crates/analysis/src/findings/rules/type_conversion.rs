//! Tensors that are converted between floating-point types again and again.

use std::collections::BTreeMap;

use warplens_record::{Detail, Element, StackFrame};

use crate::findings::cause::Cause;
use crate::findings::operators::{self, Operators, Run};
use crate::findings::rule::{Answer, Rule};
use crate::findings::{Evidence, Finding};
use crate::graph::Graph;
use crate::origins::operator::{called_as, element_name};

const FLOATS: [Element; 5] =
    [Element::Fp8, Element::Fp16, Element::Bf16, Element::Fp32, Element::Fp64];
/// Only autocast converts tensors within operators that have one of these in their names.
const PRODUCTS: [&str; 4] = ["linear", "mm", "matmul", "conv"];

pub struct TypeConversion;

impl Rule for TypeConversion {
    const KIND: &str = "type_conversion";
    const TOPIC: &str = "type conversions";
    const METRICS: &[&str] = &[];
    const NEEDS: &[Detail] = &[Detail::Operators, Detail::Shapes];

    fn check(evidence: &Evidence) -> Answer {
        operators::check_each(evidence, |graph, operators| find(evidence, graph, operators))
    }
}

fn find(evidence: &Evidence, graph: &Graph, operators: &Operators) -> Vec<Finding> {
    let mut causes = BTreeMap::<_, (Cause, bool)>::new();
    let frames = graph.trace.stacks.stacks.values().map(|stack| &stack.frame);
    let trains = { frames }.any(|frame| matches!(frame, StackFrame::Backward { .. }));
    for run in operators.runs(graph) {
        let Some(types) = converted(&run) else { continue };
        let called = run.described.stack.and_then(|stack| called_as(graph.trace, stack));
        let is_autocast = called.is_some_and(|name| PRODUCTS.iter().any(|it| name.contains(it)));
        let is_in_loss = called.is_some_and(|name| name.contains("loss"));
        // Training needs its wide weights and sums, so there the fix is to fuse the conversions.
        if !(trains && (is_autocast || run.described.layer.is_some())) {
            let (cause, has_autocast) = causes.entry((types, is_in_loss)).or_default();
            *has_autocast |= is_autocast;
            run.remove(&mut cause.change);
            run.note(cause);
        }
    }
    let finding = |((types, is_in_loss), (cause, has_autocast)): (([usize; 2], _), (Cause, _))| {
        let [narrow, wide] = types.map(|it| element_name(FLOATS[it]));
        let fix = match has_autocast {
            _ if is_in_loss => {
                "Under autocast a loss converts its whole input. Call the loss through `torch.compile`, \
                 which converts each value as it is read."
            }
            false => {
                "Convert what does not change once, outside the loop, and keep the rest in one type."
            }
            true => {
                "Autocast converts weights and inputs for each call. Keep the model in the narrow type, \
                 as with `model.bfloat16()`, and drop autocast."
            }
        };
        let advice = format!("{fix} Computing in another type changes results.");
        let measured =
            format!("{} between {wide} and {narrow}", cause.spelt(graph, "copy", "copies"));
        let found = cause.finding::<TypeConversion>(
            evidence,
            graph,
            ["Type conversions".into(), measured],
            advice,
        );
        Some(Finding { changes_results: true, ..found? })
    };
    causes.into_iter().filter_map(finding).collect()
}

/// The two types, as indices into [`FLOATS`], narrower first.
fn converted(run: &Run) -> Option<[usize; 2]> {
    run.name().filter(|&name| name == "copy_")?;
    let mut types = run.tensors().map(|tensor| FLOATS.iter().position(|&it| it == tensor.element));
    let (to, from) = (types.next()??, types.next()??);
    (to != from).then_some([to.min(from), to.max(from)])
}
