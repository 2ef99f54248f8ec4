//! The ways to launch a kernel, brought to one form.

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::Ordering;

use warplens_record::{Event, Shape, now_ns};

use super::driver::{Failure, Function, Stream};
use super::kernel::Kernel;
use super::repeat::{Key, Repeat};
use crate::interpose::Call;
use crate::window::OUTSIDE;

pub const COOPERATIVE_ATTRIBUTE: u32 = 2;
pub const SHARED_MODE_ATTRIBUTE: u32 = 18;
/// The keys in a launch's `extra` array.
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

thread_local! {
    static FOLLOWS_EVENT: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Copy)]
pub struct Grid {
    pub shape: Shape,
    pub is_cooperative: bool,
    /// A `CUsharedMemoryMode`; 0 leaves it to the function.
    pub shared_mode: u32,
}

pub struct Launch<'a> {
    pub call: &'a Call,
    pub grid: Grid,
    pub stream: Stream,
    /// It comes straight after an event, so the program is probably timing it.
    pub is_timed: bool,
    arguments: Positions,
}

/// Which of the call's arguments are the function, `kernelParams` and `extra`.
#[derive(Clone, Copy)]
struct Positions {
    function: usize,
    parameters: usize,
    extra: Option<usize>,
}

/// `CUlaunchConfig`
#[repr(C)]
#[derive(Clone, Copy)]
struct Configuration {
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared_bytes: u32,
    stream: usize,
    attributes: *const LaunchAttribute,
    attribute_count: u32,
}

/// `CUlaunchAttribute`
#[repr(C)]
struct LaunchAttribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

pub fn plain(call: &Call) {
    spelt_out(call, false, Some(10));
}

pub fn cooperative(call: &Call) {
    spelt_out(call, true, None);
}

fn spelt_out(call: &Call, is_cooperative: bool, extra: Option<usize>) {
    let extent = |first| [first, first + 1, first + 2].map(|index| call.int(index));
    let shape = Shape { grid: extent(1), block: extent(4), dynamic_shared_bytes: call.int(7) };
    let grid = Grid { shape, is_cooperative, shared_mode: 0 };
    run(call, grid, call.word(8), Positions { function: 0, parameters: 9, extra });
}

pub fn configured(call: &Call) {
    // SAFETY: the first argument is a configuration.
    let Some(configuration) = (unsafe { call.read::<Configuration>(0) }) else { return };
    let Configuration { grid, block, dynamic_shared_bytes, stream, attributes, attribute_count } =
        configuration;
    let shape = Shape { grid, block, dynamic_shared_bytes };
    let mut grid = Grid { shape, is_cooperative: false, shared_mode: 0 };
    for index in (0..attribute_count as usize).filter(|_| !attributes.is_null()) {
        // SAFETY: the configuration lists that many attributes.
        let LaunchAttribute { id, value: [value, ..], .. } = unsafe { &*attributes.add(index) };
        match *id {
            COOPERATIVE_ATTRIBUTE => grid.is_cooperative |= *value != 0,
            SHARED_MODE_ATTRIBUTE => grid.shared_mode = *value,
            _ => {}
        }
    }
    run(call, grid, stream, Positions { function: 1, parameters: 2, extra: Some(3) });
}

/// The legacy calls: their kernels are known from the device's records alone.
pub fn opaque(call: &Call) {
    let _timed = call.session.cuda.hold_timing();
    super::context::may_block(call);
    if call.forward() && call.id != OUTSIDE && call.session.cuda.prober(call.session).is_some() {
        call.session
            .notice(format!("Kernels that `{}` starts are timed but not probed", call.hook.name()));
    }
}

pub fn record_event(_: &Call) {
    FOLLOWS_EVENT.set(true);
}

fn run(call: &Call, grid: Grid, stream: usize, arguments: Positions) {
    let (session, cuda, shape) = (call.session, &call.session.cuda, grid.shape);
    let (stream, is_timed) = (Stream::of(call, stream), FOLLOWS_EVENT.take());
    if cuda.captures.include(stream) {
        return;
    }
    if cuda.contexts.has_green() {
        let multiprocessors = stream.multiprocessors().unwrap_or(0);
        session.record(Event::Partition { call: call.id, multiprocessors });
    }
    let (generation, function) =
        (cuda.generation.load(Ordering::Relaxed), call.word(arguments.function));
    let key = Key { generation, context: cuda.contexts.distinguish(), function, shape };
    if let Some(Repeat { launch, tail, is_routine }) = key.take() {
        // The analysis takes an untimed stretch to be one device's.
        let may_go_untimed =
            is_routine && !session.settings.time_all && !cuda.contexts.are_several();
        call.kernel.set(Some(launch.kernel));
        let is_accepted = call.forward_launch(may_go_untimed);
        if is_accepted && !call.record_by(|own| session.writer.try_record_launch(&tail, own)) {
            session.record(Event::Launch(warplens_record::Launch { call: call.id, ..launch }));
        }
        return;
    }
    // Loading the kernel or its probes may wait for the device, as the launch itself may.
    call.show_as_open(now_ns());
    let Some(context) = cuda.contexts.current(session) else { return };
    let Some(kernel) = Kernel::find(session, &context, function) else {
        return context.lull.expect_blocking();
    };
    call.kernel.set(Some(kernel.id));
    let launch = Launch { call, grid, stream, is_timed, arguments };
    let prober = cuda.prober(session);
    let outcome =
        prober.filter(|_| call.id != OUTSIDE).map(|it| it.launch(&context, &kernel, &launch));
    let probed = outcome == Some(Ok(true));
    if !kernel.twins.is_self_contained() {
        context.lull.expect_blocking();
    }
    if probed || call.forward() {
        // A launch that the driver has refused too needs no reason.
        if let Some(Err(reason)) = outcome {
            kernel.skip(session, &reason);
        }
        let launch = kernel.launch(call.id, shape, probed);
        session.record(Event::Launch(launch));
        if call.id != OUTSIDE {
            key.remember(launch, || {
                prober.map_or(u64::MAX, |prober| prober.pass_over(session, &kernel, &shape))
            });
        }
    }
}

/// A pointer to each parameter's value, given where each lies in a packed buffer. Absent if the
/// program passed too few, which is for the driver to refuse.
///
/// # Safety
/// `pointers` and `extra` are a launch's `kernelParams` and `extra`.
pub unsafe fn parameters(
    pointers: usize,
    extra: usize,
    layout: &[Range<usize>],
) -> Option<Vec<*const c_void>> {
    let (pointers, extra) = (pointers as *const *const c_void, extra as *const usize);
    // SAFETY: the driver reads the same: a pointer for each of the kernel's parameters, or keys
    // and values up to a zero key.
    unsafe {
        match (pointers.is_null(), extra.is_null()) {
            _ if layout.is_empty() => Some(Vec::new()),
            (false, true) => Some(std::slice::from_raw_parts(pointers, layout.len()).to_vec()),
            (true, false) => {
                let pairs =
                    || (0..).map(|index| extra.add(2 * index)).take_while(|key| key.read() != 0);
                let value = |wanted| Some(pairs().find(|key| key.read() == wanted)?.add(1).read());
                let (buffer, size) =
                    (value(BUFFER_POINTER)?, (value(BUFFER_SIZE)? as *const usize).as_ref()?);
                layout
                    .iter()
                    .map(|range| (range.end <= *size).then_some((buffer + range.start) as _))
                    .collect()
            }
            _ => None,
        }
    }
}

impl Launch<'_> {
    /// See [`parameters`].
    pub fn parameters(&self, layout: &[Range<usize>]) -> Option<Vec<*const c_void>> {
        let extra = self.arguments.extra.map_or(0, |extra| self.call.word(extra));
        // SAFETY: those are the call's arguments of these names.
        unsafe { parameters(self.call.word(self.arguments.parameters), extra, layout) }
    }

    /// Makes this very launch, with its attributes and stream, of another function.
    ///
    /// # Safety
    /// `parameters` points to a value for each of that function's.
    pub unsafe fn start(
        &self,
        function: Function,
        parameters: &[*const c_void],
    ) -> Result<(), Failure> {
        let mut arguments = self.call.arguments;
        arguments.0[self.arguments.function] = function.0;
        arguments.0[self.arguments.parameters] = parameters.as_ptr() as usize;
        if let Some(extra) = self.arguments.extra {
            arguments.0[extra] = 0;
        }
        // SAFETY: the other arguments are the program's own.
        Failure::check(self.call.hook.name(), unsafe { self.call.substitute(arguments) })
    }
}
