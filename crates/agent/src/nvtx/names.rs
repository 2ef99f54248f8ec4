//! Names for threads, streams and categories. They are kept whether or not capture is on.

use warplens_record::{Annotation, Named, tid};

use super::arguments::{Domain, field};
use super::thread::Invocation;
use crate::guest::as_agent;

const RESOURCE_BYTES: usize = 32;

/// `identifierType`: a class in the upper half, and an index.
const NATIVE_THREAD: u32 = 0x1_0003;
const POSIX_THREAD: u32 = 0x1_0004;
const DRIVER_STREAM: u32 = 0x4_0003;
const RUNTIME_STREAM: u32 = 0x5_0001;

/// The default stream, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD`.
const LAST_BUILT_IN_STREAM: usize = 2;

impl Invocation<'_> {
    fn name(&self, named: Named, name: Option<String>) {
        if let Some(name) = name {
            self.record(Annotation::Name(Box::new(named), name));
        }
    }

    pub fn name_category(&self, domain: Domain, number: u32, name: Option<String>) {
        self.name(
            Named::Category { domain: domain.map(|domain| domain.text.into()), number },
            name,
        );
    }

    /// Programs often pass `pthread_self()` where the kernel's id is meant.
    pub fn name_thread(&self, id: u32, name: Option<String>) {
        // SAFETY: takes no arguments and cannot fail.
        let posix = unsafe { libc::pthread_self() };
        self.name(Named::Thread(if id == posix as u32 { tid() } else { id }), name);
    }

    pub fn name_stream(&mut self, handle: usize, name: Option<String>) {
        let is_plausible =
            handle <= LAST_BUILT_IN_STREAM || self.thread.memory.bytes(handle, 8).is_some();
        let id = is_plausible.then(|| as_agent(|| self.nvtx.cuda.tracer()?.stream_number(handle)));
        self.name(Named::Stream { id: id.flatten(), handle: handle as u64 }, name);
    }

    /// Takes a name from an `nvtxResourceAttributes_t`.
    pub fn name_resource(&mut self, address: usize) {
        let bytes = self.versioned(address, RESOURCE_BYTES);
        let word = |offset| u32::from_ne_bytes(field(bytes, offset));
        let pointer = |offset| usize::from_ne_bytes(field(bytes, offset));
        let name = self.text(word(16), pointer(24));
        match word(4) {
            NATIVE_THREAD | POSIX_THREAD => self.name_thread(pointer(8) as u32, name),
            DRIVER_STREAM | RUNTIME_STREAM => self.name_stream(pointer(8), name),
            _ => {}
        }
    }
}
