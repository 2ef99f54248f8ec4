//! Tells the machine code that the agent has loaded from the program's.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use twox_hash::XxHash3_64;
use warplens_ptx::extract::cubin;

static LOADED: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

/// A hash of a cubin, without any padding after it.
pub fn cubin_id(bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot(cubin::size(bytes).and_then(|size| bytes.get(..size)).unwrap_or(bytes))
}

pub(super) fn note(cubin: &[u8]) {
    LOADED.lock().insert(cubin_id(cubin));
}

pub fn is_own_cubin(id: u64) -> bool {
    LOADED.lock().contains(&id)
}
