//! The driver call that a thread is in. A call is recorded when it returns, so without this a
//! program that hangs would show nothing of the call that it hangs in.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, fence};

use crate::{Call, CallClass, CallId, Event, KernelId, NameId, Timed};

/// Only its thread writes to it. It has a cache line of its own, as that happens at every call.
#[repr(C, align(64))]
pub struct OpenCall {
    /// 0 while no thread has the slot.
    tid: AtomicU32,
    name: AtomicU32,
    /// One more than the id of the kernel that it launches, if any.
    kernel: AtomicU32,
    class: AtomicU8,
    /// 0 between calls.
    id: AtomicU64,
    start_ns: AtomicU64,
}

impl OpenCall {
    pub fn try_claim(&self, tid: u32) -> bool {
        self.tid.compare_exchange(0, tid, Acquire, Relaxed).is_ok()
    }

    pub fn release(&self) {
        self.end();
        self.tid.store(0, Release);
    }

    #[inline(always)]
    pub fn begin(
        &self,
        id: CallId,
        name: NameId,
        class: CallClass,
        kernel: Option<KernelId>,
        start_ns: u64,
    ) {
        self.class.store(class as u8, Release);
        self.kernel.store(kernel.map_or(0, |kernel| kernel.0.wrapping_add(1)), Release);
        self.name.store(name.0, Release);
        self.start_ns.store(start_ns, Release);
        self.id.store(id.0, Release);
    }

    #[inline(always)]
    pub fn end(&self) {
        self.id.store(0, Release);
    }

    /// The thread and its call, if that has lasted `least_ns` by `now_ns`.
    pub fn read(&self, now_ns: u64, least_ns: u64) -> Option<(u32, Event)> {
        let id = self.id.load(Acquire);
        let (tid, name) = (self.tid.load(Relaxed), NameId(self.name.load(Relaxed)));
        let (class, start_ns) = (self.class.load(Relaxed), self.start_ns.load(Relaxed));
        let kernel = self.kernel.load(Relaxed).checked_sub(1).map(KernelId);
        fence(Acquire);
        let duration_ns = now_ns.saturating_sub(start_ns);
        let call = Call::new(CallId(id), name, postcard::from_bytes(&[class]).ok()?);
        let event = Timed::Unfinished { kernel, call }.lasting(start_ns, duration_ns);
        (id != 0 && id == self.id.load(Relaxed) && duration_ns >= least_ns).then_some((tid, event))
    }
}
