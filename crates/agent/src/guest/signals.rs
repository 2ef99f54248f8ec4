//! Keeps the signals that the agent's work raises away from the program.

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
