//! Metrics against answers from paper and from Nsight Compute's hardware counters.

use std::process::Command;

use warplens_testkit::succeed;

use crate::profiled::{Profiled, Program, line_of};

const GLOBAL_LOADS: [&str; 3] =
    ["global_load_requests", "global_load_sectors", "global_load_sectors_ideal"];

#[test]
#[ignore = "needs a GPU"]
fn patterns_have_their_known_counts_on_their_lines() {
    check_patterns(&Program::build("patterns.cu", &[]).profile_unharmed(&["--exact"]));
}

pub fn check_patterns(run: &Profiled) {
    assert_eq!(String::from_utf8_lossy(&run.output.stdout), include_str!("patterns.txt"));
    let table = [
        ("coalesced", 2048, 0, 0),
        ("stride2", 4096, 0, 0),
        ("stride32", 16384, 0, 0),
        ("misaligned", 2560, 0, 0),
        ("broadcast", 512, 0, 0),
        ("vector4", 8192, 0, 0),
        ("lane_loop", 2048, 0, 15872),
        ("warp_loop", 2048, 0, 0),
        ("early_exit", 512, 0, 512),
        ("banks1", 2048, 512, 0),
        ("banks2", 2048, 1024, 0),
        ("banks32", 2048, 16384, 0),
    ];
    for (kernel, sectors, wavefronts, divergent) in table {
        let stored = if kernel == "early_exit" { 512 } else { 2048 };
        let global = [
            "global_load_requests",
            "global_store_requests",
            "global_load_sectors",
            "global_store_sectors",
        ];
        assert_eq!(run.metrics(kernel, global), [512, 512, sectors, stored], "{kernel}");
        let others = ["shared_load_wavefronts", "shared_store_wavefronts", "divergent_branches"];
        assert_eq!(run.metrics(kernel, others), [wavefronts, wavefronts, divergent], "{kernel}");
    }
    assert_eq!(run.rows("select distinct estimated from kernel_metrics"), ["0"]);

    for (kernel, metric, text) in [
        ("stride32", "global_load_sectors", "in[tid() * 32]"),
        ("vector4", "global_load_sectors", "reinterpret_cast<const float4*>"),
        ("lane_loop", "divergent_branches", "k < (threadIdx.x & 31)"),
        ("early_exit", "divergent_branches", ">= 8) return"),
        ("banks32", "shared_store_wavefronts", "tile[threadIdx.x * Stride] ="),
        ("banks32", "shared_load_wavefronts", "= tile[(kThreads"),
    ] {
        let lines = run.rows(&format!("select line from line_metrics where kernel = '{kernel}' and metric = '{metric}' and value > 0"));
        assert_eq!(lines, [line_of("patterns.cu", text).to_string()], "{kernel} {metric}");
    }
    let findings = run.rows("select distinct kind, kernel from findings order by kind, kernel");
    let expected = [
        "bank_conflict,banks2",
        "bank_conflict,banks32",
        "divergence,lane_loop",
        "uncoalesced,stride2",
        "uncoalesced,stride32",
    ];
    assert_eq!(findings, expected);
}

#[test]
#[ignore = "needs a GPU"]
fn awkward_accesses_have_their_known_counts() {
    let run = Program::build("counts.cu", &[]).profile_unharmed(&["--exact"]);
    // 24 blocks of 45 threads: a full warp, and one of 13 lanes.
    assert_eq!(run.metrics("cuboid", GLOBAL_LOADS), [48, 24 * 6, 24 * 6]);
    let [warps, threads] = run.metrics("cuboid", ["warp_instructions", "thread_instructions"]);
    assert_eq!(threads * 2, warps * 45);
    // One call sends 8 lanes to one bank and 24 to global memory; the other all 32.
    assert_eq!(run.metrics("generic", GLOBAL_LOADS), [2, 7, 7]);
    assert_eq!(
        run.metrics("generic", ["shared_load_requests", "shared_load_wavefronts", "barriers"]),
        [1, 8, 1]
    );
    // Three warps, in which 32, 8 and no lanes load.
    assert_eq!(run.metrics("predicated", GLOBAL_LOADS), [2, 40, 5]);
    // Eight words in four sectors, then 32 bytes in falling order.
    assert_eq!(run.metrics("scattered", GLOBAL_LOADS), [2, 5, 2]);
    assert_eq!(run.metrics("exits_in_call", ["global_store_requests"]), [10]);
    let atomics = ["global_atomic_requests", "global_atomic_sectors", "shared_atomic_requests"];
    assert_eq!(run.metrics("atomics", atomics), [1, 32, 1]);
    // Past 32 bits.
    assert_eq!(run.metrics("long_running", ["global_load_sectors"]), [4096 * (40000 * 32 + 1)]);
}

#[test]
#[ignore = "needs a GPU and ncu"]
fn wavefronts_equal_the_hardware_counters() {
    let program = Program::build("banks.cu", &[]);
    let run = program.profile_unharmed(&["--exact"]);
    let counters = ["ld", "st"]
        .map(|kind| format!("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{kind}.sum"));
    let mut ncu = Command::new("ncu");
    ncu.args(["--clock-control", "none", "--csv", "--metrics", &counters.join(",")])
        .arg(&program.path);
    let table = String::from_utf8(succeed(&mut ncu).stdout).unwrap();
    let mut differences = Vec::new();
    let rows: Vec<Vec<_>> = table
        .lines()
        .filter(|line| line.contains("l1tex__"))
        .map(|line| line.split("\",\"").collect())
        .collect();
    assert_eq!(rows.len(), 16);
    for row in rows {
        let metric = if row.contains(&counters[0].as_str()) {
            "shared_load_wavefronts"
        } else {
            "shared_store_wavefronts"
        };
        let hardware: u64 = row[row.len() - 1].replace([',', '"'], "").parse().unwrap();
        let [ours] = run.metrics(row[4], [metric]);
        println!("{} {metric}: {ours}, hardware {hardware}", row[4]);
        differences.extend((ours != hardware).then_some((row[4], ours, hardware)));
    }
    assert_eq!(differences, []);
}

#[test]
#[ignore = "needs a GPU"]
fn the_suite_has_the_hardware_counts_and_sampling_comes_close() {
    let mut program = Program::build("suite.cu", &[]);
    program.arguments.push("1".into());
    let (exact, sampled) = (program.profile(&["--exact"]), program.profile(&[]));
    let metrics = ["global_load_requests", "global_load_sectors", "global_store_sectors"];
    for (kernel, hardware) in [
        ("triad", [4194304, 16777216, 8388608]),
        ("black_scholes", [4194304, 16777216, 8388608]),
        ("stencil", [8386560, 37723140, 8386560]),
        ("reduce", [2097152, 8388608, 262144]),
        ("matmul", [33554432, 134217728, 524288]),
        ("nbody", [16779264, 16809984, 8192]),
        ("sparse_rows", [4057104, 67099657, 262144]),
        ("mandelbrot", [0, 0, 2097152]),
    ] {
        for (run, tolerance) in [(&exact, 0.01), (&sampled, 0.05)] {
            let ours = run.metrics(kernel, metrics);
            println!("{kernel}: {ours:?}, hardware {hardware:?}");
            let is_close = |(ours, hardware): (&u64, u64)| {
                ours.abs_diff(hardware) as f64 <= tolerance * hardware as f64
            };
            assert!(ours.iter().zip(hardware).all(is_close), "{kernel}");
        }
    }
}
