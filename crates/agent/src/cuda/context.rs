//! What the agent keeps for each CUDA context, and forgets with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use warplens_record::{Device, Event};

use super::driver::{self, ContextHandle};
use super::kernel::Kernel;
use super::record_lost_counters;
use crate::interpose::Call;
use crate::session::Session;
use crate::twin::{Counters, Lull};

pub struct Context {
    pub handle: ContextHandle,
    pub device: Device,
    /// By the handle that the program launches them with.
    pub kernels: RwLock<FxHashMap<usize, Arc<Kernel>>>,
    pub counters: Counters,
    pub lull: Lull,
}

#[derive(Default)]
pub struct Contexts {
    live: RwLock<FxHashMap<ContextHandle, Arc<Context>>>,
    primary: Mutex<FxHashMap<u32, ContextHandle>>,
    /// The program has made one primary context and no other, so nothing else can be current.
    has_only_one: AtomicBool,
    has_created: AtomicBool,
    has_green: AtomicBool,
}

impl Contexts {
    pub fn current(&self, session: &Session) -> Option<Arc<Context>> {
        let handle = ContextHandle::current()?;
        if let Some(context) = self.live.read().get(&handle) {
            return Some(context.clone());
        }
        let device = driver::current_device().ok()?;
        let mut live = self.live.write();
        if !live.values().any(|context| context.device == device) {
            session.record(Event::Device(device.clone()));
        }
        let new = || Context {
            handle,
            device,
            kernels: Default::default(),
            counters: Default::default(),
            lull: Default::default(),
        };
        Some(live.entry(handle).or_insert_with(|| Arc::new(new())).clone())
    }

    /// Tells the current context from the others; absent if there are none.
    #[inline]
    pub fn distinguish(&self) -> Option<ContextHandle> {
        if self.has_only_one.load(Ordering::Relaxed) { None } else { ContextHandle::current() }
    }

    #[inline]
    pub fn are_several(&self) -> bool {
        !self.has_only_one.load(Ordering::Relaxed) && self.live.read().len() > 1
    }

    /// Whether the program has made a green context, which has only some of its device.
    #[inline]
    pub fn has_green(&self) -> bool {
        self.has_green.load(Ordering::Relaxed)
    }

    pub fn all(&self) -> Vec<Arc<Context>> {
        self.live.read().values().cloned().collect()
    }

    fn primary(&self, call: &Call) -> Option<ContextHandle> {
        self.primary.lock().get(&call.int(0)).copied()
    }
}

pub fn retain_primary(call: &Call) {
    if let Some(handle) = call.forward_for_handle() {
        let contexts = &call.session.cuda.contexts;
        let mut primary = contexts.primary.lock();
        primary.insert(call.int(1), ContextHandle(handle));
        let is_alone = primary.len() == 1 && !contexts.has_created.load(Ordering::Relaxed);
        contexts.has_only_one.store(is_alone, Ordering::Relaxed);
    }
}

pub fn create(call: &Call) {
    let contexts = &call.session.cuda.contexts;
    let _no_retain = contexts.primary.lock();
    contexts.has_created.store(true, Ordering::Relaxed);
    contexts.has_only_one.store(false, Ordering::Relaxed);
}

pub fn create_green(call: &Call) {
    call.session.cuda.contexts.has_green.store(true, Ordering::Relaxed);
    create(call);
}

/// Libraries retain and release the primary context freely; only the last release ends it.
pub fn release_primary(call: &Call) {
    let handle = call.session.cuda.contexts.primary(call);
    if tear_down(call) && !driver::primary_context_is_active(call.int(0)) {
        forget(call.session, handle);
    }
}

pub fn reset_primary(call: &Call) {
    end(call, call.session.cuda.contexts.primary(call));
}

pub fn destroy(call: &Call) {
    end(call, Some(ContextHandle(call.word(0))));
}

fn end(call: &Call, handle: Option<ContextHandle>) {
    let cuda = &call.session.cuda;
    let context = handle.and_then(|handle| cuda.contexts.live.read().get(&handle).cloned());
    if let Some(context) = context {
        context.counters.wait(call.session, cuda.counter_patience());
    }
    if tear_down(call) {
        forget(call.session, handle);
    }
}

fn tear_down(call: &Call) -> bool {
    let _no_flush = call.session.cuda.teardown.read();
    call.forward()
}

/// The driver has freed the context's modules and memory, ours too.
fn forget(session: &Session, handle: Option<ContextHandle>) {
    let context = handle.and_then(|handle| session.cuda.contexts.live.write().remove(&handle));
    if let Some(context) = context {
        session.cuda.outdate_handles();
        session.cuda.graphs.forget();
        context.counters.harvest(session);
        record_lost_counters(session, &context);
    }
}

/// The call queues work that may wait for the host.
pub fn may_block(call: &Call) {
    if let Some(context) = call.session.cuda.contexts.current(call.session) {
        context.lull.expect_blocking();
    }
}
