//! Functions of a newer CUDA than the emulator's, and of a newer one than warplens knows.

use warplens_testkit::other_cuda_versions;

use crate::{Finished, Sandbox, assert_has};

const PROBED: &str = "select name, probed from kernels order by call_id";

/// With `newer_driver.c` as the driver, over a copy of the emulator that has another name.
fn with_newer_driver() -> Sandbox {
    let sandbox = Sandbox::new();
    let preloads = sandbox.run("warplens run -q --emulate printenv LD_PRELOAD").stdout;
    let path = preloads.split(':').find(|path| path.ends_with("libcuda.so.1")).unwrap();
    let mut emulator = std::fs::read(path).unwrap();
    let name = emulator.windows(13).position(|bytes| bytes == b"libcuda.so.1\0").unwrap();
    emulator[name..][..7].copy_from_slice(b"libemul");
    std::fs::write(sandbox.path("libemul.so.1"), emulator).unwrap();

    let header = other_cuda_versions().join("cu13/include/cuda.h");
    std::fs::copy(header, sandbox.path("cuda.h")).unwrap();
    let both = "-include cuda.h -L. -Wl,-rpath,$ORIGIN";
    let driver = "-shared -fPIC -o libcuda.so.1 -Wl,-soname,libcuda.so.1,-Bsymbolic-functions";
    sandbox.compile("cc", "newer_driver.c", &format!("{both} {driver} -l:libemul.so.1"));
    let libraries = "-l:libcuda.so.1 -l:libemul.so.1";
    sandbox.compile("cc", "newer_program.c", &format!("{both} -o newer {libraries}"));
    sandbox
}

#[track_caller]
fn profile(sandbox: &Sandbox, how: &str) -> Finished {
    let bare = sandbox.run(&format!("./newer {how}"));
    let run = sandbox.run(&format!("warplens run --exact -o out --force ./newer {how}"));
    assert_eq!((run.code, &run.stdout), (Some(0), &bare.stdout));
    run
}

#[test]
fn the_newest_ways_to_capture_call_the_host_and_copy_are_followed() {
    let sandbox = with_newer_driver();
    assert_eq!(profile(&sandbox, "recapture").stdout, "1 nodes\ntotal 1\n");
    assert_eq!(sandbox.rows("out", PROBED), ["before,1"]);

    assert!(!profile(&sandbox, "host_function").stderr.contains("does not know"));
    assert_eq!(
        sandbox.rows("out", "select count(*) from calls where name = 'cuLaunchHostFunc'"),
        ["1"]
    );
    assert_eq!(sandbox.rows("out", "select direction, bytes from copies"), ["to_host,4"]);
}

#[test]
fn a_launch_with_a_shared_memory_mode_is_probed_and_one_that_is_not_says_why() {
    let sandbox = with_newer_driver();
    assert_eq!(profile(&sandbox, "shared_mode").stdout, "launch 0\ntotal 2\n");
    assert_eq!(sandbox.rows("out", PROBED), ["before,1", "after,1"]);
    assert_has(
        &profile(&sandbox, "no_mode").stderr,
        "Not probed: after: its launch goes past the limits",
    );
}

#[test]
fn a_call_of_an_unknown_function_stops_what_may_be_unsafe_and_is_named() {
    let sandbox = with_newer_driver();
    for how in ["link", "dlsym", "lookup"] {
        let run = profile(&sandbox, how);
        assert_eq!(run.stdout, "14\ntotal 2\n");
        assert_has(&run.stderr, "since the program called `cuLaunchSomehow`");
        assert_eq!(sandbox.rows("out", PROBED), ["before,1", "after,0"]);
    }
    assert!(!profile(&sandbox, "lookup_only").stderr.contains("cuLaunchSomehow"));
    assert_eq!(sandbox.rows("out", PROBED), ["before,1", "after,1"]);
    assert_has(&profile(&sandbox, "copy").stderr, "Copies were not hashed");
    assert_eq!(sandbox.rows("out", PROBED), ["before,1", "after,1"]);
}

#[test]
fn another_process_s_memory_opens_and_uploads_are_then_not_judged() {
    let run = profile(&with_newer_driver(), "foreign_memory");
    assert_eq!(run.stdout, "total 43\n");
    assert!(!run.stderr.contains("does not know"));
    assert_has(&run.stderr, "Not checked, as another process");
}

#[test]
fn every_block_is_counted_where_blocks_take_over_each_other_s_work() {
    let sandbox = with_newer_driver();
    assert_eq!(sandbox.run("warplens run -q -o out ./newer stealing").code, Some(0));
    let estimated = "select distinct estimated from kernel_metrics where kernel = 'stealing'";
    assert_eq!(sandbox.rows("out", estimated), ["0"]);
}
