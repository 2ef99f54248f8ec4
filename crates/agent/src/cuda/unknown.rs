//! Driver functions that are not in the table of hooks, but whose use makes some of the agent's work
//! unsafe.
//!
//! The CUDA runtime looks up every function that it knows, so a lookup says nothing. The program is
//! given a stub instead, which reports the first call and passes on any arguments untouched.

use std::ffi::CStr;

use warplens_arch::Outcome;

use super::{Cuda, Hazard};
use crate::guest::{self, as_agent};
use crate::interpose::{Hook, Intercepted, bind_address};
use crate::session::Session;

static HOOK: Hook = Hook::new("an unknown function\0", 0, enter);

fn hazard_of(symbol: &CStr) -> Option<Hazard> {
    Hazard::of(&symbol.to_string_lossy())
}

/// The hook for a function whose name shows a hazard.
pub fn hook_for(symbol: &CStr) -> Option<&'static Hook> {
    hazard_of(symbol).map(|_| &HOOK)
}

/// What the program is to call for a function that `cuGetProcAddress` gave and that has no stub yet.
pub fn watch(cuda: &Cuda, name: &CStr, target: usize) -> usize {
    let Some(hook) = hook_for(name) else { return target };
    bind_address(hook, name, target).unwrap_or_else(|| {
        beware(cuda, name);
        target
    })
}

fn enter(call: Intercepted) -> Outcome {
    let stop = || {
        let Some(cuda) = Session::source::<Cuda>() else { return };
        // The name serves only to remember that this function has been seen.
        cuda.call_names[call.stub].get_or_init(|| {
            cuda.sink.contain(|| beware(cuda, call.symbol));
            cuda.sink.writer.intern(&call.symbol.to_string_lossy())
        });
    };
    if !guest::is_agents_call() {
        guest::uncancellable(|| guest::enter(|| as_agent(stop)));
    }
    call.pass_through()
}

/// Stops what the function may make unsafe, before it is called, and says so.
fn beware(cuda: &Cuda, symbol: &CStr) {
    let Some(hazard) = hazard_of(symbol) else { return };
    cuda.observers().iter().for_each(|observer| observer.unknown_function(hazard));
    match hazard {
        Hazard::ChangesGraph => cuda.graphs.stop_probing(),
        Hazard::Captures => cuda.captures.assume_one(),
        Hazard::Copies | Hazard::Launches | Hazard::Waits => {}
    }
    let stopped = match hazard {
        Hazard::ChangesGraph => "Graphs were not probed",
        Hazard::Copies => "Copies were not hashed, and some may be missing,",
        Hazard::Captures | Hazard::Launches | Hazard::Waits => {
            "Kernels were not probed, nor copies hashed,"
        }
    };
    cuda.sink.notice(format!(
        "{stopped} since the program called `{}`, which warplens does not know: upgrade warplens",
        symbol.to_string_lossy()
    ));
}
