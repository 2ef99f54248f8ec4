//! What the agent keeps for each CUDA context, and forgets with it.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use warplens_record::{Device, Event};

use super::kernel::Kernel;
use super::peers::Attachment;
use super::{Call, Cuda, Request};
use crate::driver::{self, ContextHandle};
use crate::guest::OrLog;

pub struct Context {
    pub handle: ContextHandle,
    pub device: Device,
    /// Its kernels, by the handle that the program launches them with.
    pub(super) kernels: RwLock<FxHashMap<usize, Arc<Kernel>>>,
    may_block: AtomicBool,
    pub attachment: Attachment,
}

impl Context {
    /// Whether it has been given work that is not known to finish without the host's help.
    pub fn may_block(&self) -> bool {
        self.may_block.load(Ordering::Relaxed)
    }

    pub(super) fn expect_blocking(&self) {
        self.may_block.store(true, Ordering::Relaxed);
    }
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

impl Cuda {
    /// The calling thread's context. Its device is recorded the first time.
    pub fn current_context(&self) -> Option<Arc<Context>> {
        let handle = ContextHandle::current()?;
        if let Some(context) = self.contexts.get(handle) {
            return Some(context);
        }
        let device = driver::current_device().or_log("describe the current device")?;
        let mut live = self.contexts.live.write();
        if !live.values().any(|context| context.device == device) {
            self.sink.record(Event::Device(device.clone()));
        }
        let new = || Context {
            handle,
            device,
            kernels: Default::default(),
            may_block: false.into(),
            attachment: Default::default(),
        };
        Some(live.entry(handle).or_insert_with(|| Arc::new(new())).clone())
    }

    /// The ordinal of the current context's device. It takes no lock if that context was asked about last.
    #[inline]
    fn current_ordinal(&self) -> Option<u32> {
        thread_local! {
            static LATEST: Cell<Option<((u64, ContextHandle), u32)>> = const { Cell::new(None) };
        }
        let key = (self.generation.load(Ordering::Relaxed), ContextHandle::current()?);
        LATEST.set(
            LATEST
                .get()
                .filter(|(latest, _)| *latest == key)
                .or_else(|| Some((key, self.current_context()?.device.ordinal))),
        );
        Some(LATEST.get()?.1)
    }

    /// The ordinal of a context's device, or of the current one's. Absent for a context that has not
    /// been current in any of the program's calls so far.
    pub(super) fn device_of(&self, handle: Option<ContextHandle>) -> Option<u32> {
        let Some(handle) = handle else { return self.current_ordinal() };
        let current = || self.current_context().filter(|it| it.handle == handle);
        Some(self.contexts.get(handle).or_else(current)?.device.ordinal)
    }
}

impl Contexts {
    /// Absent once the context has ended.
    pub fn get(&self, handle: ContextHandle) -> Option<Arc<Context>> {
        self.live.read().get(&handle).cloned()
    }

    /// The current context's handle, unless the program has only one, which takes no driver call.
    #[inline]
    pub fn distinguish(&self) -> Option<ContextHandle> {
        if self.has_only_one.load(Ordering::Relaxed) { None } else { ContextHandle::current() }
    }

    #[inline]
    pub fn has_only_one(&self) -> bool {
        self.has_only_one.load(Ordering::Relaxed)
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
        let contexts = &call.cuda.contexts;
        let mut primary = contexts.primary.lock();
        primary.insert(call.int(1), ContextHandle(handle));
        let is_alone = primary.len() == 1 && !contexts.has_created.load(Ordering::Relaxed);
        contexts.has_only_one.store(is_alone, Ordering::Relaxed);
        drop(primary);
        call.announce(Request::NewContext(ContextHandle(handle)));
    }
}

pub fn create(call: &Call) {
    note_another(call);
    if let Some(handle) = call.forward_for_handle() {
        call.announce(Request::NewContext(ContextHandle(handle)));
    }
}

fn note_another(call: &Call) {
    let contexts = &call.cuda.contexts;
    let _no_retain = contexts.primary.lock();
    contexts.has_created.store(true, Ordering::Relaxed);
    contexts.has_only_one.store(false, Ordering::Relaxed);
}

pub fn create_green(call: &Call) {
    call.cuda.contexts.has_green.store(true, Ordering::Relaxed);
    note_another(call);
}

/// Libraries retain and release the primary context freely; only the last release ends it.
pub fn release_primary(call: &Call) {
    let has_ended = || !driver::primary_context_is_active(call.int(0));
    end(call, call.cuda.contexts.primary(call), Some(&has_ended));
}

pub fn reset_primary(call: &Call) {
    end(call, call.cuda.contexts.primary(call), None);
}

pub fn destroy(call: &Call) {
    end(call, Some(ContextHandle(call.word(0))), None);
}

/// `has_ended` is for a call that may succeed without ending the context.
fn end(call: &Call, handle: Option<ContextHandle>, has_ended: Option<&dyn Fn() -> bool>) {
    let cuda = call.cuda;
    let context = handle.and_then(|handle| cuda.contexts.get(handle));
    let request =
        Request::EndContext { context: context.as_deref(), is_certain: has_ended.is_none() };
    call.announce_with(request, &|| {
        if call.forward()
            && let Some(context) = &context
            && has_ended.is_none_or(|has_ended| has_ended())
        {
            // The driver has freed the context's modules and memory, the agent's too.
            cuda.contexts.live.write().remove(&context.handle);
            cuda.outdate_handles();
            cuda.streams.outdate();
            cuda.graphs.forget();
        }
    });
}

/// For a call that queues work which may wait for the host.
pub fn may_block(call: &Call) {
    call.cuda.current_context().inspect(|context| context.expect_blocking());
}
