//! Finds out whether this process may use a GPU's counters, without asking CUPTI.
//!
//! After some failures CUPTI shuts down altogether, and kernels lose their times too. So the agent
//! does not try what it can know to be refused.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;

use memmap2::{Advice, MmapOptions, MmapRaw};
use warplens_record::Uuid;

use crate::guest::OrLog;

pub const FORBIDDEN: &str = "the driver keeps them for administrators: run with CAP_SYS_ADMIN, or \
    load the `nvidia` module with NVreg_RestrictProfilingToAdminUsers=0";
pub const BUSY: &str =
    "another process is using them: stop any other profiler, and pause DCGM's profiling";

const CAP_SYS_ADMIN: u32 = 21;
const CAP_PERFMON: u32 = 38;

pub fn is_forbidden() -> bool {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    forbids(&read("/proc/driver/nvidia/params"), &read("/proc/self/status"))
}

fn forbids(driver_parameters: &str, process_status: &str) -> bool {
    let field = |text: &str, name| {
        u64::from_str_radix(text.lines().find_map(|line| line.strip_prefix(name))?.trim(), 16).ok()
    };
    let is_unprivileged =
        |capabilities| capabilities & (1 << CAP_SYS_ADMIN | 1 << CAP_PERFMON) == 0;
    field(driver_parameters, "RmProfilingAdminOnly:") == Some(1)
        && field(process_status, "CapEff:").is_some_and(is_unprivileged)
}

/// Keeps this user's other profiled processes off a GPU's counters, which serve one at a time.
pub struct DeviceLock {
    /// A mapping keeps the file's lock, and unlike a descriptor the program cannot close it.
    _mapping: Option<MmapRaw>,
}

impl DeviceLock {
    /// Absent if another process has it. Where no lock can be made, each process gets one.
    pub fn take(gpu: Option<Uuid>) -> Option<Self> {
        let Some(file) = gpu.and_then(open_lock_file) else { return Some(Self { _mapping: None }) };
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return None;
        }
        let mapping = MmapOptions::new().len(1).map_raw_read_only(&file);
        let mapping = mapping.and_then(|it| it.advise(Advice::DontFork).map(|()| it));
        Some(Self { _mapping: mapping.or_log("keep the lock on the counters") })
    }
}

fn open_lock_file(gpu: Uuid) -> Option<File> {
    // SAFETY: it takes nothing and cannot fail.
    let user = unsafe { libc::geteuid() };
    let path = std::env::temp_dir().join(format!("warplens-{user}-{gpu}.lock"));
    let mut options = File::options();
    options.read(true).write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    options.open(path).or_log("open the lock on the counters")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_restricted_driver_and_a_process_without_either_capability_forbid_counters() {
        let (open, restricted) = ("RmProfilingAdminOnly: 0\n", "A: 2\nRmProfilingAdminOnly: 1\n");
        let (container_root, perfmon) =
            ("CapEff:\t00000000a80425fb\n", "CapEff:\t0000004000000000");
        assert!(forbids(restricted, container_root));
        assert!(!forbids(restricted, perfmon) && !forbids(restricted, "CapEff:\t200000"));
        assert!(!forbids(open, container_root) && !forbids("", container_root));
    }
}
