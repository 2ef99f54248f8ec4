//! The findings about copies and allocations.

use warplens_testkit::nvcc;

use crate::{Bench, EMULATED, HOST};

const REDUNDANT: &str = "select line, evidence from findings where kind = 'redundant_copy'";

#[test]
fn a_missing_data_region_is_the_first_finding() {
    let bench = Bench::offloaded("steps.c", &[]);
    for device in [HOST, EMULATED] {
        let (_, report) = bench.run(device, &[]);
        let first = "select kind, variable in ('grid', 'next'), line, saving_ns, \
                     advice like '%#pragma acc data%' from findings where position = 1";
        bench.expect(first, &["redundant_copy,1,{diffuse},,1"]);
        let heading = report.lines().find(|line| line.starts_with("1. ")).unwrap();
        assert!(heading.contains("`grid`") && heading.contains("`next`"), "{report}");
    }
    let allocations = "select line from findings where kind = 'repeated_allocation' order by 1";
    bench.expect(allocations, &["{diffuse}", "{advance}"]);
}

#[test]
fn an_array_that_the_host_changes_on_each_step_is_not_redundant() {
    let bench = Bench::offloaded("steps.c", &[]);
    for device in [HOST, EMULATED] {
        let (_, report) = bench.run(device, &["change"]);
        bench.expect("select variable from findings where kind = 'redundant_copy'", &["next"]);
        assert!(report.contains("Redundant copies of `next`: "), "{report}");
    }
}

#[test]
fn resident_arrays_are_copied_once() {
    let bench = Bench::offloaded("steps.c", &["-DRESIDENT"]);
    bench.run(EMULATED, &[]);
    bench
        .expect("select variable, direction from data_motion", &["grid,to_device", "grid,to_host"]);
    bench.expect("select kind from findings", &[]);
}

#[test]
fn copies_beyond_the_budget_are_estimated() {
    let bench = Bench::offloaded("steps.c", &["-DN=1024", "-DSTEPS=100"]);
    let (_, report) = bench.run(HOST, &[]);
    assert!(report.contains(": ~79"), "{report}");
    let (_, report) = bench.run(&["--exact"], &[]);
    assert!(report.contains(": 796 copies"), "{report}");
    bench.expect(REDUNDANT, &["{diffuse},\"796 copies, 6.2 GiB\""]);
}

#[test]
fn a_cuda_program_s_waste_is_told_from_its_needs() {
    let bench = Bench::new("copies.cu");
    nvcc(&bench.source, &bench.path("program"), &["-g", "-cudart", "shared", "-DMANAGED"]);
    let (output, report) = bench.run(&["--emulate", "--exact"], &[]);
    assert_eq!(output, "10 60 cudaSuccess\n");
    let findings = [
        "redundant_copy,weights,{same again},\"4 copies, 1 MiB\"",
        "redundant_copy,state,{round trip},\"8 copies, 2 MiB\"",
        "redundant_copy,pinned,{after a wait},\"8 copies, 2 MiB\"",
        "unused_copy,spare,{overwritten},\"1 copy, 256 KiB\"",
        "repeated_allocation,scratch,{allocated again},\"4 times, 1 MiB\"",
        "pageable_copy,big,{pageable},\"5 copies, 40 MiB\"",
    ];
    let query = "select kind, variable, line, evidence from findings \
                 where kind like '%copy' or kind like '%allocation' order by line";
    bench.expect(query, &findings);
    assert!(report.contains("those transfers are not measured"), "{report}");
}
