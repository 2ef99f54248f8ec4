//! CUPTI's activity records go to one client. A program that wants them, as `torch.profiler` does,
//! gets them.

use std::ffi::CStr;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::guest;
use crate::interpose::{Library, as_agent};
use crate::session::Session;

const ERROR_NOT_INITIALIZED: u32 = 15;

pub const NOTICE: &str = "No GPU times from the moment that the program began to collect its own, as \
    `torch.profiler` does: turn that off for a whole timeline";

static IS_THE_PROGRAMS: AtomicBool = AtomicBool::new(false);

pub fn is_the_programs() -> bool {
    IS_THE_PROGRAMS.load(Ordering::Relaxed)
}

fn hand_over() {
    static ONCE: Once = Once::new();
    let give_up = |session: &Session| {
        session.contain(|| session.cuda.give_up_cupti());
        session.notice(NOTICE);
    };
    ONCE.call_once(|| {
        if let Some(session) = Session::running().filter(|session| session.cuda.has_cupti()) {
            guest::uncancellable(|| guest::enter(|| as_agent(|| give_up(session))));
        }
        IS_THE_PROGRAMS.store(true, Ordering::Relaxed);
    });
}

/// # Safety
/// The arguments are those of the program's own call to the function of that name.
unsafe fn forward(name: &CStr, [a, b, c]: [usize; 3]) -> u32 {
    let mut libraries = [Library::NEXT].into_iter().chain(super::loaded());
    let Some(function) = libraries.find_map(|library| library.symbol(name)) else {
        return ERROR_NOT_INITIALIZED;
    };
    // SAFETY: each of the functions takes up to three pointers, and more do no harm.
    unsafe {
        std::mem::transmute::<usize, unsafe extern "C" fn(usize, usize, usize) -> u32>(function)(
            a, b, c,
        )
    }
}

/// A process has only one subscription, which the agent holds under an old CUPTI.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuptiSubscribe(handle: usize, callback: usize, data: usize) -> u32 {
    if super::tags::is_subscribed() {
        hand_over();
    }
    // SAFETY: these are the program's arguments.
    unsafe { forward(c"cuptiSubscribe", [handle, callback, data]) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuptiActivityRegisterCallbacks(requested: usize, completed: usize) -> u32 {
    hand_over();
    // SAFETY: these are the program's arguments.
    unsafe { forward(c"cuptiActivityRegisterCallbacks", [requested, completed, 0]) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuptiActivityRegisterTimestampCallback(clock: usize) -> u32 {
    hand_over();
    // SAFETY: this is the program's argument.
    unsafe { forward(c"cuptiActivityRegisterTimestampCallback", [clock, 0, 0]) }
}
