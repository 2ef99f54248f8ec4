//! Facts about the process that the agent lives in.

use std::os::unix::fs::MetadataExt;
use std::time::{SystemTime, UNIX_EPOCH};

use warplens_record::{Placement, Process, host_name, masked_command, now_ns};

/// For a process that no known launcher has placed among others.
const RANK_VARIABLES: [&str; 6] =
    ["RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "SLURM_PROCID"];

pub fn describe() -> Process {
    let lone_rank =
        || RANK_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok());
    Process {
        pid: std::process::id(),
        host: host_name(),
        rank: Placement::from_environment().map(|placement| placement.rank).or_else(lone_rank),
        command: masked_command(std::env::args_os()),
        start_ns: now_ns(),
        start_unix_ns: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos()
            as u64,
    }
}

/// Whether the main thread has left by `pthread_exit`, and only the caller and the writing thread
/// remain.
pub fn are_only_ours_left() -> bool {
    // The links are `.`, `..`, the main thread's remains and those two.
    std::fs::read_link("/proc/self/exe").is_err()
        && std::fs::metadata("/proc/self/task").is_ok_and(|threads| threads.nlink() == 5)
}
