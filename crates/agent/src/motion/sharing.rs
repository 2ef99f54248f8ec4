//! Notes when device memory may be read by something that the recording does not show.

use std::sync::atomic::{AtomicBool, Ordering};

use warplens_record::Event;

use crate::interpose::{Call, binary, calls_so_far};
use crate::session::Session;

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

static HAS_NETWORK: AtomicBool = AtomicBool::new(false);

/// For a call that shares device memory with another process or device.
pub fn share(call: &Call) {
    record_unseen_access(call.session);
}

/// The program has called a function that the agent does not know.
pub fn lose_track(session: &Session) {
    session.motion.contents.stop();
    record_unseen_access(session);
}

/// Comes as a library is loaded. At the exit of a forked child, the loader's lock may be held for good.
pub fn look_for_networks() {
    let is_direct = |name: &[u8]| DIRECT_ACCESS.iter().any(|it| name.starts_with(it.as_bytes()));
    HAS_NETWORK.fetch_or(binary::any_is_named(is_direct), Ordering::Relaxed);
}

/// Comes as the process ends, when it has loaded all that it will.
pub fn record_networks(session: &Session) {
    if calls_so_far() > 0 && HAS_NETWORK.load(Ordering::Relaxed) {
        record_unseen_access(session);
    }
}

pub fn record_unseen_access(session: &Session) {
    if !session.motion.has_unseen_access.swap(true, Ordering::Relaxed) {
        session.record(Event::UnseenAccess);
    }
}
