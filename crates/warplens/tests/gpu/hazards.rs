//! What only a real device, driver or CUPTI can get wrong.

use warplens_testkit::other_cuda_versions;

use crate::profiled::{Profiled, Program};

const TIMED: &str =
    "select name, count(*), count(end_ns), count(call_id) from kernels group by name";

fn doing(mut program: Program, hazard: &str) -> Program {
    program.arguments = vec![hazard.into()];
    program
}

fn hazard(hazard: &str) -> Program {
    doing(Program::build("hazards.cu", &[]), hazard)
}

fn report(profiled: &Profiled) -> String {
    String::from_utf8_lossy(&profiled.output.stderr).into()
}

/// Has the CUPTI of CUDA 12.1 loaded, as the PyTorch of that time does.
fn with_old_cupti(mut program: Program) -> Program {
    let cupti = other_cuda_versions().join("cuda_cupti/lib/libcupti.so.12");
    assert!(cupti.exists(), "run scripts/setup");
    program.variables.push(("WARPLENS_CUPTI", cupti));
    program
}

#[test]
#[ignore = "needs a GPU"]
fn a_hang_is_named_and_the_work_before_it_keeps_its_times() {
    let mut program = hazard("hang");
    for (how, stuck) in [("hang", "Stuck in cuEventSynchronize"), ("poll", "Stuck on the GPU")] {
        program = doing(program, how);
        let profiled = program.profile(&[]);
        let second_line = report(&profiled).lines().nth(1).unwrap().to_owned();
        assert!(second_line.contains(stuck) && second_line.ends_with("kernel: spin"));
        assert_eq!(profiled.rows(TIMED), ["quick,101,100,101", "spin,1,0,1"]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn work_that_is_read_early_counts_once_and_a_long_kernel_keeps_its_time() {
    for program in [hazard("long"), with_old_cupti(hazard("long"))] {
        let profiled = program.profile_unharmed(&[]);
        assert_eq!(profiled.rows(TIMED), ["quick,100,100,100", "slow,2,2,2"]);
        assert!(!report(&profiled).contains("Stuck"));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn every_kernel_of_64_threads_has_its_time() {
    for program in [hazard("threads"), with_old_cupti(hazard("threads"))] {
        let profiled = program.profile_unharmed(&[]);
        assert_eq!(profiled.rows(TIMED), ["slow,192001,192001,192001"]);
        assert_eq!(profiled.rows("select bytes from memsets"), ["4096"]);
        assert!(!report(&profiled).contains("No GPU time"));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn an_old_cupti_gives_the_same_rows_as_a_new_one() {
    let rows = "select name, count(end_ns), count(call_id), sum(probed) from kernels group by 1 union all \
                select direction, count(end_ns), count(call_id), sum(bytes) from copies group by 1 \
                union all select 'memsets', count(end_ns), count(call_id), sum(bytes) from memsets";
    for name in ["patterns.cu", "graphs.cu"] {
        let program = Program::build(name, &[]);
        let new = program.profile_unharmed(&["--exact"]).rows(rows);
        assert!(new.len() > 2 && new.iter().all(|row| row.ends_with(',') || !row.contains(",0,")));
        assert_eq!(with_old_cupti(program).profile_unharmed(&["--exact"]).rows(rows), new);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_program_gets_the_subscription_that_an_old_cupti_takes() {
    let profiled = with_old_cupti(hazard("subscribe")).profile_unharmed(&[]);
    assert_eq!(profiled.output.stdout, b"0\n");
    assert_eq!(profiled.rows(TIMED), ["quick,2,1,2"]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_that_is_launched_by_clusters_is_listed_once_with_its_own_stores() {
    let (program, shape) = (hazard("clusters"), "select grid_x, block_x, end_ns > 0 from kernels");
    for flags in [&["--no-probes"][..], &["--exact"], &[]] {
        let profiled = program.profile_unharmed(flags);
        assert_eq!(profiled.rows(shape), ["4,128,1"]);
        if flags != ["--no-probes"] {
            assert_eq!(profiled.metrics("clustered", ["global_store_requests"]), [64 * 4]);
        }
    }
    let sampled = doing(program, "many_clusters").profile_unharmed(&[]);
    assert_eq!(sampled.metrics("clustered", ["global_store_requests"]), [64 * 16 * 16 * 4]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_green_context_is_judged_by_its_own_multiprocessors() {
    let profiled = hazard("green").profile_unharmed(&[]);
    let small = profiled.rows("select evidence from findings where kind = 'small_grid'");
    assert_eq!(small, ["blocks for 2 of 16 multiprocessors"]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_that_counts_on_an_option_about_caches_reads_fresh_data_when_probed() {
    assert_eq!(hazard("fresh").bare().stdout, b"0\n", "without the option it is stale");
    let program = doing(Program::build("hazards.cu", &["-Xptxas=-dlcm=cg"]), "fresh");
    let profiled = program.profile_unharmed(&[]);
    assert_eq!(profiled.output.stdout, b"1\n");
    assert_eq!(profiled.unprobed_kernels(), [""; 0]);
}

#[test]
#[ignore = "needs a GPU"]
fn an_impossible_copy_and_a_small_stack_do_no_harm() {
    let program = hazard("too_much");
    assert_eq!(
        program.profile_unharmed(&[]).output.stdout,
        "cudaErrorInvalidValue\n".repeat(2).as_bytes()
    );
    let profiled = doing(program, "small_stack").profile_unharmed(&[]);
    assert_eq!(profiled.rows("select name, probed from kernels"), ["quick,1"]);
}
