//! Programs that use NVIDIA's own headers and Python package.

use std::process::Command;

use warplens_testkit::{packages, succeed};

use super::{build, existing, nvidia_headers, report};
use crate::profiled::source;

#[test]
fn every_kind_of_event_is_found() {
    let run = build("gcc", "nvtx/everything.c", &[&nvidia_headers()]).profile(&[]);
    assert_eq!(run.output.stdout, b"0 0 1 1 0 0\n");
    assert_eq!(
        run.rows("select name, payload from marks order by time_ns"),
        [
            "ullValue,1099511627776",
            "llValue,-1099511627776",
            "dValue,0.25",
            "uiValue,4000000000",
            "iValue,-7",
            "fValue,1.5",
            "wide ✓,",
            "name 0,",
            "name 1,",
            "exit,"
        ]
    );
    assert_eq!(
        run.rows("select process, domain, name, color, category, category_name from ranges order by end_ns"),
        ["1,,inner,,,", "1,,outer,,,", "1,solver,registered,4279312947,4,physics", "1,,crossing,,,",
         "1,,overlapping,,,", "2,solver,registered,4279312947,4,"]
    );
    assert_eq!(run.rows("select count(*) from ranges where start_ns <= end_ns"), ["6"]);
    assert_eq!(
        run.rows(
            "select name, tid = pid from threads join processes using (process) order by name"
        ),
        ["hëlper,0", "main,1"]
    );
    assert!(!report(&run).contains("oddities"));
}

#[test]
fn misuse_is_counted_and_harms_nothing() {
    let run = build("gcc", "nvtx/misuse.c", &[&nvidia_headers()]).profile_unharmed(&[]);
    assert_eq!(run.output.stdout, b"1 1\n");
    assert_eq!(
        run.rows("select name, end_ns is not null from ranges order by start_ns"),
        ["around,1", "endless,0", "twice,1", ",1", "abandoned,0"]
    );
    assert_eq!(
        run.rows("select name, color from marks order by time_ns"),
        ["bad \u{fffd},", "w\u{fffd},", ",", ",", "larger,7", ",7", ",", ",7"]
    );
    assert!(report(&run).contains(
        "NVTX oddities: invalid handle ×2, null or invalid string ×5, null or odd-sized attributes ×3, \
         pop without a push ×1, range closed twice or never started ×2, range never closed ×2."
    ));
}

#[test]
fn a_push_is_not_taken_for_an_earlier_one_with_the_same_pointers() {
    let run = build("gcc", "nvtx/repeats.c", &[&nvidia_headers()]).profile(&[]);
    assert_eq!(run.output.stdout, b"012210".repeat(5));
    assert_eq!(
        run.rows(
            "select domain, name, color, category, payload, count(end_ns) from ranges
             group by 1, 2, 3, 4, 5 order by min(start_ns)"
        ),
        [
            ",step,,,,3",
            ",stem,,,,3",
            ",ste,,,,3",
            ",steps,,,,3",
            ",bad \u{fffd},,,,3",
            ",a name longer than thirty-two bytes 1,,,,3",
            ",a name longer than thirty-two bytes 2,,,,3",
            "domain,event,,,,3",
            ",event,,,,3",
            ",event,5,,,3",
            ",event,5,2,,3",
            ",event,5,2,9,3"
        ]
    );
    assert!(report(&run).contains("null or invalid string ×3"));
}

#[test]
fn times_are_those_of_the_monotonic_clock() {
    let run = build("gcc", "nvtx/clock.c", &[&nvidia_headers()]).profile(&[]);
    let within_its_readings = "select count(*), sum(time_ns < payload - 250 or time_ns > next + 250)
                               from (select *, lead(payload) over (order by rowid) as next from marks)";
    assert_eq!(run.rows(within_its_readings), ["50000,0"]);
}

#[test]
fn the_python_package_works_unchanged() {
    let (path, script) =
        (format!("PYTHONPATH={}", packages().display()), source("nvtx/package.py"));
    let run = existing("env", &[&path, "python3", script.to_str().unwrap()]).profile_unharmed(&[]);
    assert_eq!(
        run.rows(
            "select domain, name, category_name, payload from ranges where end_ns order by start_ns"
        ),
        ["app,context,io,3", ",decorated,,", ",pushed,,", ",started,,"]
    );
    assert_eq!(run.rows("select name, payload from marks"), ["mark,2.5"]);
}

#[test]
fn eight_threads_of_two_million_ranges_lose_none() {
    let program = build("gcc", "nvtx_storm.c", &[&nvidia_headers()]);
    let (directory, recording) = (program.directory.path(), program.directory.path().join("storm"));
    let mut warplens = Command::new(env!("CARGO_BIN_EXE_warplens"));
    warplens.env("XDG_CACHE_HOME", directory).args(["run", "-o"]).arg(&recording);
    let output = succeed(warplens.arg("--").arg(&program.path).args(["1000000", "8"]));
    let report = String::from_utf8(output.stderr).unwrap();
    let count =
        |name| report.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    assert_eq!([count("literal"), count("registered@storm")], [Some("8000000"); 2], "{report}");
    assert!(!report.contains("oddities") && !report.contains("Lost"), "{report}");
    let files = std::fs::read_dir(recording).unwrap();
    assert!(
        files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() <= 32 * 16_000_000
    );
}
