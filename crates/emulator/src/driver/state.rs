//! All that the driver remembers. Handles are keys into its tables, never pointers.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use super::function::Function;
use super::graph::{Executable, Graph, Node};
use super::memory::Allocation;
use super::module::{Link, Loaded};
use super::stream::{Event, Stream};
use super::{Error, Status};
use crate::Memory;

pub type Handle = usize;

pub static MEMORY: LazyLock<Arc<Memory>> = LazyLock::new(Arc::default);

#[derive(Default)]
pub struct State {
    pub allocations: FxHashMap<u64, Allocation>,
    pub modules: Table<Loaded>,
    pub functions: Table<Function>,
    pub links: Table<Link>,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
    pub graphs: Table<Graph>,
    pub nodes: Table<Node>,
    pub executables: Table<Executable>,
    /// Of a kernel. As on a GPU, it fails all later work until the device is reset.
    pub fault: Option<Error>,
    /// By kernels; it is written out when the host next waits for the device.
    pub printed: Vec<u8>,
}

/// Never held while a kernel or a callback runs.
pub fn state() -> MutexGuard<'static, State> {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
    STATE.lock()
}

impl State {
    pub fn health(&self) -> Status {
        self.fault.map_or(Ok(()), Err)
    }

    pub fn synchronize(&mut self) -> Status {
        crate::foreign::print(&std::mem::take(&mut self.printed));
        self.health()
    }

    pub fn reset(&mut self) {
        _ = self.synchronize();
        for start in std::mem::take(self).allocations.into_keys() {
            MEMORY.release(start);
        }
    }
}

/// Never the same twice, and clear of the small numbers that name the default streams.
pub fn new_handle() -> Handle {
    static NEXT: AtomicUsize = AtomicUsize::new(0x10000);
    NEXT.fetch_add(16, Ordering::Relaxed)
}

pub struct Table<T>(pub FxHashMap<Handle, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T> Table<T> {
    pub fn add(&mut self, value: T) -> Handle {
        let handle = new_handle();
        self.0.insert(handle, value);
        handle
    }

    pub fn get(&mut self, handle: Handle) -> Result<&mut T, Error> {
        self.0.get_mut(&handle).ok_or(Error::INVALID_HANDLE)
    }

    pub fn remove(&mut self, handle: Handle) -> Result<T, Error> {
        self.0.remove(&handle).ok_or(Error::INVALID_HANDLE)
    }
}
