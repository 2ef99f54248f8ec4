//! The event source for OpenACC.
//!
//! GCC's entry points are wrapped (`gcc`), since its events say too little. Any other runtime is
//! followed through the Profiling Interface (`interface`). The functions here are how the driver's
//! calls find the construct that they belong to.

mod construct;
mod gcc;
mod interface;
mod running;
mod span;
mod tools;

use parking_lot::Mutex;
use warplens_gomp::PresentTable;
use warplens_record::Direction;
use warplens_record::data::{CallerId, Purpose};

use self::running::Running;
use crate::guest;
use crate::interpose::{Call, Role};
use crate::session::Session;

#[derive(Default)]
pub struct OpenAcc {
    /// What a GPU would hold, while the device is the host.
    would_be_present: Mutex<PresentTable>,
    sources: tools::Sources,
}

/// The way into the agent for a runtime's calls and events.
fn in_session(work: impl FnOnce(&'static Session)) {
    let work = || Session::get().map(|session| session.contain(|| work(session)));
    if guest::uncancellable(|| guest::enter(work)).is_none() {
        Session::turn_away();
    }
}

/// Of the construct that this thread is in.
pub fn current_caller() -> Option<CallerId> {
    Running::current().map(|running| running.caller.id).or_else(|| Some(interface::current()?.0))
}

/// The construct that copies this host range, and why.
pub fn owner_of(host: usize, bytes: usize) -> Option<(CallerId, Purpose)> {
    let owner = |running: &Running| (running.caller.id, running.purpose(host, bytes));
    Running::current().as_deref().map(owner).or_else(interface::current)
}

/// The range is the host address, the device address and the size.
pub fn around_copy(call: &Call, direction: Direction, range: [usize; 3], forward: fn(&Call)) {
    match Running::current() {
        Some(running) => running.copy(call, direction, range, forward),
        None => forward(call),
    }
}

pub fn launch(call: &Call, forward: fn(&Call)) {
    Running::current().inspect(|running| running.end_entry());
    forward(call);
}

/// Forwards a call that waits for the device, or only asks whether it is done.
pub fn around_wait(call: &Call) {
    match Running::current().filter(|_| call.hook.role != Role::Quiet) {
        Some(running) => running.wait(|| _ = call.forward()),
        None => _ = call.forward(),
    }
}
