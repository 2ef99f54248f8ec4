//! The ways to launch a kernel, brought to one form.

use std::ffi::c_void;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::Ordering;

use rustc_hash::FxBuildHasher;
use warplens_record::{Event, Shape, now_ns};

use super::kernel::Kernel;
use super::repeat::Key;
use super::{Call, Scalars, Stratum, captured, timing};
use crate::driver::{Failure, Function, Stream};
use crate::guest::OrLog;
use crate::session::OUTSIDE;
use crate::stacks::{Purpose, mix};

pub const COOPERATIVE_ATTRIBUTE: u32 = 2;
pub const SHARED_MODE_ATTRIBUTE: u32 = 18;
/// The keys in a launch's `extra` array.
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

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
    run(spelt_out(call, false, Some(10)));
}

pub fn cooperative(call: &Call) {
    run(spelt_out(call, true, None));
}

pub fn configured(call: &Call) {
    run(from_configuration(call));
}

/// There is no launch for arguments that the driver will refuse.
#[inline(always)]
fn run(launch: Option<Launch>) {
    if let Some(launch) = launch {
        launch.call.cuda.before_launch();
        launch.run();
    }
}

#[inline(always)]
fn spelt_out(call: &Call, is_cooperative: bool, extra: Option<usize>) -> Option<Launch<'_>> {
    let (grid, block) =
        ([call.int(1), call.int(2), call.int(3)], [call.int(4), call.int(5), call.int(6)]);
    let shape = Shape { grid, block, dynamic_shared_bytes: call.int(7) };
    let grid = Grid { shape, is_cooperative, shared_mode: 0 };
    Launch::new(call, grid, Positions { function: 0, parameters: 9, extra })
}

/// The handle of the stream in a launch's configuration.
///
/// # Safety
/// `address` is null or that of a `CUlaunchConfig`.
pub unsafe fn configured_stream(address: usize) -> Option<usize> {
    // SAFETY: the caller's promise.
    Some(unsafe { (address as *const Configuration).as_ref() }?.stream)
}

#[inline(always)]
fn from_configuration(call: &Call) -> Option<Launch<'_>> {
    // SAFETY: the first argument is a configuration.
    let Configuration { grid, block, dynamic_shared_bytes, attributes, attribute_count, .. } =
        unsafe { call.read(0) }?;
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
    Launch::new(call, grid, Positions { function: 1, parameters: 2, extra: Some(3) })
}

/// Makes a legacy launch, whose kernels cannot be probed.
pub fn legacy(call: &Call) {
    super::context::may_block(call);
    if call.forward() && call.id != OUTSIDE && call.cuda.instrumenter().is_some() {
        call.sink.notice(format!("Kernels that `{}` starts are timed but not probed", call.name()));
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

impl<'a> Launch<'a> {
    #[inline(always)]
    fn new(call: &'a Call, grid: Grid, arguments: Positions) -> Option<Self> {
        Some(Self {
            call,
            grid,
            stream: call.stream?,
            is_timed: timing::follows_event(),
            arguments,
        })
    }

    /// Makes and records the launch, unless it goes into a graph.
    #[inline(always)]
    fn run(self) {
        let Self { call, grid: Grid { shape, .. }, .. } = self;
        let (cuda, sink) = (call.cuda, call.sink);
        let function = call.word(self.arguments.function);
        let blocks = u64::from(shape.grid[0])
            ^ u64::from(shape.grid[1]) << 32
            ^ u64::from(shape.grid[2]) << 48;
        call.take_stack(
            function,
            Purpose::Work(mix(function as u64, blocks) ^ u64::from(shape.block[0])),
        );
        if call.likeness.get() != 0 {
            call.likeness.set(FxBuildHasher.hash_one((
                call.likeness.get(),
                function,
                shape.class(),
            )));
        }
        if call.is_captured {
            return captured::add(call, self.stream, function, shape);
        }
        if call.id == OUTSIDE && cuda.is_repeat_outside(function) {
            return;
        }
        if cuda.contexts.has_green() {
            let multiprocessors = self.stream.multiprocessors().or_log("size a green context");
            let multiprocessors = multiprocessors.unwrap_or(0);
            sink.record(Event::Partition { call: call.id, multiprocessors });
        }
        let generation = cuda.generation.load(Ordering::Relaxed);
        let key =
            Key { generation, context: cuda.contexts.distinguish(), function, shape, identity: 0 };
        let seen = match key.take(|scalars| self.identity(self.arguments(scalars))) {
            Ok(seen) => seen,
            Err(repeats) => return self.run_first(key, repeats),
        };
        call.kernel.set(Some(seen.launch.kernel));
        call.repeats.set(seen.repeats);
        if call.forward_inline()
            && !call.record_by(
                #[inline(always)]
                |header, own| sink.writer.try_record_launch(&seen.tail, header, own),
            )
        {
            sink.record(Event::Launch(warplens_record::Launch { call: call.id, ..seen.launch }));
        }
    }

    /// The slow path: the thread does not remember such a launch, or a probed one may be due.
    #[inline(never)]
    fn run_first(self, key: Key, repeats: u64) {
        let (call, cuda) = (self.call, self.call.cuda);
        // Loading the kernel or its probes may wait for the device, as the launch itself may.
        call.show_as_open(now_ns());
        let Some(context) = cuda.current_context() else { return };
        let Some(kernel) = Kernel::find(cuda, &context, key.function) else {
            return context.expect_blocking();
        };
        call.kernel.set(Some(kernel.id));
        call.repeats.set(repeats);
        let exchanger = cuda.exchanger().filter(|_| kernel.communicates && call.id != OUTSIDE);
        if let Some(batch) = exchanger.and_then(|it| it.batch_of_launch(self.stream)) {
            call.sink.record(Event::BatchLaunch { batch, call: call.id });
        }
        let instrumenter = cuda.instrumenter().filter(|_| call.id != OUTSIDE);
        let (stratum, outcome) = instrumenter.map(|it| it.launch(&context, &kernel, &self)).unzip();
        let Stratum { number: stratum, identity } = stratum.unwrap_or_default();
        if !kernel.is_self_contained() {
            context.expect_blocking();
        }
        // A launch that the driver refuses too needs no reason for going unprobed.
        if !call.forward() {
            return;
        }
        if let Some(Err(reason)) = &outcome {
            kernel.skip(call.sink, reason);
        }
        let launch = kernel.launch(call.id, key.shape, outcome == Some(Ok(true)));
        let launch = warplens_record::Launch { stratum, ..launch };
        call.sink.record(Event::Launch(launch));
        // NCCL's kernels stay on this path, so that the fast one need not ask about them.
        if call.id != OUTSIDE && !kernel.communicates {
            key.remember(launch, identity, || {
                instrumenter.map_or(u64::MAX, |it| it.pass_over(&kernel, &key.shape, stratum))
            });
        }
    }

    /// A hash of the scalar arguments.
    #[inline]
    pub fn arguments(&self, scalars: &Scalars) -> u64 {
        let pointers = self.call.word(self.arguments.parameters) as *const *const c_void;
        // SAFETY: the driver reads the same: a pointer to each parameter's value.
        unsafe {
            match pointers.is_null() {
                true => scalars.hash(&self.parameters(&scalars.layout).unwrap_or_default()),
                false => scalars.hash(std::slice::from_raw_parts(pointers, scalars.layout.len())),
            }
        }
    }

    /// A hash of the origin and of what [`Self::arguments`] gave, which is never 0.
    #[inline]
    pub fn identity(&self, arguments: u64) -> u64 {
        mix(arguments, self.call.stack().map_or(0, |stack| u64::from(stack.0) + 1)) | 1
    }

    /// A pointer to each parameter's value, as [`parameters`] finds them.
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
        let Positions { function: function_at, parameters: parameters_at, extra } = self.arguments;
        let mut changes =
            vec![(function_at, function.0), (parameters_at, parameters.as_ptr().addr())];
        changes.extend(extra.map(|extra| (extra, 0)));
        // SAFETY: the other arguments are the program's own.
        Failure::check(self.call.name(), unsafe { self.call.substitute(&changes) })
    }
}
