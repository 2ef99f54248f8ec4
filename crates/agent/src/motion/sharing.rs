//! Notes when device memory may be read by something that the recording does not show.

use std::sync::atomic::{AtomicBool, Ordering};

use warplens_record::Event;
use warplens_symbols::live::LoadedObject;

use super::Motion;

/// Libraries through which a network card or a disk reads device memory without any driver call.
const DIRECT_ACCESS: [&str; 9] = [
    "libibverbs",
    "libfabric",
    "libuct",
    "libcxi",
    "libmpi",
    "libnccl",
    "libnvshmem",
    "libgdrapi",
    "libcufile",
];

/// It belongs to no session, as libraries are loaded before one has started.
static HAS_DIRECT_ACCESS: AtomicBool = AtomicBool::new(false);

/// Is shown each library as it is loaded. The exit would be too late to look: in a forked child, the
/// loader's lock may be held for good.
pub fn note_library(object: LoadedObject) {
    let is_direct = |name: &[u8]| DIRECT_ACCESS.iter().any(|it| name.starts_with(it.as_bytes()));
    HAS_DIRECT_ACCESS.fetch_or(is_direct(object.file_name()), Ordering::Relaxed);
}

impl Motion {
    /// Runs as the process ends, when it has loaded all the libraries that it will.
    pub(super) fn record_direct_access(&self) {
        if self.cuda.calls_so_far() > 0 && HAS_DIRECT_ACCESS.load(Ordering::Relaxed) {
            self.record_unseen_access();
        }
    }

    pub(super) fn record_unseen_access(&self) {
        if !self.has_unseen_access.swap(true, Ordering::Relaxed) {
            self.sink.record(Event::UnseenAccess);
        }
    }
}
