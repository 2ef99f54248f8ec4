//! `heat.c`, with and without its data region, and a Fortran program.

use std::path::Path;

use tempfile::TempDir;
use warplens_testkit::{openacc, repository};

use crate::profiled::{Program, source};

fn build(compiler: &str, source: &Path, flags: &[&str]) -> Program {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("program");
    openacc(compiler, source, &path, flags);
    Program::new(directory, path, Vec::new())
}

/// Of its steps, as it prints them.
fn seconds(heat: &Program) -> f64 {
    let output = String::from_utf8(heat.bare().stdout).unwrap();
    output.split_whitespace().nth_back(1).unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn heat_s_first_finding_saves_what_the_data_region_does() {
    let [heat, resident] =
        [&[][..], &["-DRESIDENT"]].map(|flags| build("gcc", &source("heat.c"), flags));
    let [slow, fast] = [&heat, &resident].map(|program| program.profile(&[]));
    let first = "from findings where position = 1";
    let named = format!("select kind, variable in ('grid', 'next'), line {first}");
    assert_eq!(slow.rows(&named), ["redundant_copy,1,18"]);
    let estimate = slow.number(&format!("select saving_ns / 1e9 {first}"));
    let saving = seconds(&heat) - seconds(&resident);
    assert!((estimate / saving - 1.0).abs() < 0.2, "{estimate} s estimated, {saving} s saved");

    assert_eq!(fast.rows("select count(*) from findings where kind = 'redundant_copy'"), ["0"]);
    for run in [slow, fast] {
        assert_eq!(run.rows("select count(distinct kernel) from kernel_metrics"), ["2"]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn fortran_s_copies_have_names_and_times() {
    let source = repository("crates/warplens/tests/openacc/programs/arrays.f90");
    let run = build("gfortran", &source, &[]).profile_unharmed(&[]);
    let timed = "select count(*), sum(c.bytes) from data_motion join copies c using (call_id) \
                 where variable = 'values' and end_ns > start_ns";
    assert_eq!(run.rows(timed), ["6,480000"]);
}
