//! `--counters`, against Nsight Compute. A GPU's counters serve one process, so run one test at a time.

use std::collections::BTreeMap;
use std::process::Command;

use warplens_testkit::succeed;

use crate::profiled::{Program, line_of};
use crate::stacks::python;

const STALL: &str = "smsp__pcsamp_warps_issue_stalled_";
/// With how far ours may be from each. Nsight Compute empties the caches before a launch.
const RATES: [(&str, f64); 3] = [
    ("sm__warps_active.avg.pct_of_peak_sustained_active", 5.0),
    ("l1tex__t_sector_hit_rate.pct", 5.0),
    ("lts__t_sector_hit_rate.pct", 10.0),
];

/// Each kernel's metrics.
fn nsight_compute(program: &Program) -> BTreeMap<String, BTreeMap<String, f64>> {
    let mut ncu = Command::new("ncu");
    ncu.args("--clock-control none --csv --page raw --section SourceCounters --metrics".split(' '));
    ncu.arg(RATES.map(|rate| rate.0).join(",")).arg(&program.path).arg("1");
    let table = String::from_utf8(succeed(&mut ncu).stdout).unwrap();
    let rows = table.lines().filter(|line| line.starts_with('"'));
    let rows: Vec<Vec<_>> =
        rows.map(|row| row.trim_matches('"').split("\",\"").collect()).collect();
    let kernel = rows[0].iter().position(|&title| title == "Kernel Name").unwrap();
    let metrics = |row: &[&str]| {
        let number = |(title, text): (&&str, &&str)| {
            Some((title.to_string(), text.replace(',', "").parse().ok()?))
        };
        rows[0].iter().zip(row).filter_map(number).collect()
    };
    // The second row has the units.
    rows[2..].iter().map(|row| (row[kernel].into(), metrics(row))).collect()
}

#[test]
#[ignore = "needs a GPU whose counters are permitted, and ncu"]
fn the_suite_has_nsight_computes_main_stalls_occupancy_and_hit_rates() {
    let program = Program::build("suite.cu", &[]);
    let (theirs, run) = (nsight_compute(&program), program.profile(&["--counters"]));
    let rows = run.rows(
        "select kernel, main_stall, achieved_occupancy, l1_hit_rate, l2_hit_rate from kernel_counters",
    );
    let mut differences = Vec::new();
    // `fill` only prepares the data, and runs too briefly to be compared.
    for row in rows.iter().filter(|row| !row.starts_with("fill,")) {
        let ours: Vec<_> = row.split(',').collect();
        let metrics = &theirs[ours[0]];
        let stalls =
            metrics.iter().filter_map(|(name, count)| Some((name.strip_prefix(STALL)?, count)));
        let stalls = stalls.filter(|(reason, _)| *reason != "selected");
        let main = stalls.max_by(|a, b| a.1.total_cmp(b.1)).unwrap().0;
        println!("{row}; Nsight Compute: {main} {:?}", RATES.map(|rate| metrics[rate.0]));
        differences.extend((ours[1] != main).then_some((ours[0], "main stall")));
        for ((rate, margin), share) in RATES.into_iter().zip(&ours[2..]) {
            let is_close = |share: f64| (100.0 * share - metrics[rate]).abs() <= margin;
            differences.extend((!share.parse().is_ok_and(is_close)).then_some((ours[0], rate)));
        }
    }
    assert_eq!((rows.len(), differences), (9, Vec::new()));

    // A twin's code is longer than the 512 bytes of the kernel's own.
    let triad = "select distinct line, pc < 512 from stalls where kernel = 'triad'
                 and (reason = 'long_scoreboard' and samples > 1000 or pc >= 512)";
    assert_eq!(run.rows(triad), [format!("{},1", line_of("suite.cu", "void triad"))]);
    let whole =
        "select count(*) - count(end_ns), count(distinct name) filter (where probed) from kernels";
    assert_eq!(run.rows(whole), ["0,9"]);
    // Its turn has its launches 4 to 9, and those of them that are probed do not count.
    let in_turn = "select total((end_ns - start_ns) * (not probed)) from
        (select * from kernels where name = 'matmul' order by start_ns limit 6 offset 3)";
    let measured_ns = run.number("select measured_ns from kernel_counters where kernel = 'matmul'");
    assert!((0.95..1.05).contains(&(measured_ns / run.number(in_turn))), "{measured_ns}");
}

#[test]
#[ignore = "needs a GPU whose counters are permitted"]
fn threads_graphs_unloads_resets_and_kernels_that_wait_for_each_other_run_as_they_do_bare() {
    let mut program = Program::build("restless.cu", &[]);
    let run = program.profile_unharmed(&["--counters"]);
    let hottest = "select kernel, line, max(samples) > 50 from
                   (select kernel, line, sum(samples) as samples from stalls group by 1, 2)
                   where kernel like '%work<%' group by kernel order by kernel";
    let line = line_of("restless.cu", "// chain");
    assert_eq!(run.rows(hottest), [0, 1, 2].map(|id| format!("void work<{id}>(float*),{line},1")));
    assert_eq!(run.rows("select count(*) from kernel_counters where kernel = 'loaded'"), ["1"]);
    assert_eq!(run.rows("select count(*) - count(end_ns) from kernels"), ["0"]);

    program.arguments.push("stay".into());
    let run = program.profile_unharmed(&["--counters"]);
    assert!(String::from_utf8_lossy(&run.output.stderr).contains("not idle at the end"));
}

#[test]
#[ignore = "needs a GPU whose counters are permitted, and PyTorch"]
fn a_pytorch_job_has_the_same_result_and_counters_for_its_library_kernels() {
    let run = python("pytorch/reference.py", &["fp32", "30"]).profile_unharmed(&["--counters"]);
    let longest = "select samples > 1000, achieved_occupancy > 0, l2_hit_rate > 0,
                   kernel in (select kernel from skipped) from kernel_counters limit 3";
    assert_eq!(run.rows(longest), ["1,1,1,1"; 3]);
    assert!(!String::from_utf8_lossy(&run.output.stderr).contains("buffer was full"));
    assert_eq!(run.rows("select count(*) - count(end_ns) from kernels"), ["0"]);
}

#[test]
#[ignore = "needs a GPU whose counters are permitted, and PyTorch"]
fn sampling_gives_way_to_the_programs_own_profiler() {
    let run = python("own_profiler.py", &[]).profile_unharmed(&["--counters"]);
    assert!(String::from_utf8_lossy(&run.output.stderr).contains("the program uses CUPTI itself"));
}
