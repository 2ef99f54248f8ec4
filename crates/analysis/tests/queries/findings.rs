use crate::program::{Program, access, code, patterns, shape};
use crate::rows;

const FINDINGS: &str = "SELECT kind, kernel, line, evidence FROM findings ORDER BY position";

#[test]
fn patterns_has_findings_for_its_bad_kernels_only() {
    let program = Program::new();
    patterns(&program);
    assert_eq!(
        rows(&program, FINDINGS),
        [
            "bank_conflict banks32 59 32 wavefronts per request, 1 would do",
            "divergence lane_loop 37 45% of lanes idle, 31 splits per warp",
            "uncoalesced stride32 24 32 sectors per request, 4 would do",
            "bank_conflict banks2 59 2 wavefronts per request, 1 would do",
            "uncoalesced stride2 23 8 sectors per request, 4 would do",
        ]
    );
    let too_hopeful = "SELECT count(*) FROM findings JOIN kernels ON kernel = name
                       WHERE saving_ns NOT BETWEEN 0 AND end_ns - start_ns";
    assert_eq!(rows(&program, too_hopeful), ["0"]);
}

#[test]
fn good_accesses_on_its_line_do_not_hide_a_bad_one() {
    let program = Program::new();
    let line = [access(5, "global_load", 4000, 4, 4), access(5, "global_load", 100, 32, 4)];
    program.exact("k", shape(100, 32), Some(1000), &line);
    assert_eq!(rows(&program, FINDINGS), ["uncoalesced k 5 32 sectors per request, 4 would do"]);
}

#[test]
fn misalignment_and_trifles_are_not_findings() {
    let program = Program::new();
    program.exact("few_lanes", shape(1, 32), Some(1000), &[access(1, "global_load", 100, 2, 1)]);
    program.exact("half_warps", shape(1, 32), Some(1000), &[access(1, "global_load", 100, 6, 4)]);
    let rare = [access(1, "global_load", 100_000, 4, 4), access(2, "global_store", 1, 32, 4)];
    program.exact("rare", shape(1, 32), Some(1000), &rare);
    assert_eq!(rows(&program, FINDINGS), [""; 0]);
}

#[test]
fn divergence_takes_both_idle_lanes_and_repeated_splits() {
    let program = Program::new();
    let kernel =
        |name, threads, counts: &[_]| program.exact(name, shape(1, threads), Some(1000), counts);
    kernel("short_splits", 32, &[code(1, 1000, 31, 100)]);
    kernel("one_exit", 32, &[code(1, 1000, 4, 1)]);
    kernel("small_block", 16, &[code(1, 1000, 15, 100)]);
    kernel("ragged", 16, &[code(1, 100, 8, 3), code(2, 900, 8, 50)]);
    assert_eq!(
        rows(&program, FINDINGS),
        ["divergence ragged 2 50% of lanes idle, 50 splits per warp"]
    );
}

#[test]
fn findings_rank_by_time_and_by_counts_without_it() {
    let program = Program::new();
    let kernel = |name, duration_ns, requests, sectors| {
        program.exact(
            name,
            shape(1, 32),
            duration_ns,
            &[access(1, "global_load", requests, sectors, 4)],
        );
    };
    kernel("untimed_small", None, 10, 32);
    kernel("untimed_large", None, 1000, 8);
    kernel("short", Some(800), 1000, 32);
    kernel("long", Some(80_000), 100_000, 8);
    assert_eq!(
        rows(&program, "SELECT position, kernel, saving_ns > 0 FROM findings"),
        ["1 long 1", "2 short 1", "3 untimed_large null", "4 untimed_small null"]
    );
}

#[test]
fn scattered_rows_are_uncoalesced_first_and_divergent_second() {
    let program = Program::new();
    let load = access(89, "global_load", 2_028_552, 16, 3);
    let counts = [
        load.clone(),
        load,
        code(89, 45_000_000, 17, 1_200_000),
        access(90, "global_store", 65_536, 4, 4),
    ];
    program.exact("sparse_rows", shape(8192, 256), Some(500_000), &counts);
    assert_eq!(
        rows(&program, "SELECT kind, line FROM findings"),
        ["uncoalesced 89", "divergence 89"]
    );
}
