//! The source of evidence on data motion: who asks for each copy and allocation, and what the copies
//! hold.

mod contents;
mod copy;
mod hash;
mod memory;
mod physical;
mod sharing;
mod wait;

use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use warplens_record::Event;
use warplens_record::data::DataEvent;

pub use self::sharing::note_library;
use crate::cuda::{Call, Cuda, Hazard, HostRange, Observer, Operands, Origin, Request};
use crate::session::{Sink, Source, Sources};

pub struct Motion {
    sink: &'static Sink,
    cuda: &'static Cuda,
    contents: contents::Contents,
    pending: wait::Pending,
    physical: Mutex<physical::PhysicalMemory>,
    has_unseen_access: AtomicBool,
}

impl Source for Motion {
    fn start(earlier: &Sources) -> Self {
        Self {
            sink: earlier.sink,
            cuda: earlier.layer(),
            contents: contents::Contents::new(earlier.sink),
            pending: Default::default(),
            physical: Default::default(),
            has_unseen_access: false.into(),
        }
    }

    fn flush(&self) {
        self.record_direct_access();
    }
}

impl Observer for Motion {
    fn around(&self, call: &Call, request: Request, proceed: &dyn Fn()) {
        match request {
            Request::Transfer(transfer) => match &transfer.operands {
                Operands::Host(range) if !call.is_captured => self.copy(call, range, proceed),
                &Operands::Filled { address, bytes } => self.fill(call, address, bytes, proceed),
                // A hash would prove nothing about such a copy, nor about earlier ones of its memory.
                Operands::ReadLate => {
                    self.pending.forget(|_| true);
                    proceed();
                }
                _ => proceed(),
            },
            Request::Wait { target, .. } => self.wait(call, target, proceed),
            Request::RecordEvent(event) => {
                self.note_event(call, event);
                proceed();
            }
            Request::HostFunction => {
                // The program's host functions may change a buffer between its copy and the wait.
                if call.origin(None).is_none() {
                    self.pending.forget(|_| true);
                }
                proceed();
            }
            // Memory that a graph allocates is not followed.
            Request::Allocate(_) | Request::Free(_) if call.is_captured => proceed(),
            Request::Allocate(allocation) => self.allocate(call, allocation, proceed),
            Request::Free(address) => self.free(call, address, proceed),
            Request::Mapping(mapping) => self.change_mapping(call, mapping, proceed),
            Request::UseManaged => {
                proceed();
                self.note_managed(call);
            }
            Request::Share => {
                self.record_unseen_access();
                proceed();
            }
            _ => proceed(),
        }
    }

    fn copy_was_skipped(&self, origin: Origin, range: &HostRange) {
        self.predict_copy(origin, range);
    }

    fn unknown_function(&self, hazard: Hazard) {
        if hazard != Hazard::ChangesGraph {
            self.contents.stop();
            self.pending.forget(|_| true);
            self.record_unseen_access();
        }
    }
}

impl Motion {
    fn record(&self, event: DataEvent) {
        self.sink.record(Event::Data(event));
    }
}
