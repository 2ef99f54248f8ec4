//! Runs the program so that signals act on it, as if warplens were not in between.

use std::io;
use std::mem::zeroed;
use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitCode};
use std::ptr::null_mut;
use std::time::Duration;

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, c_int, sigset_t};
use rustix::process::{Resource, Rlimit};
use warplens_record::Exit;

use super::inherited::Inherited;

/// Job schedulers warn with the second row, which would otherwise end warplens.
#[rustfmt::skip]
const HELD: [c_int; 9] = [
    SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP,
    libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM, libc::SIGXCPU,
];

/// From its making on, signals wait for [`Signals::run`] in place of ending warplens. They are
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
        let (mask, inherited) = (self.original_mask, Inherited::at_start());
        // SAFETY: both calls may be made between `fork` and `exec`.
        unsafe {
            command.pre_exec(move || {
                inherited.restore();
                libc::sigprocmask(libc::SIG_SETMASK, &mask, null_mut());
                Ok(())
            });
        }
        self.follow(command.spawn()?.id() as libc::pid_t)
    }

    /// Does the work in a copy of this process, which has no other thread yet.
    pub fn run_apart(&self, work: impl FnOnce()) -> io::Result<Exit> {
        // SAFETY: takes only numbers. A log that outgrows `ulimit -f` must not end either process.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        // SAFETY: the child has all that this thread had, and ends without running our destructors.
        match unsafe { libc::fork() } {
            ..0 => Err(io::Error::last_os_error()),
            0 => {
                // If memory runs out, this is the process to kill, and its core is of no use.
                let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
                forbid_core();
                let has_panicked = catch_unwind(AssertUnwindSafe(work)).is_err();
                // SAFETY: takes only a number.
                unsafe { libc::_exit(has_panicked.into()) }
            }
            child => self.follow(child),
        }
    }

    /// Passes signals on to the child until it has ended.
    fn follow(&self, child: libc::pid_t) -> io::Result<Exit> {
        // SAFETY: the structs are plain data, and the pid is the child's until it has been reaped.
        unsafe {
            let (mut status, mut info): (c_int, libc::siginfo_t) = zeroed();
            loop {
                match libc::waitpid(child, &mut status, libc::WNOHANG) {
                    0 => {}
                    ..0 => return Err(io::Error::last_os_error()),
                    _ if libc::WIFSIGNALED(status) => {
                        return Ok(Exit::Signal(libc::WTERMSIG(status)));
                    }
                    _ => return Ok(Exit::Code(libc::WEXITSTATUS(status))),
                }
                let signal = libc::sigwaitinfo(&self.held, &mut info);
                // The terminal sends its keys to the whole job, so the child has these already.
                let typed = matches!(signal, SIGINT | SIGQUIT) && info.si_code == libc::SI_KERNEL;
                if signal > 0 && signal != SIGCHLD && !typed {
                    libc::kill(child, signal);
                }
            }
        }
    }

    /// Lets Ctrl-C stop this process again. What came so far was meant for the program.
    pub fn release(&self) {
        self.discard_pending();
        // SAFETY: the set is initialised, and the null pointer is optional.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &self.original_mask, null_mut()) };
    }

    fn discard_pending(&self) {
        let now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the set and the timeout are initialised, and the null pointer is optional.
        while unsafe { libc::sigtimedwait(&self.held, null_mut(), &now) } > 0 {}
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

/// Unlike in [`die_by`], the process stays able to read its own files in `/proc`.
fn forbid_core() {
    let none = Rlimit { current: Some(0), maximum: Some(0) };
    let _ = rustix::process::setrlimit(Resource::Core, none);
}

/// Ends warplens as the program ended, so that a shell's loop stops at Ctrl-C.
pub fn die_by(signal: c_int) -> ExitCode {
    // SAFETY: the set is initialised, and nothing is left to clean up.
    unsafe {
        // A core file of warplens could replace the program's, also where a pipe takes it.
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
