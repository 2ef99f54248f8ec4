//! The source for MPI: the start and the end of each blocking call.
//!
//! Fortran's bindings and PMPI tools call the C functions, so they need nothing of their own.

mod hooks;

use std::cell::Cell;

use warplens_arch::Outcome;
use warplens_record::{
    Annotation, Event, Label, LabelId, MPI_DOMAIN, Occurrence, Payload, Placement, Timestamp,
    now_ns,
};

pub use self::hooks::hook_for;
use self::hooks::{HOOKS, Role};
use crate::guest;
use crate::interpose::Intercepted;
use crate::session::{Session, Sink, Source, Sources};

const _: () = assert!(HOOKS.len() <= u128::BITS as usize);

thread_local! {
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
    /// A bit for each function whose label the thread has recorded in that session.
    static LABELLED: Cell<(*const Mpi, u128)> = const { Cell::new((std::ptr::null(), 0)) };
}

pub struct Mpi {
    sink: &'static Sink,
}

impl Source for Mpi {
    fn start(earlier: &Sources) -> Self {
        Self { sink: earlier.sink }
    }
}

/// Records the call's end when it is dropped, as an error handler may throw through the call.
struct OpenCall(Option<LabelId>);

fn enter(call: Intercepted, role: &Role) -> Outcome {
    // MPI's own parts call its functions too.
    if IS_IN_CALL.replace(true) {
        return call.pass_through();
    }
    let _open = OpenCall(inside(|mpi| mpi.record_start(call.index_in(HOOKS), *role)).flatten());
    Outcome::result(call.forward())
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        if let Some(label) = self.0 {
            let time = Timestamp::new(now_ns());
            inside(|mpi| mpi.record(Annotation::Pop { time, label }));
        }
        IS_IN_CALL.set(false);
    }
}

fn inside<T>(work: impl FnOnce(&'static Mpi) -> T) -> Option<T> {
    let mut result = None;
    guest::keeping_errno(|| {
        Session::enter(|mpi: &Mpi| mpi.sink.contain(|| result = Some(work(mpi))))
    });
    result
}

impl Mpi {
    /// Absent if the call is not recorded.
    fn record_start(&self, function: usize, role: Role) -> Option<LabelId> {
        if !self.sink.window.is_open() {
            return None;
        }
        // NVTX numbers its labels from the other end.
        let label = LabelId(u32::MAX - function as u32);
        let (owner, bits) = LABELLED.get();
        let bits = if std::ptr::eq(owner, self) { bits } else { 0 };
        if bits & 1 << function == 0 {
            LABELLED.set((self, bits | 1 << function));
            let name = Some(HOOKS[function].hook.symbol.to_string_lossy().into());
            let text = Label { domain: Some(MPI_DOMAIN.into()), name, ..Label::default() };
            self.record(Annotation::Label(label, Box::new(text)));
        }
        // The job's size shows the ranks that ran without the agent.
        let placement = (role == Role::Initialise).then(Placement::from_environment).flatten();
        let payload = placement.map(|placement| Payload::Unsigned(placement.size.into()));
        self.record(Annotation::Push(Occurrence {
            time: Timestamp::new(now_ns()),
            label,
            payload,
        }));
        Some(label)
    }

    fn record(&self, annotation: Annotation) {
        self.sink.writer.record(&Event::Annotation(annotation));
    }
}
