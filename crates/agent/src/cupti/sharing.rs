//! CUPTI's activity records go to one client. A program that wants them, as `torch.profiler` does,
//! gets them.

use std::ffi::CStr;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::interpose::{Library, as_agent};
use crate::session::Session;

const ERROR_NOT_INITIALIZED: u32 = 15;

pub const NOTICE: &str = "No GPU times from the moment that the program began to collect its own, as \
    `torch.profiler` does: turn that off for a whole timeline";

static IS_THE_PROGRAMS: AtomicBool = AtomicBool::new(false);

pub fn is_the_programs() -> bool {
    IS_THE_PROGRAMS.load(Ordering::Relaxed)
}

/// # Safety
/// The arguments are those of the program's own call to the function of that name.
unsafe fn hand_over(name: &CStr, arguments: [usize; 2]) -> u32 {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if let Some(session) = Session::running().filter(|session| session.cuda.has_cupti()) {
            as_agent(|| session.contain(|| session.cuda.give_up_cupti()));
            session.notice(NOTICE);
        }
        IS_THE_PROGRAMS.store(true, Ordering::Relaxed);
    });
    let mut libraries = [Library::NEXT].into_iter().chain(super::loaded());
    let Some(function) = libraries.find_map(|library| library.symbol(name)) else {
        return ERROR_NOT_INITIALIZED;
    };
    // SAFETY: both functions take one or two pointers, and one more does no harm.
    unsafe {
        std::mem::transmute::<usize, unsafe extern "C" fn(usize, usize) -> u32>(function)(
            arguments[0],
            arguments[1],
        )
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuptiActivityRegisterCallbacks(requested: usize, completed: usize) -> u32 {
    // SAFETY: these are the program's arguments.
    unsafe { hand_over(c"cuptiActivityRegisterCallbacks", [requested, completed]) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuptiActivityRegisterTimestampCallback(clock: usize) -> u32 {
    // SAFETY: this is the program's argument.
    unsafe { hand_over(c"cuptiActivityRegisterTimestampCallback", [clock, 0]) }
}
