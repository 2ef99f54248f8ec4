//! Runs the program so that signals act on it, as if warplens were not in between.

use std::io;
use std::mem::zeroed;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode};
use std::ptr::null_mut;
use std::time::Duration;

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int, sigset_t};
use warplens_record::Exit;

/// Job schedulers warn with the user signals, which would otherwise end warplens.
const HELD: [c_int; 7] = [SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2];

/// While this lives, signals wait for [`Signals::run`] in place of ending warplens. They are
/// blocked, not handled, so the program inherits which ones are ignored, as under `nohup`.
pub struct Signals {
    held: sigset_t,
    original_mask: sigset_t,
}

impl Signals {
    pub fn hold() -> Self {
        let mut signals = Self { held: set_of(&HELD), original_mask: set_of(&[]) };
        // SAFETY: both sets are initialised. An ignored `SIGCHLD` would discard the exit status.
        unsafe {
            libc::signal(SIGCHLD, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_BLOCK, &signals.held, &mut signals.original_mask);
        }
        signals
    }

    /// Fails only if the program cannot be started.
    pub fn run(&self, command: &mut Command) -> io::Result<Exit> {
        let mask = self.original_mask;
        // SAFETY: `sigprocmask` may be called between `fork` and `exec`.
        unsafe {
            command.pre_exec(move || {
                libc::sigprocmask(libc::SIG_SETMASK, &mask, null_mut());
                Ok(())
            });
        }
        let mut child = command.spawn()?;
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status
                    .signal()
                    .map_or(Exit::Code(status.code().unwrap_or(1)), Exit::Signal));
            }
            // SAFETY: `info` is plain data, and the pid is still the child's, as it is not reaped.
            unsafe {
                let mut info: libc::siginfo_t = zeroed();
                let signal = libc::sigwaitinfo(&self.held, &mut info);
                // The terminal sends its keys to the whole job, so the program has these already.
                let typed = matches!(signal, SIGINT | SIGQUIT) && info.si_code == libc::SI_KERNEL;
                if signal > 0 && signal != SIGCHLD && !typed {
                    libc::kill(child.id() as libc::pid_t, signal);
                }
            }
        }
    }

    /// Sleeps, and tells whether a signal came that asks for the end.
    pub fn interrupt_pause(&self, time: Duration) -> bool {
        let time =
            libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() };
        let ending = set_of(&[SIGINT, SIGQUIT, SIGTERM, SIGHUP]);
        // SAFETY: the set and the timeout are initialised, and the null pointer is optional.
        unsafe { libc::sigtimedwait(&ending, null_mut(), &time) > 0 }
    }
}

impl Drop for Signals {
    /// Discards what was meant for the program, then lets Ctrl-C stop warplens again.
    fn drop(&mut self) {
        let now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the sets and the timeout are initialised, and the null pointers are optional.
        unsafe {
            while libc::sigtimedwait(&self.held, null_mut(), &now) > 0 {}
            libc::sigprocmask(libc::SIG_SETMASK, &self.original_mask, null_mut());
        }
    }
}

/// Ends warplens as the program ended, so that a shell's loop stops at Ctrl-C.
pub fn die_by(signal: c_int) -> ExitCode {
    // SAFETY: the set is initialised, and nothing is left to clean up.
    unsafe {
        // A core file of warplens could replace the program's.
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        libc::signal(signal, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_UNBLOCK, &set_of(&[signal]), null_mut());
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}

fn set_of(signals: &[c_int]) -> sigset_t {
    // SAFETY: a set is plain data, and `sigemptyset` initialises it.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}
