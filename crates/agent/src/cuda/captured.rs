//! Remembers where each kernel of a graph was captured, so that its replays lead to that line.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplens_record::{Event, Shape, StackId};

use super::{Call, Kernel};
use crate::driver::Stream;
use crate::guest::OrLog;

#[derive(Default)]
pub struct CapturedKernels {
    /// By the handle of the graph that they go into.
    graphs: Mutex<FxHashMap<usize, Capture>>,
    /// The number of the capture that each executable graph was made from.
    executables: Mutex<FxHashMap<usize, u32>>,
}

struct Capture {
    number: u32,
    /// Each function's handle. Naming a kernel may load it, which must wait until the capture is over.
    unrecorded: Vec<(usize, Shape, Option<StackId>)>,
}

pub fn add(call: &Call, stream: Stream, function: usize, shape: Shape) {
    let Some(graph) = stream.capturing_graph().or_log("find a capture's graph") else { return };
    // A capture is the only chance to observe its operators, however long it is.
    call.cuda.stacks.expect_new_work();
    if call.forward() {
        let new = || Capture { number: call.sink.next_id(), unrecorded: Vec::new() };
        let mut graphs = call.cuda.captured.graphs.lock();
        graphs.entry(graph).or_insert_with(new).unrecorded.push((function, shape, call.stack()));
    }
}

/// The executable now stands for the graph that is the call's second argument.
pub fn instantiate(call: &Call, executable: usize) {
    let (cuda, captured) = (call.cuda, &call.cuda.captured);
    let take = |capture: &mut Capture| (capture.number, std::mem::take(&mut capture.unrecorded));
    let Some((capture, kernels)) = captured.graphs.lock().get_mut(&call.word(1)).map(take) else {
        return forget_executable(call, executable);
    };
    captured.executables.lock().insert(executable, capture);
    let Some(context) = cuda.current_context() else { return };
    for (function, shape, stack) in kernels {
        if let Some(kernel) = Kernel::find(cuda, &context, function) {
            let (name, shape) =
                (call.sink.writer.intern(&kernel.name.to_string_lossy()), kernel.true_shape(shape));
            call.sink.record(Event::CapturedKernel { capture, name, shape, stack });
        }
    }
}

pub fn replay(call: &Call) {
    if let Some(&capture) = call.cuda.captured.executables.lock().get(&call.word(0)) {
        call.sink.record(Event::Replay { call: call.id, capture });
    }
}

pub fn destroy_graph(call: &Call) {
    call.cuda.captured.graphs.lock().remove(&call.word(0));
}

pub fn forget_executable(call: &Call, executable: usize) {
    call.cuda.captured.executables.lock().remove(&executable);
}
