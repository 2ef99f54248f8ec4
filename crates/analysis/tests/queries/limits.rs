use crate::program::{Program, access, loading, shape};
use crate::{analyse, rows};

const MIB: u64 = 1 << 20;

#[test]
fn the_busiest_unit_bounds_a_kernel_unless_all_are_idle() {
    let program = Program::new();
    // Memory moves 3,200 bytes in a nanosecond, and the GPU starts 1,056 instructions.
    loading(&program, "streams", [32, 512 * MIB, 1], 200_000);
    loading(&program, "computes", [4, 64 * MIB, 990], 550_000);
    loading(&program, "waits", [4, 64 * MIB, 1], 210_000);
    let verdicts =
        "SELECT kernel, bound_by, busiest, CAST(round(100 * share_of_peak) AS INTEGER), footprint_bytes / 2 >> 20
                    FROM kernel_limits ORDER BY kernel";
    assert_eq!(
        rows(&program, verdicts),
        ["computes fp32 fp32 90 64", "streams memory memory 84 512", "waits latency memory 10 64"]
    );
}

#[test]
fn the_same_access_saves_much_where_it_is_the_bound_and_nothing_where_it_is_hidden() {
    let program = Program::new();
    loading(&program, "bound", [32, 512 * MIB, 1], 200_000);
    loading(&program, "hidden", [32, 1024, 990], 550_000);
    let profile = analyse(&program);
    let summary = profile.summary();
    let savings = summary.findings.iter().map(|it| (it.minor, it.gpu_saving_ns.unwrap()));
    let savings = Vec::from_iter(savings);
    assert!(matches!(savings[..], [(false, 250_000..), (true, ..5000)]), "{savings:?}");
    let wasted = summary.lines.iter().map(|line| line.wasted_ns.unwrap() > 5000);
    assert_eq!(Vec::from_iter(wasted), [true, false]);
}

#[test]
fn a_kernels_savings_add_up_to_no_more_than_its_time() {
    let program = Program::new();
    let causes = [
        access(1, "global_load", 100_000, 32, 4),
        access(2, "global_store", 100_000, 16, 4),
        access(3, "shared_load", 100_000, 32, 1),
    ];
    program.exact("k", shape(1, 32), Some(4_000_000_000), &causes);
    let sum = "SELECT count(*) > 1, sum(saving_ns) BETWEEN 3000000000 AND 4000000000 FROM findings";
    assert_eq!(rows(&program, sum), ["1 1"]);
}

#[test]
fn a_recording_without_the_gpus_limits_has_no_verdict() {
    let program = Program::new();
    program.exact("k", shape(1, 32), Some(1000), &[access(1, "global_load", 100, 4, 4)]);
    assert_eq!(
        rows(&program, "SELECT kernel, bound_by, share_of_peak FROM kernel_limits"),
        ["k null null"]
    );
}
