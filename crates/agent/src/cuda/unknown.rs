//! Driver functions that the agent does not wrap, but whose use makes some of its work unsafe.
//!
//! The CUDA runtime looks up every function that it knows, so a lookup says nothing. The program is
//! given a stub instead, which tells us of the first call and passes on any arguments untouched.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use warplens_arch::{Frame, Outcome};

use super::hazard::Hazard;
use crate::guest;
use crate::interpose::binary::Binary;
use crate::interpose::{as_agent, hook_named};
use crate::motion::sharing;
use crate::session::Session;

struct Unknown {
    symbol: CString,
    hazard: Hazard,
    target: usize,
    was_called: AtomicBool,
}

macro_rules! stubs {
    ($($tens:literal)*) => { [$(stubs!(@ $tens; 0 1 2 3 4 5 6 7 8 9)),*] };
    (@ $tens:literal; $($ones:literal)*) => { [$(stub::<{ 10 * $tens + $ones }>),*] };
}

const STUBS: &[unsafe extern "C" fn()] =
    (stubs!(0 1 2 3 4 5 6 7 8 9) as [[_; 10]; 10]).as_flattened();

/// What each stub stands for.
static UNKNOWN: [OnceLock<Unknown>; STUBS.len()] = [const { OnceLock::new() }; _];

#[unsafe(naked)]
unsafe extern "C" fn stub<const INDEX: usize>() {
    warplens_arch::trampoline!(route::<INDEX>)
}

unsafe extern "C" fn route<const INDEX: usize>(_: Frame) -> Outcome {
    UNKNOWN[INDEX].get().map_or(Outcome::result(0), |unknown| {
        if !unknown.was_called.load(Ordering::Acquire) {
            unknown.was_called.store(beware(&unknown.symbol, unknown.hazard), Ordering::Release);
        }
        Outcome::jump_to(unknown.target)
    })
}

fn hazard_of(symbol: &CStr) -> Option<Hazard> {
    Hazard::of(symbol.to_bytes().starts_with(b"cu").then(|| symbol.to_str().ok())??)
}

pub fn is_hazard(symbol: &CStr) -> bool {
    hazard_of(symbol).is_some()
}

/// What the program is to call for a function of the driver that has no wrapper.
pub fn watch(symbol: &CStr, target: usize) -> usize {
    let Some(hazard) = hazard_of(symbol) else { return target };
    let new = || Unknown { symbol: symbol.into(), hazard, target, was_called: false.into() };
    match UNKNOWN.iter().position(|place| place.get_or_init(new).target == target) {
        Some(index) => STUBS[index] as usize,
        None => {
            guest::outside(|| beware(symbol, hazard));
            target
        }
    }
}

/// Has the calls of binaries that are linked with the driver go through stubs too.
pub fn redirect_calls(binaries: &[Binary], new: &[Binary]) {
    let select = |symbol| (is_hazard(symbol) && hook_named(symbol).is_none()).then_some(symbol);
    for (symbol, slot) in new.iter().flat_map(|binary| binary.imports(select)) {
        let driver = binaries.iter().find(|binary| binary.file_name().starts_with(b"libcuda.so"));
        let target = driver.and_then(|driver| driver.export(symbol));
        if let Some(target) = target.filter(|&target| slot.leads_to(target)) {
            slot.redirect(watch(symbol, target));
        }
    }
}

/// Stops what the function may make unsafe, before it is called. False if that had to wait.
fn beware(symbol: &CStr, hazard: Hazard) -> bool {
    let stop = || {
        let Some(session) = Session::get() else { return };
        session.contain(|| {
            let Some(stopped) = stop_for(session, hazard) else { return };
            session.notice(format!(
                "{stopped} since the program called `{}`, which warplens does not know: upgrade warplens",
                symbol.to_string_lossy()
            ));
        });
    };
    guest::uncancellable(|| guest::enter(|| as_agent(stop))).is_some()
}

/// Says what has stopped, if the recording is the poorer for it.
fn stop_for(session: &Session, hazard: Hazard) -> Option<&'static str> {
    let cuda = &session.cuda;
    match hazard {
        Hazard::Shares => {
            sharing::record_unseen_access(session);
            None
        }
        Hazard::ChangesGraph => {
            cuda.graphs.stop_probing();
            Some("Graphs were not probed")
        }
        Hazard::Copies => {
            sharing::lose_track(session);
            Some("Copies were not hashed, and some may be missing,")
        }
        Hazard::Captures | Hazard::Launches | Hazard::Waits => {
            sharing::lose_track(session);
            cuda.stop_probing();
            if hazard == Hazard::Captures {
                cuda.captures.assume_one();
            } else if let Some(cupti) = cuda.cupti() {
                cupti.tag_launches();
            }
            Some("Kernels were not probed, nor copies hashed,")
        }
    }
}
