//! One call on its way to the driver. It is made whatever becomes of the agent's own work.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::sync::atomic::Ordering;

use warplens_arch::Outcome;
use warplens_record::{
    CallClass, CallId, Event, EventHandle, Header, KernelId, NameId, OpenCall, StackId, StreamId,
    Timed, WaitTarget,
};

use super::class::{Class, StreamArgument, Tracing};
use super::{Arrival, Awaited, Cuda, HostRange, Observer, Origin, Request, launch};
use crate::clock::Clock;
use crate::driver::Stream;
use crate::guest::{self, as_agent};
use crate::interpose::Intercepted;
use crate::session::{OUTSIDE, Session, Sink};
use crate::stacks::{CallSite, Purpose};

thread_local! {
    /// Used only while `as_agent` keeps other calls out.
    static CLOCK: RefCell<Clock> = const { RefCell::new(Clock::new()) };
}

pub struct Call {
    pub cuda: &'static Cuda,
    pub sink: &'static Sink,
    pub id: CallId,
    /// The stream that it puts something into.
    pub stream: Option<Stream>,
    /// Whether that stream is being captured, so that the work goes into a graph instead of running.
    pub is_captured: bool,
    /// The kernel that it launches, once that is known.
    pub(super) kernel: Cell<Option<KernelId>>,
    class: &'static Class,
    raw: Intercepted,
    /// Absent until the driver has been called.
    result: Cell<Option<Completed>>,
    /// Absent if the call is not to be recorded, or has been.
    record_as: Cell<Option<CallClass>>,
    stream_id: Cell<Option<StreamId>>,
    event: Cell<Option<EventHandle>>,
    waits_for: Cell<Option<WaitTarget>>,
    stack: Cell<Option<StackId>>,
    /// For a launch, a hash of its kernel, class and line.
    pub(super) likeness: Cell<u64>,
    /// For a launch, how often the thread has made it before.
    pub(super) repeats: Cell<u64>,
    /// Absent for a call that is not recorded.
    open: Option<&'static OpenCall>,
}

#[derive(Clone, Copy)]
struct Completed {
    status: u32,
    start_ns: u64,
    end_ns: u64,
}

/// The way into the agent for every function in the driver's table of hooks.
pub fn enter(raw: Intercepted, class: &'static Class) -> Outcome {
    let is_ignored = |cuda: &Cuda| cuda.may_ignore(&raw, class);
    if guest::is_agents_call() || Session::running_source().is_some_and(is_ignored) {
        return raw.pass_through();
    }
    let run = |cuda| as_agent(|| Call::new(cuda, raw, class).run());
    let status = guest::uncancellable(|| Session::enter(run));
    status.map_or(raw.pass_through(), |status| Outcome::result(status as usize))
}

#[inline(always)]
fn stream_handle(raw: &Intercepted, class: &Class) -> Option<usize> {
    match class.stream_argument() {
        StreamArgument::NoStream => None,
        StreamArgument::Implied => Some(0),
        StreamArgument::At(position) => Some(raw.word(position)),
        // SAFETY: the class says that the first argument is a configuration.
        StreamArgument::Configured => unsafe { launch::configured_stream(raw.word(0)) },
    }
}

/// In some functions, the null handle stands for the thread's own stream.
#[inline(always)]
fn stream_named(raw: &Intercepted, handle: usize) -> Stream {
    let symbol = raw.symbol.to_bytes();
    Stream::new(handle, symbol.ends_with(b"_ptsz") || symbol.ends_with(b"_ptds"))
}

impl Call {
    #[inline(always)]
    fn new(cuda: &'static Cuda, raw: Intercepted, class: &'static Class) -> Self {
        let (sink, record_as) = (cuda.sink, class.recorded_as());
        let id = record_as.map_or(0, |_| cuda.last_call.fetch_add(1, Ordering::Relaxed) + 1);
        let id = if sink.window.is_open() { CallId(id) } else { OUTSIDE };
        let record_as = record_as.filter(|_| id != OUTSIDE);
        let stream = stream_handle(&raw, class).map(|handle| stream_named(&raw, handle));
        Self {
            cuda,
            sink,
            id,
            stream,
            is_captured: stream.is_some_and(|stream| cuda.captures.include(stream)),
            kernel: None.into(),
            class,
            raw,
            result: None.into(),
            record_as: record_as.into(),
            stream_id: None.into(),
            event: None.into(),
            waits_for: None.into(),
            stack: None.into(),
            likeness: 0.into(),
            repeats: 0.into(),
            open: record_as.and_then(|_| sink.writer.open_call()),
        }
    }

    /// Lets the function's class handle the call, and then makes and records it if that has not.
    #[inline(always)]
    fn run(&self) -> u32 {
        let gatekeeper = self.cuda.gatekeeper();
        self.sink.contain(|| {
            gatekeeper.inspect(|it| it.arrive(self));
            // Asking the driver about a stream could break its capture.
            let stream =
                self.stream.filter(|_| self.record_as.get().is_some() && !self.is_captured);
            self.stream_id.set(stream.and_then(|stream| self.cuda.stream_id(stream)));
            if let Some(is_work) = self.class.stack_is_of_work() {
                let is_work = is_work && !self.is_captured;
                self.take_stack(
                    self.raw.stub,
                    if is_work { Purpose::Work(self.raw.stub as u64) } else { Purpose::Other },
                );
            }
            self.class.handle(self);
        });
        if self.record_as.get().is_some() || self.status().is_none() {
            self.finish();
        }
        self.open.inspect(|open| open.end());
        gatekeeper.inspect(|it| it.leave());
        self.status().unwrap_or_default()
    }

    #[inline(never)]
    fn finish(&self) {
        self.forward();
        self.sink.contain(|| {
            self.record_by(|header, call| {
                self.sink.writer.record(&Event::Timed(*header, Timed::Call(*call)));
                true
            });
        });
    }

    /// Shows the call to every observer, and makes it in their midst.
    pub(super) fn announce(&self, request: Request) {
        self.announce_with(request, &|| {});
    }

    /// Shows the call to every observer. In their midst `work` runs, which may make the call itself.
    #[inline]
    pub(super) fn announce_with(&self, request: Request, work: &dyn Fn()) {
        self.pass_to(self.cuda.observers(), request, work);
    }

    fn pass_to(&self, observers: &[&dyn Observer], request: Request, work: &dyn Fn()) {
        match observers.split_first() {
            Some((first, others)) => {
                first.around(self, request, &|| self.pass_to(others, request, work));
            }
            None => {
                work();
                self.forward();
            }
        }
    }

    pub(super) fn note_wait(&self, awaited: Awaited) {
        self.waits_for.set(self.record_as.get().and_then(|_| awaited.target(self.cuda)));
    }

    pub(super) fn note_event(&self, handle: usize) {
        self.event.set(Some(EventHandle(handle as u64)));
    }

    /// A captured launch needs its stack even outside the capture window, as its replays may be within.
    #[inline(always)]
    pub(super) fn take_stack(&self, callee: usize, purpose: Purpose) {
        if self.id != OUTSIDE || self.is_captured {
            let site = CallSite { depth: self.raw.frame.address(), callee };
            let (stack, place) = self.cuda.stacks.placed(Some(site), purpose);
            self.stack.set(stack);
            self.likeness.set(place);
        }
    }

    pub fn stack(&self) -> Option<StackId> {
        self.stack.get()
    }

    /// Gives the call the stack of the construct that it is made for, if there is one, and returns its stack.
    pub fn prefer_stack(&self, of_construct: Option<StackId>) -> Option<StackId> {
        self.stack.set(of_construct.or(self.stack.get()));
        self.stack.get()
    }

    /// The construct that the call is made for, and why that copies `range`.
    pub fn origin(&self, range: Option<&HostRange>) -> Option<Origin> {
        self.cuda.observers().iter().find_map(|observer| observer.origin(range))
    }

    /// The function's name, without version and stream suffixes.
    pub fn name(&self) -> &'static str {
        self.raw.symbol.to_str().ok().and_then(|it| it.split('_').next()).unwrap_or_default()
    }

    /// Whether the program names the stream, so that the call may return before its work is done.
    pub fn is_async(&self) -> bool {
        matches!(self.class.stream_argument(), StreamArgument::At(_))
    }

    /// Whether it does no more than wait for the device, or ask whether that is done.
    pub fn only_waits(&self) -> bool {
        matches!(self.class, Class::Wait(_) | Class::Poll(_))
    }

    /// The handle of the kernel or graph that it sets running.
    pub fn launched_handle(&self) -> Option<usize> {
        let position = match self.class {
            Class::Launch(StreamArgument::Configured, _) => 1,
            Class::Launch(..) | Class::LegacyLaunch(_) | Class::GraphLaunch(_) => 0,
            _ => return None,
        };
        (!self.is_captured).then(|| self.word(position))
    }

    /// The stream that a handle stands for in this call.
    pub(super) fn stream_named(&self, handle: usize) -> Stream {
        stream_named(&self.raw, handle)
    }

    #[inline(always)]
    fn name_id(&self) -> NameId {
        *self.cuda.call_names[self.raw.stub].get_or_init(|| self.sink.writer.intern(self.name()))
    }

    /// Offers the record of a completed call to `write`, if one is still wanted. Returns whether
    /// `write` took it.
    #[inline(always)]
    pub(super) fn record_by(
        &self,
        write: impl FnOnce(&Header, &warplens_record::Call) -> bool,
    ) -> bool {
        let Some((Completed { status, start_ns, end_ns }, class)) =
            self.result.get().zip(self.record_as.get())
        else {
            return false;
        };
        let header = Header { start_ns, duration_ns: end_ns - start_ns, stack: self.stack.get() };
        let (stream, event, waits_for) =
            (self.stream_id.get(), self.event.get(), self.waits_for.get());
        let (id, name) = (self.id, self.name_id());
        let is_taken = write(
            &header,
            &warplens_record::Call { id, name, status, class, stream, event, waits_for },
        );
        self.record_as.set((!is_taken).then_some(class));
        is_taken
    }

    /// Makes the call as the program asked, unless it has been made. Returns whether it succeeded.
    pub(super) fn forward(&self) -> bool {
        self.forward_inline()
    }

    /// Does what [`Self::forward`] does, on the fast path.
    #[inline(always)]
    pub(super) fn forward_inline(&self) -> bool {
        self.status().unwrap_or_else(|| self.attempt(false, || self.raw.forward())) == 0
    }

    /// Makes a call whose first argument receives a handle, and returns that on success.
    pub(super) fn forward_for_handle(&self) -> Option<usize> {
        self.forward();
        self.new_handle()
    }

    /// The handle or address that a successful call has written where its first argument points.
    pub fn new_handle(&self) -> Option<usize> {
        // SAFETY: this is asked only of such functions, and the driver has just written there.
        self.succeeded().then(|| unsafe { self.read(0) })?
    }

    /// Makes the call with some arguments replaced. A failure leaves no trace, and the program's own
    /// call is still to be made.
    ///
    /// # Safety
    /// The arguments are valid for the hook's function.
    pub unsafe fn substitute(&self, changes: &[(usize, usize)]) -> u32 {
        // SAFETY: the caller's promise.
        let attempt = || self.attempt(true, || unsafe { self.raw.forward_with(changes) });
        // The agent's own tag is in force, and would be seen if launches came to be tagged meanwhile.
        let status = self.cuda.tagged(self.id, attempt);
        if status != 0 {
            self.result.set(None);
        }
        status
    }

    /// From now on, a kill finds the thread in this call.
    #[inline(always)]
    pub(super) fn show_as_open(&self, start_ns: u64) {
        if let Some((open, class)) = self.open.zip(self.record_as.get()) {
            open.begin(self.id, self.name_id(), class, self.kernel.get(), start_ns);
        }
    }

    /// The driver's answer, once the call has been made.
    #[inline(always)]
    pub fn status(&self) -> Option<u32> {
        self.result.get().map(|result| result.status)
    }

    pub fn succeeded(&self) -> bool {
        self.status() == Some(0)
    }

    /// Times one call of the driver, with the device work that it starts tied to this call.
    #[inline(always)]
    fn attempt(&self, is_substitute: bool, forward: impl Fn() -> usize) -> u32 {
        // SAFETY: the variable has no destructor, so it lasts as long as its thread.
        let clock = unsafe { &*CLOCK.with(std::ptr::from_ref) };
        let now_ns = || if self.id == OUTSIDE { 0 } else { clock.borrow_mut().now_ns() };
        let arrival = Arrival {
            call: self.id,
            time_ns: now_ns(),
            stream: self.stream,
            repeats: self.repeats.get(),
            likeness: (!is_substitute).then(|| self.likeness.get()),
        };
        let mut status = 0;
        let mut make = |is_tagged| {
            let start_ns = if is_tagged { now_ns() } else { arrival.time_ns };
            self.show_as_open(start_ns);
            status = guest::outside(&forward) as u32;
            self.result.set(Some(Completed { status, start_ns, end_ns: now_ns() }));
        };
        let is_light = || self.cuda.is_light.load(Ordering::Relaxed);
        match self.class.tracing().zip(self.cuda.peers.get().map(|peers| peers.tracer)) {
            Some((Tracing::Ordered, tracer)) => tracer.follow_launch(arrival, &mut make),
            Some((Tracing::Tagged, tracer)) if !is_light() && tracer.resume() => {
                tracer.tagged(self.id, &mut || make(true));
            }
            _ => make(false),
        }
        if status != 0 {
            self.cuda.note_failure(status);
        }
        status
    }

    #[inline(always)]
    pub(super) fn word(&self, index: usize) -> usize {
        self.raw.word(index)
    }

    #[inline(always)]
    pub(super) fn int(&self, index: usize) -> u32 {
        self.word(index) as u32
    }

    /// What an argument points to, unless it is null.
    ///
    /// # Safety
    /// The function declares that argument as a pointer to a `T`.
    pub(super) unsafe fn read<T: Copy>(&self, index: usize) -> Option<T> {
        // SAFETY: the caller's promise.
        unsafe { (self.word(index) as *const T).as_ref().copied() }
    }

    /// The text that an argument points to, unless it is null.
    ///
    /// # Safety
    /// The function declares that argument as a C string.
    pub(super) unsafe fn text(&self, index: usize) -> Option<&CStr> {
        // SAFETY: the caller's promise.
        (self.word(index) != 0).then(|| unsafe { CStr::from_ptr(self.word(index) as *const _) })
    }
}
