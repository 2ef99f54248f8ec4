//! Format 1's constructs, copies and allocations.

use super::{Migration, old};
use crate::data::{Allocation, Change, Construct, DataEvent, MemoryChange, MemoryKind, Move};
use crate::{Event, Header, Timed};

impl Migration<'_> {
    pub(super) fn data(&mut self, tid: u32, data: old::DataEvent, emit: &mut dyn FnMut(Event)) {
        let event = match data {
            old::DataEvent::Caller(id, caller) => return self.stacks.define(id, caller, emit),
            old::DataEvent::Construct(old) => {
                let old::Construct { kind, implicit, queue, overhead_ns, start_ns, .. } = old;
                let header =
                    Header { start_ns, duration_ns: old.duration_ns, stack: Some(old.caller) };
                let construct = Construct { kind, implicit, queue, overhead_ns };
                Event::Timed(header, Timed::Construct(construct))
            }
            old::DataEvent::Move(old) => {
                let old::Move { variable, direction, host, bytes, implicit, call, .. } = old;
                let moved = Move { variable, direction, host, bytes, implicit, call };
                let stack = Some(old.caller);
                match old.time_ns {
                    Some(start_ns) => {
                        Event::Timed(Header { start_ns, duration_ns: 0, stack }, Timed::Move(moved))
                    }
                    None => Event::Data(DataEvent::PredictedMove { stack, moved }),
                }
            }
            old::DataEvent::Copy(copy) => Event::Data(DataEvent::Copy(copy)),
            old::DataEvent::Contents { copy, hash, replaced } => {
                Event::Data(DataEvent::Contents { copy, hash, replaced })
            }
            old::DataEvent::Memory { call, address, change } => {
                let memory = |change| MemoryChange { call, address, change };
                Event::Data(DataEvent::Memory(match change {
                    old::Change::Allocated { bytes, caller: stack, by_openacc } => {
                        let (kind, device) = (MemoryKind::Device, None);
                        let allocation = Allocation { bytes, stack, by_openacc, kind, device };
                        let new = memory(Change::Allocated(allocation));
                        let Some(earlier) = self.allocations.insert(tid, new) else { return };
                        earlier
                    }
                    old::Change::Filled { bytes } => memory(Change::Filled { bytes }),
                    old::Change::Freed => memory(Change::Freed),
                }))
            }
        };
        emit(event);
    }
}
