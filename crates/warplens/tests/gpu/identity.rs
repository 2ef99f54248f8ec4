//! A twin computes exactly what the original does, however that was built, loaded and launched.

use warplens_testkit::nvcc;

use crate::profiled::{Program, line_of, source};

fn check_identity(flags: &[&str], unprobed: &[&str]) {
    let program = Program::build("identity.cu", flags);
    for mode in [&["--exact"][..], &[]] {
        let run = program.profile_unharmed(mode);
        assert_eq!(run.unprobed_kernels(), unprobed);
        assert_eq!(run.rows("select distinct kernel from skipped order by kernel"), unprobed);
        if flags.is_empty() {
            assert_eq!(
                run.rows("select registers from kernels where name = 'register_limit'"),
                ["64"]
            );
        }
    }
}

const UNSAFE_TO_PROBE: [&str; 3] = ["fused_by_unrolling", "recursive", "through_pointer"];

#[test]
#[ignore = "needs a GPU"]
fn results_are_bit_identical() {
    check_identity(&[], &UNSAFE_TO_PROBE);
}

#[test]
#[ignore = "needs a GPU"]
fn results_are_bit_identical_in_a_debug_build() {
    check_identity(&["-G"], &UNSAFE_TO_PROBE[1..]);
}

#[test]
#[ignore = "needs a GPU"]
fn results_are_bit_identical_without_fusing() {
    check_identity(&["-fmad=false"], &UNSAFE_TO_PROBE[1..]);
}

#[test]
#[ignore = "needs a GPU"]
fn results_are_bit_identical_with_relocatable_code() {
    check_identity(&["-rdc=true"], &UNSAFE_TO_PROBE);
}

#[test]
#[ignore = "needs a GPU"]
fn results_are_bit_identical_with_fast_maths_from_old_ptx() {
    check_identity(&["-use_fast_math", "-arch=compute_75"], &UNSAFE_TO_PROBE);
}

#[test]
#[ignore = "needs a GPU"]
fn thrust_and_cub_give_the_same_bits_with_every_kernel_probed() {
    for flags in [&[][..], &["-G"]] {
        let run = Program::build("../../corpus/programs/libraries.cu", flags)
            .profile_unharmed(&["--exact"]);
        assert_eq!(run.unprobed_kernels(), [""; 0]);
    }
}

fn check_launches(flags: &[&str]) {
    let run = Program::build("launches.cu", flags).profile_unharmed(&["--exact"]);
    let launches = run.rows("select name, count(*), sum(probed), count(call_id) from kernels group by name order by name");
    let expected = [
        "after_reset,1,1,1",
        "captured,3,3,3",
        "clustered,1,1,1",
        "cooperative,2,2,2",
        "in_threads,200,200,200",
        "never_awaited,1,1,1",
        "plain,2,2,2",
        "releases,1,0,1",
        "waits,1,1,1",
    ];
    assert_eq!(launches, expected);
    assert_eq!(run.metrics("in_threads", ["global_load_sectors"]), [200 * 2048]);
    assert_eq!(run.metrics("never_awaited", ["global_load_sectors"]), [2048]);
    assert_eq!(run.rows("select bytes from copies where direction = 'on_device'"), ["5120"]);
}

#[test]
#[ignore = "needs a GPU"]
fn every_launch_with_the_static_runtime() {
    check_launches(&[]);
}

#[test]
#[ignore = "needs a GPU"]
fn every_launch_with_the_shared_runtime_and_per_thread_streams() {
    check_launches(&["-cudart", "shared", "--default-stream", "per-thread"]);
}

#[test]
#[ignore = "needs a GPU"]
fn every_way_to_load() {
    let mut program = Program::build("loads.cu", &["-lcuda"]);
    for format in ["ptx", "cubin", "fatbin"] {
        let image = program.directory.path().join(format!("kernel.{format}"));
        nvcc(&source("loads.cu"), &image, &["-DKERNEL", &format!("-{format}")]);
        program.arguments.push(image);
    }
    let run = program.profile_unharmed(&["--exact"]);
    assert_eq!(run.rows("select count(*), sum(probed) from kernels"), ["28,28"]);
    let stores = "select line, sum(value) from line_metrics where metric = 'global_store_requests' group by line";
    assert_eq!(run.rows(stores), [format!("{},28", line_of("loads.cu", "tag + offset"))]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_twin_that_does_not_build_leaves_the_original_to_run() {
    let run = Program::build("crowded.cu", &[]).profile_unharmed(&["--exact"]);
    assert_eq!(run.unprobed_kernels(), ["crowded"]);
    assert_eq!(
        run.rows("select kernel from skipped where reason like '%does not compile%'"),
        ["crowded"]
    );
}
