//! Allocations, memsets and frees.

use warplens_record::data::{Change, DataEvent, MemoryChange};

use crate::interpose::Call;
use crate::openacc;

fn record(call: &Call, address: usize, change: Change) {
    let change = MemoryChange { call: call.id, address: address as u64, change };
    super::record(call.session, DataEvent::Memory(change));
}

pub fn allocate(call: &Call) {
    allocated(call, || call.word(1));
}

pub fn allocate_pitched(call: &Call) {
    allocated(call, || call.word(2).saturating_mul(call.word(3)));
}

fn allocated(call: &Call, bytes: impl FnOnce() -> usize) {
    let Some(address) = call.forward_for_handle() else { return };
    let (session, construct) = (call.session, openacc::current_caller());
    let caller = construct.or_else(|| session.motion.callers.unwind(session));
    let (bytes, by_openacc) = (bytes() as u64, construct.is_some());
    record(call, address, Change::Allocated { bytes, caller, by_openacc });
}

pub fn allocate_managed(call: &Call) {
    allocate(call);
    uses_managed(call);
}

pub fn uses_managed(call: &Call) {
    if call.status().map_or_else(|| call.forward(), |status| status == 0) {
        call.session.notice(
            "Managed memory moves by page faults: those transfers are not measured, and no copy \
             finding covers them",
        );
    }
}

pub fn free(call: &Call) {
    // A plain free waits for the device.
    if !call.hook.name().ends_with("Async") && openacc::current_caller().is_none() {
        call.session.motion.contents.pending.forget(|_| true);
    }
    if call.forward() && call.word(0) != 0 {
        record(call, call.word(0), Change::Freed);
    }
}

pub fn fill<const ELEMENT_BYTES: usize>(call: &Call, forward: fn(&Call)) {
    forward(call);
    if call.status() == Some(0) && !call.session.cuda.captures.any() {
        record(call, call.word(0), Change::Filled { bytes: (call.word(2) * ELEMENT_BYTES) as u64 });
    }
}
