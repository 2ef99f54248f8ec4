//! The calls that a program makes into the driver and into communication libraries.

use serde::{Deserialize, Serialize};

use super::NameId;

/// A driver call, unique within its process.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    bytemuck::Pod,
    bytemuck::Zeroable,
)]
#[repr(transparent)]
pub struct CallId(pub u64);

impl CallId {
    /// Stands for the agent itself: device work tied to it is not the program's.
    pub const AGENT: Self = Self(0);
}

/// A stream that calls name, defined by an [`Event::Stream`](super::Event::Stream). A handle that the
/// driver gives out again gets a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StreamId(pub u32);

/// A CUDA event, by the program's handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EventHandle(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: CallId,
    /// Without version and stream suffixes, such as `cuMemcpyHtoD`. It is for people to read: what
    /// the call means is in the fields below.
    pub name: NameId,
    /// The `CUresult`.
    pub status: u32,
    pub class: CallClass,
    /// The stream that it puts something into.
    pub stream: Option<StreamId>,
    /// The event that a [`CallClass::RecordEvent`] records.
    pub event: Option<EventHandle>,
    /// What a [`CallClass::Wait`] or a [`CallClass::StreamWait`] waits for.
    pub waits_for: Option<WaitTarget>,
}

impl Call {
    /// A call that succeeded, and that involves no stream or event.
    #[inline(always)]
    pub fn new(id: CallId, name: NameId, class: CallClass) -> Self {
        Self { id, name, status: 0, class, stream: None, event: None, waits_for: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CallClass {
    Other,
    /// Starts one kernel.
    Launch,
    GraphLaunch,
    /// Queues a function of the program's in a stream.
    HostFunction,
    Copy,
    Fill,
    /// The host waits for the device.
    Wait,
    /// A stream is made to wait, and the host goes on.
    StreamWait,
    RecordEvent,
    Allocate,
    Free,
    /// Starts the driver, makes or retains a context, or links, looks up or unloads code.
    StartUp,
    /// Loads a module or a library. It is part of starting up too.
    LoadCode,
}

impl CallClass {
    pub fn is_start_up(self) -> bool {
        matches!(self, Self::StartUp | Self::LoadCode)
    }

    /// Whether it has the device or the driver run the program's code.
    pub fn runs_code(self) -> bool {
        matches!(self, Self::Launch | Self::GraphLaunch | Self::HostFunction)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WaitTarget {
    /// All work of a context on the device with this ordinal.
    Device(u32),
    Stream(StreamId),
    /// The work before the event's latest recording.
    Event(EventHandle),
}

/// A call of a communication library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Communication {
    pub library: CommunicationLibrary,
    /// As in C, such as `MPI_Allreduce`.
    pub name: NameId,
    pub role: CommunicationRole,
    /// The number of ranks that the launcher told the process of; only where it initialises.
    pub job_size: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CommunicationLibrary {
    Mpi,
    Nccl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CommunicationRole {
    Other,
    Initialise,
    Finalise,
}
