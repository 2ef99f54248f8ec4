//! What sources are told about the driver's calls, and what they provide in return.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use warplens_record::data::Purpose;
use warplens_record::{BatchId, CallId, Shape, StackId, TransferKind};

use super::transfer::Transfer;
use super::{
    Allocation, Awaited, Call, Context, Hazard, HostRange, Image, Kernel, Launch, Mapping, Replay,
    Scalars,
};
use crate::driver::{ContextHandle, Marker, Stream};
use crate::interpose::Library;

/// Why a launch runs unprobed: a phrase that ends with the fix, if there is one.
pub type Reason = String;

pub struct Peers {
    /// The first is outermost.
    pub observers: Vec<&'static dyn Observer>,
    pub tracer: &'static dyn Tracer,
    pub instrumenter: &'static dyn Instrumenter,
    pub exchanger: &'static dyn Exchanger,
    pub gatekeeper: Option<&'static dyn Gatekeeper>,
}

/// What a call asks of the driver. Its stream is [`Call::stream`].
#[derive(Clone, Copy)]
pub enum Request<'a> {
    Initialise,
    /// The call has made or retained this context.
    NewContext(ContextHandle),
    /// The call has loaded a module from this image, which was not foreseen.
    NewImage(&'a Arc<Image>),
    /// The context, if the agent knows it, may end. With `is_certain`, it does unless the call fails.
    EndContext {
        context: Option<&'a Context>,
        is_certain: bool,
    },
    /// Unloads a module, of whose kernels these have been launched.
    Unload(&'a [Arc<Kernel>]),
    /// Starts kernels that are not followed one by one: those of a graph, or of a legacy call.
    OpaqueLaunch,
    HostFunction,
    Transfer(&'a Transfer),
    /// Waits for the device or, without `blocks`, only asks whether it is done.
    Wait {
        target: Awaited,
        blocks: bool,
    },
    /// Records the event that has this handle.
    RecordEvent(usize),
    Allocate(Allocation),
    /// Frees the memory at this address.
    Free(usize),
    Mapping(Mapping),
    /// Looks up a managed variable.
    UseManaged,
    /// Lets another process or device at device memory, or tells one that it is ready.
    Share,
}

/// The construct of a runtime above CUDA that a call is made for.
#[derive(Clone, Copy)]
pub struct Origin {
    pub stack: StackId,
    pub purpose: Purpose,
}

/// A source that follows the driver's calls.
pub trait Observer: Sync {
    /// Surrounds one call. `proceed` goes on to the next observer and then makes the call, after
    /// which [`Call::succeeded`] tells the result. The call is made even if an observer panics.
    fn around(&self, call: &Call, request: Request, proceed: &dyn Fn());

    /// A kernel is about to be launched. To keep launches cheap, they are not surrounded, and are
    /// announced only once an observer has called [`Cuda::announce_launches`](super::Cuda).
    fn before_launch(&self) {}

    /// The construct that this thread is in, and why that copies `range`.
    fn origin(&self, _range: Option<&HostRange>) -> Option<Origin> {
        None
    }

    /// A runtime has left out this copy, as its device is the host.
    fn copy_was_skipped(&self, _: Origin, _: &HostRange) {}

    /// The program is about to call a function that the agent does not know.
    fn unknown_function(&self, _: Hazard) {}
}

/// A launch as it reaches the driver.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub call: CallId,
    pub time_ns: u64,
    pub stream: Option<Stream>,
    /// How often its thread has launched this kernel in this shape before.
    pub repeats: u64,
    /// A hash of its kernel, class and line. Absent if it is probed.
    pub likeness: Option<u64>,
}

/// The source that times the device's work, and ties it to the calls that asked for it.
pub trait Tracer: Sync {
    fn is_tracing(&self) -> bool;

    /// Starts to trace again if it had paused and now can. Returns whether it is tracing.
    fn resume(&self) -> bool;

    /// Whether it has switched itself off until the next capture window.
    fn is_paused(&self) -> bool;

    /// Runs `work` once. The device work that it starts belongs to `call`.
    fn tagged(&self, call: CallId, work: &mut dyn FnMut());

    /// A copy or a memset of this kind and size, if those are known, is about to be made.
    fn expect_transfer(&self, size: Option<(TransferKind, u64)>);

    /// Runs `launch` once, which starts one kernel, even while nothing is traced. It is told whether it had to be tagged, which
    /// takes long enough for the call's start to be read again.
    fn follow_launch(&self, arrival: Arrival, launch: &mut dyn FnMut(bool));

    /// From now on, every kernel is timed: no step is light, and no storm goes untimed.
    fn time_all(&self);

    /// The number by which the device's records know a stream.
    fn stream_number(&self, handle: usize) -> Option<u32>;

    /// The copy of CUPTI that it uses. A process can use no second one.
    fn library(&self) -> Option<Library>;
}

/// The source that knows which exchanges with other ranks a kernel or a graph carries out.
pub trait Exchanger: Sync {
    /// The calls that a kernel carries out, if this thread launches one into the stream now.
    fn batch_of_launch(&self, stream: Stream) -> Option<BatchId>;

    /// A graph is about to be launched, to whose capture the source has attached this.
    fn replay(&self, call: &Call, captured: &Attachment);
}

/// A source that sees every call arrive and leave, and may hold it back in between.
pub trait Gatekeeper: Sync {
    fn arrive(&self, call: &Call);

    fn leave(&self);

    /// Whether the launch that this thread is making must run the program's own code.
    fn forbids_probes(&self) -> bool;
}

/// The launches of one kernel and class that have the same origin and scalar arguments.
#[derive(Default)]
pub struct Stratum {
    /// Launches with 0 are not told apart.
    pub number: u32,
    /// While the kernel's launches are being told apart, this one's identity and how that is found.
    pub identity: Option<(u64, Arc<Scalars>)>,
}

/// The source that launches probed builds in place of the program's kernels.
pub trait Instrumenter: Sync {
    fn is_probing(&self) -> bool;

    /// The result is true if it has made the launch, and false if no probed launch was due.
    fn launch(
        &self,
        context: &Context,
        kernel: &Kernel,
        launch: &Launch,
    ) -> (Stratum, Result<bool, Reason>);

    /// Marks the end of the probed graph in its stream, if it has launched one.
    fn replay(&self, context: &Context, replay: &mut Replay) -> Option<Marker>;

    /// How many of the next launches like this one are to run unprobed, without being shown to it.
    fn pass_over(&self, kernel: &Kernel, shape: &Shape, stratum: u32) -> u64;
}

/// One source's own state for a context, a kernel, its PTX or a capture, which ends when that does.
#[derive(Default)]
pub struct Attachment(OnceLock<Box<dyn Any + Send + Sync>>);

impl Attachment {
    pub fn get<T: Any + Send + Sync + Default>(&self) -> &T {
        let state = self.0.get_or_init(|| Box::<T>::default());
        state.downcast_ref().expect("an attachment has one type")
    }
}
