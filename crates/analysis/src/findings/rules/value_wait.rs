//! A loop that waits for the GPU to move a single value, as `.item()` does.
//!
//! The wait empties the GPU's queue, so the host's next launches are no longer hidden.

use warplens_record::{CallClass, Direction, FrameKind, StackFrame, StackId};

use crate::findings::cause::{self, Cause};
use crate::findings::dialect::Dialect;
use crate::findings::rule::{Answer, Rule};
use crate::findings::{Evidence, Finding};
use crate::graph::{CallNodes, Graph, MIN_LONG_GAP_NS};
use crate::origins::python::{Owner, owner};
use crate::trace::Trace;

const MIN_WAITS: f64 = 8.0;
/// A step that reads this many values still reads one after the fix.
const MIN_GATHERED: usize = 4;
/// In Python, this share of the host's work after the wait goes on making a number of the value.
const CONVERSION_SHARE: f64 = 0.25;

pub struct ValueWait;

impl Rule for ValueWait {
    const KIND: &str = "value_wait";
    const TOPIC: &str = "waits for single values";
    const METRICS: &[&str] = &[];

    fn check(evidence: &Evidence) -> Answer {
        cause::check_each(
            evidence,
            |trace| !trace.transfers.is_empty(),
            |graph| find(evidence, graph),
        )
    }
}

fn find(evidence: &Evidence, graph: &Graph) -> Vec<Finding> {
    // The program's own, and those inside a package.
    let mut causes: [Cause; 2] = Default::default();
    let (mut packages, mut downloads) = (rustc_hash::FxHashMap::default(), [0; 2]);
    // The results are still needed in the end.
    let last = (0..graph.calls.len()).rev().find_map(|at| round_trip(graph, &graph.calls[at..]));
    let last = last.map(|(calls, _)| calls[0].index);
    for step in graph.calls.chunk_by(|_, next| !next.opens_step) {
        let trips: Vec<_> =
            (0..step.len()).filter_map(|at| round_trip(graph, &step[at..])).collect();
        let gathers = trips.len() >= MIN_GATHERED && graph.trace.steps.exist();
        for (number, &(calls, next)) in trips.iter().enumerate() {
            let stack = graph.signature(&calls[0]).stack;
            let is_in_package =
                packages.entry(stack).or_insert_with(|| package_line(graph.trace, stack)).is_some();
            let cause = &mut causes[usize::from(is_in_package)];
            let took = graph.call(&calls[0]).time.hull(graph.call(&calls[calls.len() - 1]).time);
            cause.add(graph, calls[0].phase, stack, took.duration_ns());
            downloads[usize::from(is_in_package)] += match graph.copied(&calls[0]) {
                Some((Direction::ToHost, _)) => 1,
                _ => -1,
            };
            if !(gathers && number + 1 == trips.len()) && Some(calls[0].index) != last {
                remove(graph, calls, next, cause);
            }
        }
    }
    let finding = |(cause, downloads): (Cause, i64)| {
        let package = package_line(graph.trace, cause.main_stack());
        let advice = advice(Dialect::of(graph), package, downloads >= 0);
        let text = ["Waits for single values".into(), cause.spelt(graph, "wait", "waits")];
        (cause.count() >= MIN_WAITS)
            .then(|| cause.finding::<ValueWait>(evidence, graph, text, advice))?
    };
    causes.into_iter().zip(downloads).filter_map(finding).collect()
}

/// The copy that the calls begin with and the wait for it, and then the next call.
fn round_trip<'c>(
    graph: &Graph,
    calls: &'c [CallNodes],
) -> Option<(&'c [CallNodes], Option<&'c CallNodes>)> {
    let copy = calls.first().filter(|it| it.phase.is_past_warm_up() && graph.copies_a_value(it))?;
    let is_wait = |call: &CallNodes| graph.signature(call).class == CallClass::Wait;
    // An event may be recorded in between, to be waited for.
    let between = calls[1..]
        .iter()
        .take(2)
        .take_while(|it| graph.signature(it).class == CallClass::RecordEvent);
    let wait = Some(1 + between.count()).filter(|&at| calls.get(at).is_some_and(is_wait));
    let length = wait.map(|at| at + 1).or(copy.waits.then_some(1))?;
    Some((&calls[..length], calls.get(length)))
}

fn remove(graph: &Graph, calls: &[CallNodes], next: Option<&CallNodes>, cause: &mut Cause) {
    let is_brief = |call: &&CallNodes| graph.node(call.gap).duration_ns < MIN_LONG_GAP_NS;
    for call in calls {
        cause.change.remove_call(call);
        match is_brief(&call) {
            true => cause.change.remove(call.gap),
            // It may hide the wait itself.
            false => cause.change.stop_waiting(call.gap),
        }
    }
    if let Some(next) = next.filter(is_brief).filter(|_| graph.is_python) {
        cause.change.scale(next.gap, 1.0 - CONVERSION_SHARE);
    }
}

/// Such as `transformers/masking_utils.py:88`, if a package asked for the value.
fn package_line(trace: &Trace, stack: Option<StackId>) -> Option<String> {
    let lines = trace.stacks.frames(stack?).filter_map(|frame| match *frame {
        StackFrame::Source { kind: FrameKind::Python, file: Some(file), line, .. } => {
            Some((trace.names.text(file), line?))
        }
        _ => None,
    });
    let (file, line) = lines.into_iter().find(|it| owner(it.0) != Owner::Framework)?;
    let inner = file.rsplit_once("-packages/").filter(|_| owner(file) == Owner::Package)?.1;
    Some(format!("{inner}:{line}"))
}

fn advice(dialect: Dialect, package: Option<String>, are_downloads: bool) -> String {
    let fix = match (dialect, package) {
        (_, Some(line)) => {
            return format!(
                "The host waits for the GPU inside `{line}`. See whether an option or an argument of that package avoids it."
            );
        }
        (Dialect::Cuda, _) if !are_downloads => {
            "Pass the value as a kernel's argument, or copy it with `cudaMemcpyAsync`."
        }
        (_, _) if !are_downloads => {
            "Pass a plain number, or make the value on the GPU once, outside the loop."
        }
        (Dialect::PyTorch, _) => {
            "Keep the values in tensors, as with `total += loss.detach()` or `torch.stack`, and call `.item()` \
             once, or only when you log. An `if` on a tensor, a boolean index and `print` wait too."
        }
        (Dialect::Jax, _) => {
            "Keep the values as arrays, and call `float()` or `print` only when you log."
        }
        (Dialect::Python, _) => {
            "Keep the values in arrays on the GPU, and call `float()` or `.get()` once, or only when you log."
        }
        (Dialect::Cuda, _) => {
            "Leave the value on the device for the next kernel to read, or copy it only on every 100th \
             iteration. A test for convergence then stops a little later."
        }
    };
    format!("Each makes the host wait, and then the GPU. {fix}")
}
