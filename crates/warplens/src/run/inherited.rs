//! What warplens inherited and the program must inherit too, though Rust's start-up code changes it.

use std::ffi::c_int;
use std::sync::OnceLock;

/// Rust ignores the first, and resets it for a child. Ignoring the second would discard the
/// program's exit status.
const SIGNALS: [c_int; 2] = [libc::SIGPIPE, libc::SIGCHLD];

#[derive(Clone, Copy, Default)]
pub struct Inherited {
    is_ignored: [bool; SIGNALS.len()],
    /// Of the three standard descriptors, which Rust opens on `/dev/null` if they are closed.
    is_closed: [bool; 3],
}

static AT_START: OnceLock<Inherited> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn read() {
        // SAFETY: both calls only ask, and the first writes one struct.
        AT_START.get_or_init(|| unsafe {
            let is_ignored = |signal| {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(signal, std::ptr::null(), &mut action);
                action.sa_sigaction == libc::SIG_IGN
            };
            let is_closed = |descriptor| libc::fcntl(descriptor, libc::F_GETFD) < 0;
            Inherited { is_ignored: SIGNALS.map(is_ignored), is_closed: [0, 1, 2].map(is_closed) }
        });
    }
    read
};

impl Inherited {
    pub fn at_start() -> Self {
        AT_START.get().copied().unwrap_or_default()
    }

    /// # Safety
    /// It is called between `fork` and `exec`.
    pub unsafe fn restore(self) {
        // SAFETY: both calls are allowed there, and nothing else will use the descriptors.
        unsafe {
            for (signal, _) in SIGNALS.into_iter().zip(self.is_ignored).filter(|it| it.1) {
                libc::signal(signal, libc::SIG_IGN);
            }
            for (descriptor, _) in (0..).zip(self.is_closed).filter(|it| it.1) {
                libc::close(descriptor);
            }
        }
    }
}
