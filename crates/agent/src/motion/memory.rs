//! Allocations, memsets and frees.

use warplens_record::Event;
use warplens_record::data::{self, Change, DataEvent, MemoryChange, MemoryKind};

use super::Motion;
use crate::cuda::{Allocation, Call, Mapping};
use crate::session::OUTSIDE;

const OUT_OF_MEMORY: u32 = 2;

impl Motion {
    fn record_change(&self, call: &Call, address: usize, change: Change) {
        let change = MemoryChange { call: call.id, address: address as u64, change };
        self.record(DataEvent::Memory(change));
    }

    pub(super) fn allocate(&self, call: &Call, allocation: Allocation, proceed: &dyn Fn()) {
        proceed();
        if call.status() == Some(OUT_OF_MEMORY) && call.id != OUTSIDE {
            let (bytes, device) = (allocation.bytes, allocation.intended_device(call));
            self.sink.record(Event::AllocationFailed { call: call.id, bytes, device });
        }
        let Some(address) = call.new_handle() else { return };
        let (Allocation { bytes, kind, .. }, device) =
            (allocation, allocation.device(call, address));
        let construct = call.origin(None).map(|origin| origin.stack);
        let (stack, by_openacc) = (call.prefer_stack(construct), construct.is_some());
        let address = if kind == MemoryKind::Virtual {
            self.physical.lock().create(address)
        } else {
            address
        };
        let allocation = data::Allocation { bytes, stack, by_openacc, kind, device };
        self.record_change(call, address, Change::Allocated(allocation));
        if kind == MemoryKind::Managed {
            self.note_managed(call);
        }
    }

    pub(super) fn change_mapping(&self, call: &Call, mapping: Mapping, proceed: &dyn Fn()) {
        let endings = match mapping {
            Mapping::Release { handle } => self.physical.lock().begin_release(handle),
            Mapping::Unmap { address, bytes } => self.physical.lock().begin_unmap(address, bytes),
            Mapping::Map { .. } | Mapping::Retain { .. } => Vec::new(),
        };
        proceed();
        let mut physical = self.physical.lock();
        match mapping {
            Mapping::Map { address, handle } if call.succeeded() => physical.map(address, handle),
            Mapping::Retain { address } => {
                call.new_handle().into_iter().for_each(|handle| physical.retain(handle, address));
            }
            _ => {}
        }
        for block in endings.into_iter().filter_map(|it| physical.finish(it, call.succeeded())) {
            self.record_change(call, block, Change::Freed);
        }
    }

    pub(super) fn note_managed(&self, call: &Call) {
        if call.succeeded() {
            self.sink.notice(
                "Managed memory moves by page faults: those transfers are not measured, and no copy \
                 finding covers them",
            );
        }
    }

    pub(super) fn free(&self, call: &Call, address: usize, proceed: &dyn Fn()) {
        // A plain free waits for the device.
        if !call.is_async() && call.origin(None).is_none() {
            self.pending.forget(|_| true);
        }
        proceed();
        if call.succeeded() && address != 0 {
            self.record_change(call, address, Change::Freed);
        }
    }

    pub(super) fn fill(&self, call: &Call, address: usize, bytes: u64, proceed: &dyn Fn()) {
        proceed();
        if call.succeeded() && !self.cuda.captures.any() {
            self.record_change(call, address, Change::Filled { bytes });
        }
    }
}
