//! Allocations, memsets and frees.

use warplens_record::data::{Change, DataEvent, MemoryChange};

use super::Motion;
use crate::cuda::{Allocation, Call};

impl Motion {
    fn record_change(&self, call: &Call, address: usize, change: Change) {
        let change = MemoryChange { call: call.id, address: address as u64, change };
        self.record(DataEvent::Memory(change));
    }

    pub(super) fn allocate(&self, call: &Call, allocation: Allocation, proceed: &dyn Fn()) {
        proceed();
        let Some(address) = call.new_handle() else { return };
        let construct = call.origin(None).map(|origin| origin.caller);
        let caller = construct.or_else(|| self.stacks.unwind());
        let (bytes, by_openacc) = (allocation.bytes, construct.is_some());
        self.record_change(call, address, Change::Allocated { bytes, caller, by_openacc });
        if allocation.is_managed {
            self.note_managed(call);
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
