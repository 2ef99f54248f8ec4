//! A process's driver calls.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use warplens_record::{CallClass, CallId, EventHandle, NameId, StackId, StreamId, WaitTarget};

use super::Span;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Call {
    pub id: CallId,
    pub time: Span,
    pub tid: u32,
    /// An index into [`Trace::signatures`](super::Trace::signatures).
    pub signature: u32,
}

/// What many calls have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature {
    pub name: NameId,
    pub class: CallClass,
    /// Absent if it never returned.
    pub status: Option<u32>,
    pub stream: Option<StreamId>,
    pub event: Option<EventHandle>,
    pub waits_for: Option<WaitTarget>,
    pub stack: Option<StackId>,
    /// The call was not observed in its operator, and has the stack of one like it that was.
    pub is_stack_carried: bool,
}

impl Signature {
    #[inline(always)]
    pub(super) fn new(call: &warplens_record::Call, stack: Option<StackId>) -> Self {
        let warplens_record::Call { name, class, status, stream, event, waits_for, .. } = *call;
        Self {
            name,
            class,
            status: Some(status),
            stream,
            event,
            waits_for,
            stack,
            is_stack_carried: false,
        }
    }

    pub fn has_failed(&self) -> bool {
        self.status.is_some_and(|status| status != 0)
    }
}

/// The calls are in order of id, and ids are consecutive but for the calls that are missing. That
/// leaves little to search.
#[inline]
pub fn position(calls: &[Call], id: CallId) -> Option<usize> {
    let from_first = id.0.checked_sub(calls.first()?.id.0)? as usize;
    if calls.get(from_first).is_some_and(|call| call.id == id) {
        return Some(from_first);
    }
    let from_last = calls.last()?.id.0.checked_sub(id.0)? as usize;
    let last = calls.len() - 1;
    let (a, b) = (last.saturating_sub(from_last), from_first.min(last));
    let found = calls[a.min(b)..=a.max(b)].binary_search_by_key(&id, |call| call.id);
    found.ok().map(|index| a.min(b) + index)
}

#[inline]
pub fn find_call(calls: &[Call], id: CallId) -> Option<&Call> {
    position(calls, id).map(|index| &calls[index])
}
