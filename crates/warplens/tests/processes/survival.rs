use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};

use warplens_testkit::nvcc;

use crate::{Finished, Sandbox, assert_has, source};

const RUN: &str = "warplens run --emulate --exact -o out --force ./fates";

fn with_fates() -> Sandbox {
    let sandbox = Sandbox::new();
    nvcc(&source("fates.cu"), &sandbox.path("fates"), &["-cudart", "shared"]);
    sandbox
}

#[track_caller]
fn assert_whole(sandbox: &Sandbox, launches: u32) {
    let query =
        "select (select count(*) from kernels), (select name from marks), name, end_ns from ranges";
    assert_eq!(sandbox.rows("out", query), [format!("{launches},last,open,")]);
}

#[test]
fn a_program_that_ends_badly_leaves_what_it_did() {
    let sandbox = with_fates();
    for (fate, code, line) in [
        ("abort", None, "killed by signal 6"),
        ("kill", None, "killed by signal 9"),
        ("_exit", Some(5), "exited with status 5"),
        ("handler", Some(6), "exited with status 6"),
    ] {
        let run = sandbox.run(&format!("{RUN} {fate}"));
        assert_eq!(run.code, code);
        assert_has(&run.stderr, line);
        assert_has(&run.stderr, "did not end normally");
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
fn signal_group(sandbox: &Sandbox, signal: i32) -> Child {
    let mut command = sandbox.command(&format!("env --default-signal {RUN} wait"));
    command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    // SAFETY: the group is our own child's.
    unsafe { libc::killpg(child.id() as i32, signal) };
    child
}

#[test]
fn a_signal_to_warplens_and_the_program_leaves_what_it_did() {
    let sandbox = with_fates();
    let interrupted = signal_group(&sandbox, libc::SIGINT).wait_with_output().unwrap();
    assert_eq!(interrupted.status.signal(), Some(libc::SIGINT));
    assert_has(&Finished::from(interrupted).stderr, "killed by signal 2");
    assert_whole(&sandbox, 3);

    let killed = signal_group(&sandbox, libc::SIGKILL).wait_with_output().unwrap();
    assert_eq!(Finished::from(killed).reports(), 0);
    assert_has(&sandbox.run("warplens report out").stdout, "The run's end was not recorded");
    assert_whole(&sandbox, 3);
}

#[test]
fn a_recording_that_cannot_grow_counts_what_it_lost_and_keeps_the_rest() {
    let sandbox = Sandbox::new();
    sandbox.compile("cc", "marks.c", "-o marks");
    let run = sandbox.run("warplens run -o out prlimit --fsize=300000 ./marks 200000");
    assert_eq!((run.code, run.stdout.as_str()), (Some(0), "done\n"));
    let lost = run.stderr.lines().find_map(|line| line.strip_prefix("Lost ")?.split(' ').next());
    let kept = &sandbox.rows("out", "select count(*) from marks")[0];
    assert_eq!(lost.unwrap().parse::<u32>().unwrap() + kept.parse::<u32>().unwrap(), 200_000);
}
