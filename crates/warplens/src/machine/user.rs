//! Who runs warplens, and whether the program's processes may come to be someone else.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::thread::{CapabilitySet, capabilities};

pub fn id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// `sudo` and `su` do not count: the loader takes `LD_PRELOAD` away from those.
pub fn may_change() -> bool {
    id() == 0 || capabilities(None).is_ok_and(|own| own.permitted.contains(CapabilitySet::SETUID))
}

/// Whether every user may enter the directory.
pub fn can_anyone_reach(directory: &Path) -> bool {
    let is_open = |part: &Path| part.metadata().is_ok_and(|part| part.mode() & 0o001 != 0);
    directory.ancestors().all(is_open)
        && directory.canonicalize().is_ok_and(|it| it.ancestors().all(is_open))
}
