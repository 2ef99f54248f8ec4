use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::{Finished, Sandbox, assert_has};

const RUN: &str = "warplens run --emulate --exact -o out --force ./fates";

#[track_caller]
fn assert_whole(sandbox: &Sandbox, launches: u32) {
    let query =
        "select (select count(*) from kernels), (select name from marks), name, end_ns from ranges";
    assert_eq!(sandbox.rows("out", query), [format!("{launches},last,open,")]);
}

#[test]
fn a_program_that_ends_badly_leaves_what_it_did() {
    let sandbox = Sandbox::with_cuda("fates.cu", &[]);
    for (fate, code, line) in [
        ("abort", None, "killed by signal 6"),
        ("kill", None, "killed by signal 9"),
        ("_exit", Some(5), "exited with status 5"),
        ("handler", Some(6), "exited with status 6"),
    ] {
        let run = sandbox.run(&format!("{RUN} {fate}"));
        assert_eq!(run.code, code);
        assert_has(&run.stderr, line);
        assert_eq!(run.stderr.contains("did not end normally"), code.is_none());
        assert_whole(&sandbox, 3);
        if code.is_some() {
            let stores = "select value, estimated from kernel_metrics where metric = 'global_store_requests'";
            assert_eq!(sandbox.rows("out", stores), ["3,0"]);
        }
    }

    let run = sandbox.run(&format!("{RUN} fault"));
    assert_eq!((run.code, run.stdout.as_str()), (Some(7), "cudaErrorIllegalAddress\n"));
    assert_has(&run.stderr, "The GPU faulted with an illegal address");
    assert_whole(&sandbox, 4);
}

/// In a process group of its own, which gets the signal once the program waits.
fn signal_group(sandbox: &Sandbox, line: &str, delay: Duration, signal: i32) -> Child {
    let mut command = sandbox.command(&format!("env --default-signal {line}"));
    command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    std::thread::sleep(delay);
    // SAFETY: the group is our own child's.
    unsafe { libc::killpg(child.id() as i32, signal) };
    child
}

#[test]
fn a_signal_to_warplens_and_the_program_leaves_what_it_did() {
    let sandbox = Sandbox::with_cuda("fates.cu", &[]);
    let line = format!("{RUN} wait");
    let interrupted =
        signal_group(&sandbox, &line, Duration::ZERO, libc::SIGINT).wait_with_output().unwrap();
    assert_eq!(interrupted.status.signal(), Some(libc::SIGINT));
    assert_has(&Finished::from(interrupted).stderr, "killed by signal 2");
    assert_whole(&sandbox, 3);

    let killed =
        signal_group(&sandbox, &line, Duration::ZERO, libc::SIGKILL).wait_with_output().unwrap();
    assert_eq!(Finished::from(killed).reports(), 0);
    assert_has(&sandbox.run("warplens report out").stdout, "The run's end was not recorded");
    assert_whole(&sandbox, 3);
}

#[test]
fn a_hang_is_counted_as_the_call_that_it_is_in_and_named_at_the_top() {
    let sandbox = Sandbox::with_cuda("mishaps.cu", &[]);
    let line = "warplens run --emulate -o out --force ./mishaps hang";
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let run = signal_group(&sandbox, line, Duration::from_secs(2), signal);
        let report = Finished::from(run.wait_with_output().unwrap()).stderr;
        // The emulator runs a kernel inside its launch.
        assert_has(report.lines().nth(1).unwrap(), "Stuck in cuLaunchKernel for the last ");
        assert_has(report.lines().nth(1).unwrap(), "; first unfinished kernel: spin");
        let open = "select name, end_ns - start_ns > 1e9 from calls where status is null";
        assert_eq!(sandbox.rows("out", open), ["cuLaunchKernel,1"]);
    }
}

#[test]
fn an_upload_is_called_unused_only_if_nothing_else_can_have_wanted_it() {
    let sandbox = Sandbox::with_cuda("mishaps.cu", &[]);
    let unused = |program: &str| {
        sandbox
            .command("warplens run --emulate -o out --force sh -c")
            .arg(program)
            .output()
            .unwrap();
        sandbox.rows("out", "select kind from findings where kind = 'unused_copy'").len()
    };
    assert_eq!(unused("./mishaps upload"), 1);
    assert_eq!(unused("./mishaps upload_and_fail"), 0);
    assert_eq!(unused("./mishaps upload_and_fail; true"), 0);
    assert_eq!(unused("./mishaps upload_to_share"), 0);
    assert_eq!(unused("LD_PRELOAD=$LD_PRELOAD:libibverbs.so.1 ./mishaps upload"), 0);
}
