//! Facts about the process that the agent lives in, and threads of the agent's own.

use std::ffi::{c_int, c_void};
use std::os::unix::fs::MetadataExt;
use std::time::{SystemTime, UNIX_EPOCH};

use warplens_record::{Placement, Process, host_name, masked_command, now_ns, without_signals};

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

/// Starts a thread that takes none of the program's signals, and whose calls are not recorded.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> std::io::Result<std::thread::Thread> {
    let life = || _ = crate::guest::enter(|| crate::interpose::as_agent(work));
    let thread =
        without_signals(|| std::thread::Builder::new().name("warplens".into()).spawn(life));
    thread.map(|handle| handle.thread().clone())
}

/// Whether the main thread has left by `pthread_exit`, and only the caller and the writing thread
/// remain.
pub fn are_only_ours_left() -> bool {
    // The links are `.`, `..`, the main thread's remains and those two.
    std::fs::read_link("/proc/self/exe").is_err()
        && std::fs::metadata("/proc/self/task").is_ok_and(|threads| threads.nlink() == 5)
}

/// For work that writes to a cache, ours or the driver's. A file that outgrows `ulimit -f` raises
/// `SIGXFSZ`, which would kill the program.
pub fn without_size_signal<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are initialised by the calls that first use them.
    let (signal, was_blocked) = unsafe {
        let (mut signal, mut previous) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigemptyset(&mut signal);
        libc::sigaddset(&mut signal, libc::SIGXFSZ);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signal, &mut previous);
        (signal, libc::sigismember(&previous, libc::SIGXFSZ) == 1)
    };
    let result = work();
    if !was_blocked {
        // SAFETY: the set and the timeout are initialised, and the null pointers are optional.
        unsafe {
            libc::sigtimedwait(&signal, std::ptr::null_mut(), &std::mem::zeroed());
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &signal, std::ptr::null_mut());
        }
    }
    result
}

/// Whether the bytes are a read-only part of a loaded binary, and so stay as they are.
pub fn is_in_binary(bytes: &[u8]) -> bool {
    unsafe extern "C" fn holds(
        binary: *mut libc::dl_phdr_info,
        _: usize,
        bytes: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and `bytes` is the slice given below.
        let (binary, bytes) = unsafe { (&*binary, *bytes.cast::<&[u8]>()) };
        // SAFETY: the description has this many program headers.
        let segments =
            unsafe { std::slice::from_raw_parts(binary.dlpi_phdr, binary.dlpi_phnum.into()) };
        let offset = (bytes.as_ptr() as u64).wrapping_sub(binary.dlpi_addr);
        let mut read_only =
            segments.iter().filter(|s| s.p_type == libc::PT_LOAD && s.p_flags & libc::PF_W == 0);
        read_only
            .any(|segment| (segment.p_vaddr..segment.p_vaddr + segment.p_memsz).contains(&offset))
            .into()
    }
    // SAFETY: `holds` only reads the slice, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(holds), (&raw const bytes).cast_mut().cast()) != 0 }
}
