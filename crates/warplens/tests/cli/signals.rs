use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::ptr::{null, null_mut};

use crate::{Sandbox, assert_has};

/// Returns once the program has printed its first line.
fn start(command: &mut Command) -> Child {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

fn sleeper(sandbox: &Sandbox) -> Command {
    sandbox.command(&["run", "--", "sh", "-c", "echo ready; exec sleep 20"])
}

fn assert_reports_then_dies_by(child: Child, signal: i32) {
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(signal));
    assert_has(&String::from_utf8_lossy(&output.stderr), &format!("killed by signal {signal}"));
}

#[test]
fn signals_sent_to_warplens_are_forwarded() {
    let sandbox = Sandbox::new();
    for signal in [libc::SIGTERM, libc::SIGUSR1] {
        let child = start(&mut sleeper(&sandbox));
        // SAFETY: the pid is our own child's.
        unsafe { libc::kill(child.id() as i32, signal) };
        assert_reports_then_dies_by(child, signal);
    }
}

#[test]
fn ctrl_c_at_a_terminal_ends_the_program_and_the_report_still_prints() {
    let (mut keyboard, mut terminal) = (0, 0);
    // SAFETY: `openpty` gives two new descriptors, which nothing else owns.
    let (mut keyboard, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut keyboard, &mut terminal, null_mut(), null(), null()), 0);
        (File::from_raw_fd(keyboard), File::from_raw_fd(terminal))
    };
    let sandbox = Sandbox::new();
    let mut command = sleeper(&sandbox);
    // SAFETY: these calls may be made between `fork` and `exec`.
    unsafe {
        command.stdin(terminal).pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::setsid();
            libc::ioctl(0, libc::TIOCSCTTY, 0);
            Ok(())
        });
    }
    let child = start(&mut command);
    keyboard.write_all(b"\x03").unwrap();
    assert_reports_then_dies_by(child, libc::SIGINT);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    sandbox.compile("silent", "int main(void) { return 4; }", &["-static"]);
    for (arguments, code) in [(&["run", "-o", "out", "./silent"][..], 4), (&["report", "out"], 0)] {
        let (_, pipe) = std::io::pipe().unwrap();
        let status =
            sandbox.command(arguments).stdout(pipe.try_clone().unwrap()).stderr(pipe).status();
        assert_eq!(status.unwrap().code(), Some(code));
    }
}
