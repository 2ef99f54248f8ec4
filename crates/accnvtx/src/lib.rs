//! `libaccnvtx.so`: shows OpenACC constructs as NVTX ranges, under whichever NVTX tool is attached.

mod label;
mod nvtx;
mod ranges;

use std::panic::catch_unwind;
use std::sync::OnceLock;

use warplens_acc::{
    ApiInfo, Construct, Event, EventInfo, Lookup, ProfileInfo, Register, Report, Request, Runtime,
};
use warplens_gomp::{Call, Signature};

use self::ranges::Until;

const DATA: u32 = 0xffff_0000;
const COMPUTE: u32 = 0xff00_ff00;
const IMPLICIT_WAIT: u32 = 0xffff_ff00;
const EXPLICIT_WAIT: u32 = 0xffff_00ff;

const STARTS: [Event; 5] = [
    Event::ENTER_DATA_START,
    Event::EXIT_DATA_START,
    Event::UPDATE_START,
    Event::COMPUTE_START,
    Event::WAIT_START,
];

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

#[unsafe(no_mangle)]
unsafe extern "C" fn acc_register_library(register: Register, _: Register, _: Option<Lookup>) {
    let is_gcc = *RUNTIME.get_or_init(|| Runtime::of(register as usize)) == Runtime::Gcc;
    let ends = STARTS.into_iter().filter_map(Event::end);
    for event in STARTS.into_iter().chain(ends).chain(is_gcc.then_some(Event::LAUNCH_END)) {
        // SAFETY: the runtime's own function, given a callback of the specified type.
        unsafe { register(event, Some(callback), Request::REGISTER) };
    }
}

unsafe extern "C" fn callback(profile: *mut ProfileInfo, info: *mut EventInfo, _: *mut ApiInfo) {
    let runtime = RUNTIME.get().copied().unwrap_or(Runtime::Other);
    // SAFETY: the runtime's arguments, used only during this call.
    let report = unsafe { Report::read(runtime, profile, info) };
    if let Some(report) = report.filter(|_| nvtx::is_attached()) {
        let _ = catch_unwind(|| show(&report));
    }
}

fn show(report: &Report) {
    let open = |color, until| ranges::open(color, &label::of(report), until);
    let is_region =
        !report.implicit && matches!(report.parent, Some(Construct::DATA | Construct::HOST_DATA));
    ranges::close_innermost(Until::NextEvent);
    match (report.event, report.event.end()) {
        // GCC sends no wait, but waits for a synchronous kernel right after launching it.
        (Event::LAUNCH_END, _) if report.queue.is_none() => open(IMPLICIT_WAIT, Until::NextEvent),
        (Event::ENTER_DATA_START, _) if is_region => open(DATA, Until::RegionEnd),
        (Event::ENTER_DATA_END | Event::EXIT_DATA_START, _) if is_region => {}
        (Event::EXIT_DATA_END, _) if is_region => ranges::close(Until::RegionEnd),
        (Event::COMPUTE_START, Some(end)) => open(COMPUTE, Until::Event(end)),
        (Event::WAIT_START, Some(end)) if report.implicit => open(IMPLICIT_WAIT, Until::Event(end)),
        (Event::WAIT_START, Some(end)) => open(EXPLICIT_WAIT, Until::Event(end)),
        (_, Some(end)) => open(DATA, Until::Event(end)),
        (end, None) => ranges::close(Until::Event(end)),
    }
}

warplens_gomp::wrap! {
    wait;
    Signature::Wait => GOACC_wait;
    Signature::WaitRoutine(None) => acc_wait acc_wait_all acc_async_wait acc_async_wait_all;
    Signature::WaitRoutine(Some(1)) => acc_wait_async;
    Signature::WaitRoutine(Some(0)) => acc_wait_all_async;
}

/// Only a preloaded library gets here. GCC's directive calls its routines, which are one wait.
fn wait(call: &Call) {
    let until = Until::Event(Event::WAIT_END);
    let is_gcc = call.is_to_gcc() || RUNTIME.get() == Some(&Runtime::Gcc);
    if !is_gcc || !nvtx::is_attached() || ranges::is_open(until) {
        return;
    }
    // SAFETY: the runtime is GCC's.
    let Some(directive) = (unsafe { call.directive() }) else { return };
    ranges::open(EXPLICIT_WAIT, &label::of_caller(), until);
    call.forward(&directive);
    ranges::close(until);
}
