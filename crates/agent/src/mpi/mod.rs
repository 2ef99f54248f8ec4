//! The source for MPI: the start and the end of each blocking call.
//!
//! Fortran's bindings and PMPI tools call the C functions, so they need nothing of their own.

mod hooks;

use std::cell::Cell;
use std::sync::OnceLock;

use warplens_arch::Outcome;
use warplens_record::{
    Communication, CommunicationLibrary, CommunicationRole, NameId, Placement, Timed, now_ns,
};

use self::hooks::HOOKS;
pub use self::hooks::hook_for;
use crate::guest;
use crate::interpose::Intercepted;
use crate::session::{Session, Sink, Source, Sources};

thread_local! {
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

pub struct Mpi {
    sink: &'static Sink,
    /// The name of each function in the table of hooks, once that has been called.
    names: Vec<OnceLock<NameId>>,
}

impl Source for Mpi {
    fn start(earlier: &Sources) -> Self {
        Self { sink: earlier.sink, names: vec![OnceLock::new(); HOOKS.len()] }
    }
}

/// Records the call's end when it is dropped, as an error handler may throw through the call.
struct OpenCall(Option<NameId>);

fn enter(call: Intercepted, role: &CommunicationRole) -> Outcome {
    // MPI's own parts call its functions too.
    if IS_IN_CALL.replace(true) {
        return call.pass_through();
    }
    let _open = OpenCall(inside(|mpi| mpi.record_start(call.index_in(HOOKS), *role)).flatten());
    Outcome::result(call.forward())
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        if let Some(name) = self.0 {
            inside(|mpi| mpi.sink.record(Timed::Leave { name }.at(now_ns())));
        }
        IS_IN_CALL.set(false);
    }
}

fn inside<T>(work: impl FnOnce(&'static Mpi) -> T) -> Option<T> {
    let mut result = None;
    let work = |mpi: &'static Mpi| mpi.sink.contain(|| result = Some(work(mpi)));
    guest::keeping_errno(|| Session::enter(work));
    result
}

impl Mpi {
    /// Returns the function's name, unless the call is not recorded.
    fn record_start(&self, function: usize, role: CommunicationRole) -> Option<NameId> {
        if !self.sink.window.is_open() {
            return None;
        }
        let intern = || self.sink.writer.intern(&HOOKS[function].hook.symbol.to_string_lossy());
        let name = *self.names[function].get_or_init(intern);
        // The job's size shows the ranks that ran without the agent.
        let placement = (role == CommunicationRole::Initialise).then(Placement::from_environment);
        let job_size = placement.flatten().map(|placement| placement.size);
        let call = Communication { library: CommunicationLibrary::Mpi, name, role, job_size };
        self.sink.record(Timed::Enter(call).at(now_ns()));
        Some(name)
    }
}

#[cfg(test)]
mod tests {
    use warplens_record::{Capture, Event};

    use super::*;
    use crate::session::{Holder, TestSink};

    #[test]
    fn a_call_is_recorded_with_its_role_only_while_the_window_is_open() {
        let test = TestSink::new(|settings| settings.capture = Capture::Api);
        let mpi = test.sources().start::<Mpi>();
        assert_eq!(mpi.record_start(2, CommunicationRole::Finalise), None);
        test.sink.window.hold(Holder::Api);
        let name = mpi.record_start(2, CommunicationRole::Finalise);
        assert_eq!(name, Some(test.sink.writer.intern("MPI_Finalize")));
        let role = |event| match event {
            Event::Timed(_, Timed::Enter(call)) => Some(call.role),
            _ => None,
        };
        let roles: Vec<_> = test.events().into_iter().filter_map(role).collect();
        assert_eq!(roles, [CommunicationRole::Finalise]);
    }
}
