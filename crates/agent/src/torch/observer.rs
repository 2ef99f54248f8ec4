//! The callbacks that PyTorch makes at the start and the end of each operator and each gradient.

use std::ffi::CStr;
use std::sync::OnceLock;

use super::Torch;
use super::abi::{BACKWARD_SCOPE, Callback, Cause, FUNCTION_SCOPE, Functions, Layout};
use super::hooks::inside;
use super::values::Reader;
use crate::session::Session;
use crate::stacks::{Link, OpenOperator, Purpose};

/// An operator's record is on its thread's stack, this near to its callback's frame. One that is
/// elsewhere may end on another thread.
const MAX_RECORD_DISTANCE: usize = 64 << 10;

/// PyTorch keeps its callbacks across a fork, so they are the process's and not a session's.
static OBSERVER: OnceLock<Result<Observer, Cause>> = OnceLock::new();

pub struct Observer {
    functions: Functions,
    layout: Layout,
    reader: Reader,
    handles: [u64; 2],
}

warplens_arch::returning_empty_pointer!(operator_callback, start_operator);
warplens_arch::returning_empty_pointer!(gradient_callback, start_gradient);

impl Observer {
    pub fn attach() -> Result<&'static Self, Cause> {
        let observer = OBSERVER.get_or_init(Self::register).as_ref().map_err(|&cause| cause)?;
        observer.switch(true);
        Ok(observer)
    }

    fn register() -> Result<Self, Cause> {
        let functions = Functions::find()?;
        let layout = functions.layout()?;
        let callbacks = [
            Callback::new(FUNCTION_SCOPE, operator_callback, end_operator, true),
            Callback::new(BACKWARD_SCOPE, gradient_callback, end_gradient, false),
        ];
        // SAFETY: the callbacks are plain functions of a library that is never unloaded. They do
        // nothing until this has returned.
        let handles = callbacks.map(|callback| unsafe { (functions.add_callback)(callback) });
        if !functions.passes_inputs() {
            // SAFETY: the handles were just given out.
            handles.into_iter().for_each(|handle| unsafe { (functions.remove_callback)(handle) });
            return Err("its callbacks have an unknown layout");
        }
        Ok(Self { functions, layout, reader: Reader::new(layout), handles })
    }

    /// Operators that have begun still get their end callbacks.
    pub fn switch(&self, is_on: bool) {
        let switch =
            if is_on { self.functions.enable_callback } else { self.functions.disable_callback };
        // SAFETY: the handles are registered, and any thread may switch them.
        self.handles.into_iter().for_each(|handle| unsafe { switch(handle) });
    }

    /// # Safety
    /// `record` is a live `RecordFunction`, and the offset is one of the layout's.
    unsafe fn field(record: usize, offset: usize) -> i64 {
        // SAFETY: the caller's promise.
        unsafe { ((record + offset) as *const i64).read() }
    }
}

#[inline(always)]
fn observe(record: usize, work: impl FnOnce(&Torch, &Observer)) {
    let Some(Ok(observer)) = OBSERVER.get() else { return };
    if Session::running().is_none() {
        // A forked worker that does not use the GPU need not pay for operators.
        observer.switch(false);
    } else if record.abs_diff((&raw const record).addr()) < MAX_RECORD_DISTANCE {
        inside(|torch| work(torch, observer));
    }
}

extern "C" fn start_operator(record: usize) {
    observe(record, |torch, observer| {
        torch.sampling.note_operator(torch.sink, |is_on| torch.switch(is_on));
        let open = OpenOperator {
            token: record,
            epoch: torch.sampling.latest_epoch(),
            ..Default::default()
        };
        // SAFETY: PyTorch passes the record of an operator that is starting.
        torch.stacks.with_operators(|operators| unsafe {
            let name = CStr::from_ptr((observer.functions.name)(record));
            observer.reader.read_inputs(record, &mut operators.begin(name.to_bytes(), open));
        });
    });
}

/// The nodes of the autograd graph that were made since the operator began are its own, unless one
/// within it has claimed them.
extern "C" fn end_operator(record: usize, _: usize) {
    observe(record, |torch, Observer { functions, layout, .. }| {
        // SAFETY: the record lives until its end callbacks have returned. The functions take no arguments.
        unsafe {
            if let Ok(first) = u64::try_from(Observer::field(record, layout.sequence_number)) {
                let nodes = first..(functions.next_sequence_number)();
                torch.forwards.claim((functions.thread_number)(), nodes, || {
                    torch.stacks.of_call(None, Purpose::Other)
                });
            }
        }
        torch.stacks.with_operators(|operators| operators.end(record));
    });
}

extern "C" fn start_gradient(record: usize) {
    observe(record, |torch, Observer { functions, layout, .. }| {
        let epoch = torch.sampling.latest_epoch();
        // SAFETY: PyTorch passes the record of a gradient that is starting.
        let (name, thread, node) = unsafe {
            let [thread, node] = [layout.forward_thread, layout.sequence_number]
                .map(|it| Observer::field(record, it));
            (CStr::from_ptr((functions.name)(record)), thread, node)
        };
        let link = Some(
            u64::try_from(node)
                .map_or(Link::Absent, |node| torch.forwards.find(thread as u64, node, epoch)),
        );
        torch.passes.note_gradient(epoch);
        torch.stacks.with_operators(|operators| {
            // The engine's own operator around it goes on to sum and store the gradient.
            operators.innermost().into_iter().for_each(|engine| engine.link = link);
            operators
                .begin(name.to_bytes(), OpenOperator { token: record, library: None, epoch, link });
        });
    });
}

extern "C" fn end_gradient(record: usize, _: usize) {
    observe(record, |torch, _| _ = torch.stacks.with_operators(|operators| operators.end(record)));
}
