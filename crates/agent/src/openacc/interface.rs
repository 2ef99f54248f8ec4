//! The agent as a tool of a runtime whose events can be taken at their word, such as NVIDIA's.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::panic::catch_unwind;
use std::sync::OnceLock;

use warplens_acc::{
    ApiInfo, Event, EventInfo, Lookup, ProfileInfo, Register, RegisterLibrary, Report, Request,
    Runtime,
};
use warplens_record::data::{Move, Purpose, Variable};
use warplens_record::{Direction, LossKind, StackId, now_ns};

use super::OpenAcc;
use super::span::{KINDS, Span, start_event};
use super::tools;
use crate::cuda::Origin;
use crate::interpose::Library;

/// Constructs nest a few deep, so a runtime that goes past this is leaving out their ends.
const MAX_OPEN: usize = 64;

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

thread_local! {
    static OPEN: RefCell<Vec<Span>> = const { RefCell::new(Vec::new()) };
    static TRANSFER: Cell<Option<Origin>> = const { Cell::new(None) };
}

/// The transfer or else the construct that this thread is in.
pub fn current_origin() -> Option<Origin> {
    RUNTIME.get()?;
    let construct = || OPEN.try_with(|open| Some(open.try_borrow().ok()?.last()?.stack)).ok()?;
    TRANSFER.get().or_else(|| Some(Origin { stack: construct()?, purpose: Purpose::Runtime }))
}

/// Every process with libgomp calls this as it starts, so it begins no session.
///
/// # Safety
/// The arguments are those that a runtime gave to `acc_register_library`.
pub unsafe fn register_with(register: Register, unregister: Register, lookup: Option<Lookup>) {
    let runtime = Runtime::of(register as usize);
    let has_tools = catch_unwind(tools::load).unwrap_or(false);
    // SAFETY: the runtime's own functions, and the specified signatures.
    unsafe {
        if runtime == Runtime::Gcc {
            for event in tools::GCC_EVENTS.into_iter().filter(|_| has_tools) {
                register(event, Some(tools::complete), Request::REGISTER);
            }
        } else if RUNTIME.set(runtime).is_ok() {
            Event::all().for_each(|event| register(event, Some(callback), Request::REGISTER));
            // A tool that the program is linked with has lost its name to the agent's export.
            if let Some(hidden) = Library::NEXT.symbol(c"acc_register_library") {
                std::mem::transmute::<usize, RegisterLibrary>(hidden)(register, unregister, lookup);
            }
        }
    }
}

unsafe extern "C" fn callback(profile: *mut ProfileInfo, info: *mut EventInfo, api: *mut ApiInfo) {
    let runtime = RUNTIME.get().copied().unwrap_or(Runtime::Other);
    // SAFETY: the runtime's arguments, used only during this call.
    let Some(report) = (unsafe { Report::read(runtime, profile, info) }) else { return };
    super::inside(|openacc| follow(openacc, &report));
    // SAFETY: as above.
    unsafe { warplens_acc::dispatch(profile, info, api) };
}

fn follow(openacc: &'static OpenAcc, report: &Report) {
    let starts = KINDS.into_iter().find(|&kind| start_event(kind) == report.event);
    let ends = KINDS.into_iter().find(|&kind| start_event(kind).end() == Some(report.event));
    tools::report_failures(openacc);
    if let Some(kind) = starts {
        let queue = report.queue.map(|queue| queue as i64);
        let span = Span::open(stack_of(openacc, report), kind, report.implicit, queue);
        let _ = OPEN.try_with(|open| {
            let mut open = open.borrow_mut();
            if open.len() == MAX_OPEN {
                open.remove(0);
                lost_construct(openacc);
            }
            open.push(span);
        });
    } else if let Some(kind) = ends {
        let innermost = |open: &mut Vec<Span>| {
            Some(open.remove(open.iter().rposition(|span| span.kind == kind)?))
        };
        match OPEN.try_with(|open| innermost(&mut open.borrow_mut())).ok().flatten() {
            Some(span) => span.close(openacc),
            None => lost_construct(openacc),
        }
    }
    match report.event {
        Event::UPLOAD_START => transfer(openacc, report, Direction::ToDevice),
        Event::DOWNLOAD_START => transfer(openacc, report, Direction::ToHost),
        Event::UPLOAD_END | Event::DOWNLOAD_END => TRANSFER.set(None),
        _ => {}
    }
}

fn lost_construct(openacc: &OpenAcc) {
    openacc.sink.lose(
        LossKind::Other,
        "OpenACC constructs whose start or end the runtime did not report",
        1,
    );
}

fn intern(openacc: &OpenAcc, name: Option<&CStr>) -> Option<warplens_record::NameId> {
    name.map(|name| openacc.sink.writer.intern(&name.to_string_lossy()))
}

fn stack_of(openacc: &OpenAcc, report: &Report) -> StackId {
    if report.file.is_none() && report.function.is_none() {
        return openacc.stacks.current();
    }
    let [file, function] = [report.file, report.function].map(|name| intern(openacc, name));
    openacc.stacks.of_source(file, function, report.line)
}

fn transfer(openacc: &'static OpenAcc, report: &Report, direction: Direction) {
    let Some(data) = report.data else { return };
    let stack = stack_of(openacc, report);
    let variable = intern(openacc, data.variable).map_or(Variable::Unknown, Variable::Named);
    TRANSFER.set(Some(Origin { stack, purpose: Purpose::OpenAcc(variable) }));
    let [host, bytes] = [data.host, data.bytes].map(|number| number.map(|number| number as u64));
    let moved = Move { variable, direction, host, bytes, implicit: report.implicit, call: None };
    openacc.record_move(stack, Some(now_ns()), moved);
}
