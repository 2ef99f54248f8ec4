//! What the host was doing while the GPU waited, from samples of its threads.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use warplens_record::{StackFrame, StackId};

use super::python::{Owner, owner};
use crate::motion::Sources;
use crate::source::Location;
use crate::steps::Phase;
use crate::trace::series::Sample;
use crate::trace::{Span, Spans, Trace};

#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct HostLine {
    pub process: u32,
    pub location: Option<Location>,
    /// The function that the line is in, or its address. Absent if the stack is not known.
    pub function: Option<String>,
    pub is_python: bool,
    /// The line imports Python modules.
    pub is_import: bool,
    /// What most of its samples show.
    pub pursuit: Pursuit,
    /// It ran in threads or child processes that give the GPU no work, such as a loader's workers.
    pub is_worker: bool,
    /// Its process has times on a GPU, unlike a launcher such as `torchrun`.
    #[serde(skip)]
    pub has_gpu_times: bool,
    pub samples: u64,
    /// Estimates from those samples, summed over threads.
    pub running_ns: u64,
    pub blocked_ns: u64,
}

impl HostLine {
    pub fn total_ns(&self) -> u64 {
        self.running_ns.saturating_add(self.blocked_ns)
    }
}

/// The samples between the GPU's first work, or the first steady step, and its last work at which it
/// had none. Without the GPU's times, all samples. Longest first.
pub fn while_gpu_waits(trace: &Trace, sources: &Sources) -> Vec<HostLine> {
    if trace.series.samples.is_empty() {
        return Vec::new();
    }
    let storms = trace.untimed.iter().filter(|it| !it.is_light).map(|stretch| stretch.time);
    let untimed = storms.chain(trace.light_kernel_spans()).chain(trace.handover_spans());
    let busy = Spans::new(trace.device_spans().map(|(_, time)| time).chain(untimed));
    let (overhead, has_times) = (Spans::new(trace.overhead_spans()), busy.iter().next().is_some());
    let is_waiting = |sample: &&Sample| {
        let (before, after) = busy.around(sample.time_ns);
        let is_in_gap =
            before.is_some() && after.is_some_and(|next| next.start_ns > sample.time_ns);
        (is_in_gap || !has_times) && overhead.within(Span::lasting(sample.time_ns, 1)) == 0
    };
    let samples = if has_times { after_warm_up(trace) } else { &trace.series.samples };
    let lines = by_line(trace, sources, samples.iter().filter(is_waiting));
    lines.into_iter().map(|line| HostLine { has_gpu_times: has_times, ..line }).collect()
}

/// Whether any thread or worker was seen in a `DataLoader`. One that keeps up takes so little of the
/// main thread's time that only its workers may have been.
pub fn has_loader(trace: &Trace) -> bool {
    let mut stacks = after_warm_up(trace).iter().map(|sample| sample.stack).unique();
    stacks.any(|stack| pursuit(trace, stack) == Pursuit::Input)
}

/// The samples from the first steady step on, or all if there is none.
fn after_warm_up(trace: &Trace) -> &[Sample] {
    let first = trace.steps.in_phase(Phase::Steady).next();
    let start_ns = first.map_or(0, |step| trace.steps.time(step).start_ns);
    during(trace, Span { start_ns, end_ns: u64::MAX })
}

/// The samples within a time.
pub fn during(trace: &Trace, time: Span) -> &[Sample] {
    let samples = &trace.series.samples;
    let before = |time_ns| samples.partition_point(|sample| sample.time_ns < time_ns);
    &samples[before(time.start_ns)..before(time.end_ns.max(time.start_ns))]
}

/// The samples that tell why a thread made no call during a time. A framework's own thread runs no
/// Python and only serves the main thread, so they are then that one's.
pub fn behind(
    trace: &Trace,
    tid: u32,
    time: Span,
    is_python: bool,
) -> impl Iterator<Item = &Sample> {
    let all = during(trace, time);
    let runs_python =
        |it: &Sample| it.tid == tid && it.stack.is_some_and(|it| trace.stacks.has_python(it));
    let tid = if !is_python || all.iter().any(runs_python) { tid } else { trace.process.pid };
    all.iter().filter(move |sample| sample.tid == tid)
}

/// Innermost first.
fn python_files(trace: &Trace, stack: Option<StackId>) -> impl Iterator<Item = &str> {
    stack.into_iter().flat_map(|stack| trace.stacks.frames(stack)).filter_map(|frame| match frame {
        &StackFrame::Source { file: Some(file), .. } => Some(trace.names.text(file)),
        _ => None,
    })
}

/// What a thread that runs Python is busy with.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    BorshSerialize,
    BorshDeserialize,
)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Pursuit {
    /// Its own code, which is also what all native code counts as.
    OwnCode,
    Import,
    /// It compiles: for `torch.compile`, `jax.jit`, Triton, CuPy or Numba.
    Compilation,
    /// It is within PyTorch's `DataLoader`.
    Input,
    /// It is within a framework or a package.
    Library,
}

/// Parts of the paths of files that run only to compile.
const COMPILERS: [&str; 11] = [
    "/torch/_dynamo/convert_frame.py",
    "/torch/_inductor/compile_fx.py",
    "/torch/_inductor/runtime/benchmarking.py",
    "/torch/_inductor/async_compile.py",
    "/jax/_src/compiler.py",
    "/jax/_src/interpreters/mlir.py",
    "/jax/_src/interpreters/partial_eval.py",
    "/triton/compiler/code_generator.py",
    "/triton/backends/nvidia/compiler.py",
    "/cupy/cuda/compiler.py",
    "/numba/cuda/compiler.py",
];

pub fn pursuit(trace: &Trace, stack: Option<StackId>) -> Pursuit {
    let files = || python_files(trace, stack);
    match () {
        _ if files().any(|file| COMPILERS.iter().any(|it| file.contains(it))) => {
            Pursuit::Compilation
        }
        _ if files().any(|file| file.starts_with("<frozen importlib")) => Pursuit::Import,
        _ if files().any(|file| file.contains("/torch/utils/data/")) => Pursuit::Input,
        _ if files().next().is_some_and(|file| owner(file) >= Owner::Package) => Pursuit::Library,
        _ => Pursuit::OwnCode,
    }
}

/// Whether a blocked worker waits for something to do, and not for a file or the network.
fn is_idle(trace: &Trace, stack: Option<StackId>) -> bool {
    const WAITING: [&str; 6] = [
        "/selectors.py",
        "/threading.py",
        "/queue.py",
        "/multiprocessing/",
        "/concurrent/",
        "/asyncio/",
    ];
    let mut files = python_files(trace, stack).peekable();
    files.peek().is_some_and(|innermost| WAITING.iter().any(|it| innermost.contains(it)))
        || files.all(|file| owner(file) != Owner::User)
}

/// Longest first. Idle workers are left out.
pub fn by_line<'a>(
    trace: &Trace,
    sources: &Sources,
    samples: impl Iterator<Item = &'a Sample>,
) -> Vec<HostLine> {
    let feeders = feeding_threads(trace);
    let mut by_stack = FxHashMap::<_, (u64, u64)>::default();
    for sample in samples {
        let key = (sample.stack, !feeders.contains(&sample.tid), sample.is_running);
        let (count, time_ns) = by_stack.entry(key).or_default();
        (*count, *time_ns) = (*count + 1, time_ns.saturating_add(sample.weight_ns));
    }
    by_stack.retain(|&(stack, is_worker, is_running), _| {
        !is_worker || is_running || !is_idle(trace, stack)
    });
    let (mut lines, mut pursuits) = (BTreeMap::new(), BTreeMap::<_, u64>::new());
    for ((stack, is_worker, is_running), (count, time_ns)) in by_stack {
        let (origin, pursuit) = (sources.origin(trace, stack), pursuit(trace, stack));
        let is_import = pursuit == Pursuit::Import;
        // A comprehension is a function of its own on its caller's line.
        let function = origin.function.clone().filter(|_| origin.location.is_none());
        let key = (origin.location.clone(), function, is_import, is_worker);
        *pursuits.entry((key.clone(), pursuit)).or_default() += count;
        let line = lines.entry(key).or_insert(HostLine {
            process: trace.number,
            location: origin.location.clone(),
            function: origin.function.clone(),
            is_python: origin.is_python,
            is_import,
            pursuit,
            is_worker,
            has_gpu_times: false,
            samples: 0,
            running_ns: 0,
            blocked_ns: 0,
        });
        line.function = line.function.take().max(origin.function.clone());
        line.samples += count;
        let total = if is_running { &mut line.running_ns } else { &mut line.blocked_ns };
        *total = total.saturating_add(time_ns);
    }
    for ((key, pursuit), _) in pursuits.into_iter().sorted_by_key(|&(_, count)| count) {
        lines.entry(key).and_modify(|line| line.pursuit = pursuit);
    }
    let mut lines: Vec<_> = lines.into_values().collect();
    // What the runtimes' own threads do is no line of the program's.
    lines.retain(|line| !line.is_worker || line.location.is_some() || line.function.is_some());
    lines.sort_by_key(|line| Reverse(line.total_ns()));
    lines
}

/// The threads that give the GPU work on their own account.
fn feeding_threads(trace: &Trace) -> FxHashSet<u32> {
    let feeds = |call: &crate::trace::Signature| {
        call.class.runs_code()
            && call.stack.is_none_or(|stack| trace.stacks.caller_tid(stack).is_none())
    };
    let mut threads = FxHashSet::from_iter([trace.process.pid]);
    threads.extend(trace.calls_where(feeds).map(|call| call.tid).dedup());
    threads
}
