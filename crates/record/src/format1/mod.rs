//! The migration from format 1: each of its records becomes events of today as it is read.
//!
//! That format has no streams, wait targets, UUIDs or build ids, so those stay unknown. What it
//! says through the names of functions and the wording of notices becomes typed fields here.

mod annotations;
mod data;
mod decode;
mod event;
mod functions;
mod stacks;

use std::collections::HashMap;

use rustc_hash::FxHashMap;

use self::annotations::{FIRST_MPI_LABEL, occurrence};
use self::event as old;
use self::functions::Function;
use self::stacks::Stacks;
use crate::data::{Change, DataEvent, MemoryChange};
use crate::{Activity, Call, CommunicationRole, Event, LabelId, LossKind, NameId, Stream, Timed};

pub struct Migration<'a> {
    functions: FxHashMap<NameId, Function>,
    /// Is searched, at most once, for names that another thread recorded later than their first use.
    rescan: Option<&'a Stream>,
    mpi_roles: HashMap<LabelId, CommunicationRole>,
    stacks: Stacks,
    /// By thread: an allocation whose call comes next, and tells its kind.
    allocations: FxHashMap<u32, MemoryChange>,
}

impl<'a> Migration<'a> {
    pub fn new(stream: &'a Stream) -> Self {
        let (functions, mpi_roles, stacks, allocations) = Default::default();
        Self { functions, rescan: Some(stream), mpi_roles, stacks, allocations }
    }

    /// False for a record of an unknown kind.
    #[inline(always)]
    pub fn visit(&mut self, tid: u32, record: &[u8], mut emit: impl FnMut(Event)) -> bool {
        decode::visit(
            record,
            #[inline(always)]
            |event| match event {
                old::Event::Annotation(old::Annotation::Push(at))
                    if at.label.0 < FIRST_MPI_LABEL =>
                {
                    emit(occurrence(at, Timed::Push));
                }
                old::Event::Annotation(old::Annotation::Pop { time, label })
                    if label.0 < FIRST_MPI_LABEL =>
                {
                    emit(Timed::Pop(label).at(u64::from_le_bytes(time)));
                }
                old::Event::Launch(launch) => emit(Event::Launch(launch)),
                old::Event::Call(call) if self.allocations.is_empty() => {
                    emit(self.call(call, Timed::Call));
                }
                old::Event::Activity(old) => emit(activity(old)),
                event => self.migrate(tid, event, &mut emit),
            },
        )
    }

    /// Gives the allocations whose calls were never recorded.
    pub fn finish(self) -> impl Iterator<Item = (u32, Event)> {
        self.allocations.into_iter().map(|(tid, it)| (tid, Event::Data(DataEvent::Memory(it))))
    }

    #[inline(never)]
    fn migrate(&mut self, tid: u32, event: old::Event, emit: &mut dyn FnMut(Event)) {
        let event = match event {
            old::Event::Name { id, text } => {
                self.functions.insert(id, Function::named(&text));
                Event::Name { id, text }
            }
            old::Event::Device(device) => Event::Device(device),
            old::Event::Kernel(kernel) => Event::Kernel(kernel),
            old::Event::Call(call) => {
                if let Some(mut memory) = self.allocations.remove(&tid) {
                    if let Change::Allocated(allocation) = &mut memory.change
                        && memory.call == call.id
                    {
                        allocation.kind = self.function(call.name).memory;
                    }
                    emit(Event::Data(DataEvent::Memory(memory)));
                }
                self.call(call, Timed::Call)
            }
            old::Event::Launch(launch) => Event::Launch(launch),
            old::Event::Transfer(transfer) => Event::Transfer(transfer),
            old::Event::Activity(old) => activity(old),
            old::Event::Correlation { correlation, call } => {
                Event::Correlation { correlation, call }
            }
            old::Event::Sites(sites) => Event::Sites(sites),
            old::Event::Counts(counts) => Event::Counts(counts),
            old::Event::Skipped { kernel, reason } => Event::Skipped { kernel, reason },
            old::Event::Overhead { start_ns, end_ns } => {
                Timed::Overhead.lasting(start_ns, end_ns.saturating_sub(start_ns))
            }
            old::Event::Notice { text } => {
                if text.starts_with("No GPU time") {
                    emit(Event::NoDeviceTimes);
                }
                Event::Notice { text }
            }
            old::Event::Lost { what, count } => Event::Lost { kind: loss_kind(&what), what, count },
            old::Event::End { time_ns } => Timed::End.at(time_ns),
            old::Event::Outputs(outputs) => Event::Outputs(outputs),
            old::Event::Readings(readings) => Event::Readings(readings),
            old::Event::Data(data) => return self.data(tid, data, emit),
            old::Event::Annotation(annotation) => self.annotation(annotation),
            old::Event::Ptx { kernel, text } => Event::Ptx { kernel, text },
            old::Event::Node { replay, launch } => Event::Node { replay, launch },
            old::Event::LaunchesInOrder => Event::LaunchesInOrder,
            old::Event::Timing { after, is_on } => Event::Timing { after, is_on },
            old::Event::Unfinished { call, kernel } => {
                self.call(call, |call| Timed::Unfinished { kernel, call })
            }
            old::Event::LastSeen { time_ns } => Timed::LastSeen.at(time_ns),
            old::Event::Dropped { after } => Event::Dropped { after },
            old::Event::Partition { call, multiprocessors } => {
                Event::Partition { call, multiprocessors }
            }
            old::Event::UnseenAccess => Event::UnseenAccess,
            old::Event::Failed { code } => Event::Failed { code },
        };
        emit(event);
    }

    #[inline(always)]
    fn call(&mut self, old: old::Call, kind: impl FnOnce(Call) -> Timed) -> Event {
        let call = Call::new(old.id, old.name, self.function(old.name).class);
        kind(Call { status: old.status, ..call }).lasting(old.start_ns, old.duration_ns)
    }

    #[inline(always)]
    fn function(&mut self, name: NameId) -> Function {
        self.functions.get(&name).copied().unwrap_or_else(|| self.find_function(name))
    }

    #[cold]
    fn find_function(&mut self, name: NameId) -> Function {
        if let Some(stream) = self.rescan.take() {
            stream.records(|record| {
                if record.first() == Some(&old::NAME)
                    && let Some(old::Event::Name { id, text }) = crate::fields::decode(record)
                {
                    self.functions.insert(id, Function::named(&text));
                }
            });
        }
        *self.functions.entry(name).or_insert(Function::named(""))
    }
}

#[inline(always)]
fn activity(old::Activity { correlation, device, stream, time_ns, work }: old::Activity) -> Event {
    let activity = Activity { correlation, device, stream, work };
    match time_ns {
        Some((start_ns, duration_ns)) => Timed::Activity(activity).lasting(start_ns, duration_ns),
        None => Event::UnfinishedActivity(activity),
    }
}

/// Whether the record is a launch, a graph's node or an activity.
#[inline(always)]
pub fn is_device_work(record: &[u8]) -> bool {
    matches!(record.first(), Some(&(old::LAUNCH | old::ACTIVITY | old::NODE)))
}

fn loss_kind(what: &str) -> LossKind {
    if what.starts_with("records that could not be written") {
        LossKind::Any
    } else if what.starts_with("device records that CUPTI dropped") {
        LossKind::Activities
    } else {
        LossKind::Other
    }
}

/// The record in format 1 of an event that salvage adds to the end of a stream.
pub fn encode_closing(event: &Event) -> Option<Vec<u8>> {
    match event {
        Event::Lost { what, count, .. } => crate::frame::encode(&(old::LOST, what, count)),
        Event::Timed(header, Timed::End) => crate::frame::encode(&(old::END, header.start_ns)),
        Event::Timed(header, Timed::LastSeen) => {
            crate::frame::encode(&(old::LAST_SEEN, header.start_ns))
        }
        _ => None,
    }
}
