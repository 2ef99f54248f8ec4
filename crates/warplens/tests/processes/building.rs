//! Twins are built beside the program. The emulator is the driver, and a script stands in for `ptxas`.

use std::path::Path;
use std::process::Stdio;

use crate::{Finished, Sandbox, assert_has, source, wait_until};

const SECTORS: &str = "select replace(kernel, '(float*)', ''), value from kernel_metrics
    where metric = 'global_store_sectors' order by kernel";

/// The stand-in never finishes one kernel, and refuses another.
fn run(slow: &str, refused: &str) -> (Sandbox, Finished) {
    let sandbox = Sandbox::new();
    sandbox.nvcc("building/once.cu", "once", &[]);
    let mut command = sandbox.command("warplens run --emulate -o out ./once");
    command
        .env("WARPLENS_PTXAS", source("building/ptxas.sh"))
        .env("SLOW_PIDS", sandbox.path("pids"));
    let run = Finished::from(
        command.env("SLOW_KERNEL", slow).env("REFUSED_KERNEL", refused).output().unwrap(),
    );
    assert_eq!((run.code, &*run.stdout), (Some(0), "6\n"));
    (sandbox, run)
}

#[test]
fn kernels_that_run_once_are_counted_though_no_timed_launch_waits() {
    let (sandbox, _) = run("absent", "absent");
    assert_eq!(sandbox.rows("out", SECTORS), ["first,4", "second,8", "third,32"]);
}

#[test]
fn what_the_assembler_refuses_is_left_to_the_driver() {
    let (sandbox, _) = run("absent", "second");
    assert_eq!(sandbox.rows("out", SECTORS), ["first,4", "second,8", "third,32"]);
}

#[test]
fn a_build_that_takes_too_long_is_named_and_ends_with_the_run() {
    let (sandbox, run) = run("second", "absent");
    assert_eq!(sandbox.rows("out", SECTORS), ["first,4", "third,32"]);
    assert_has(
        &run.stderr,
        "Not probed: second: its probed build was not ready in time; `--exact`",
    );
    for pid in std::fs::read_to_string(sandbox.path("pids")).unwrap().lines() {
        // A process that has ended has no program, even before it is reaped.
        wait_until(|| !Path::new("/proc").join(pid).join("exe").exists());
    }
}

#[test]
fn a_kernel_with_a_loop_is_also_built_for_the_usual_warp_width_and_counted_at_any() {
    let sandbox = Sandbox::new();
    sandbox.nvcc("building/looping.cu", "looping", &[]);
    let mut command = sandbox.command("warplens run --emulate -o out ./looping");
    command.env("WARPLENS_PTXAS", source("building/ptxas.sh"));
    command.env("SLOW_KERNEL", "absent").env("REFUSED_KERNEL", "absent");
    let log = sandbox.path("log");
    let mut run = command.env("WARPLENS_DEBUG", &log).stdin(Stdio::piped()).spawn().unwrap();
    let has_guess = |kernel: &str| {
        let line = format!("built {kernel} for the warp width Some(32)");
        std::fs::read_to_string(&log).is_ok_and(|text| text.contains(&line))
    };
    wait_until(|| has_guess("full") && has_guess("partial"));
    assert!(!has_guess("straight"));
    assert!(run.wait().unwrap().success());
    assert_eq!(sandbox.rows("out", SECTORS), ["full,40", "partial,25", "straight,4"]);
}
