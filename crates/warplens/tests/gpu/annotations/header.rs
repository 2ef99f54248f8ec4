//! `warplens.h`, built with neither CUDA nor NVIDIA's headers.

use std::process::Command;

use warplens_testkit::succeed;

use super::{build, include, report};
use crate::profiled::{Program, source};

const STRICT: [&str; 4] = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"];
const LANGUAGES: [(&str, &str); 2] = [("gcc", "-std=c99"), ("g++", "-std=c++11")];

pub fn macros((compiler, standard): (&str, &str)) -> Program {
    build(compiler, "nvtx/macros.c", &[&STRICT[..], &[standard, "-DWARPLENS", &include()]].concat())
}

#[test]
fn the_macros_have_vmds_colours_and_tasks_have_hedgehogs() {
    let [c, cpp] = LANGUAGES.map(|language| macros(language).profile_unharmed(&[]));
    for run in [&c, &cpp] {
        assert_eq!(
            run.rows(
                "select name, printf('%x', color) from ranges where domain is null order by end_ns"
            ),
            [
                "scope,ffffff00",
                "scope,ffff00ff",
                "scope,ff00ffff",
                "scope,ffff0000",
                "scope,ffffffff",
                "pushed,ff0000ff"
            ]
        );
        assert_eq!(run.rows("select name from threads"), ["Main thread"]);
    }
    assert_eq!(
        cpp.rows("select name, printf('%x', color) from marks order by time_ns"),
        ["before,ff00ff00", "after,ffffffff", "3:Release,ff7fbdff"]
    );
    assert_eq!(cpp.rows(TASK_QUERY), TASK_STATES);
}

pub const TASK_QUERY: &str = "select name, printf('%x', color), payload from ranges where domain = 'stage' and end_ns order by start_ns";
pub const TASK_STATES: [&str; 5] = [
    "3:Initializing,ff123456,",
    "3:Waiting,ffff7f83,5",
    "3:Executing,ff72ff68,",
    "3:MemWait,ffffc86a,",
    "3:Shutdown,ff654321,",
];

#[test]
fn switched_off_it_needs_no_header_and_leaves_no_code() {
    for (compiler, standard) in LANGUAGES {
        let mut command = Command::new(compiler);
        command.args(STRICT).args([
            standard,
            "-O1",
            "-nostdinc",
            "-fcf-protection=none",
            "-S",
            "-o-",
            &include(),
        ]);
        let assembly =
            String::from_utf8(succeed(command.arg(source("nvtx/macros.c"))).stdout).unwrap();
        let instructions =
            assembly.lines().filter(|line| line.starts_with('\t') && !line.starts_with("\t."));
        assert_eq!(instructions.count(), 2, "more than `return 0`:\n{assembly}");
    }
}

#[test]
fn starved_task_follows_the_slow_stage() {
    let mut program = build("g++", "pipeline.cpp", &["-DWARPLENS", &include()]);
    for stage in ["render", "blur", "edges", "digest"] {
        program.arguments = [stage, "1", "40"].map(Into::into).into();
        let run = program.profile_unharmed(&[]);
        assert_eq!(
            run.rows("select kind, variable from findings"),
            [format!("starved_task,{stage}")]
        );
        assert!(report(&run).contains(&format!("1. Task `{stage}` holds up its pipeline")));
    }
}
