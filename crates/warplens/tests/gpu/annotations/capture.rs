//! What a capture keeps, and which range GPU work belongs to.

use super::header::macros;
use super::{include, report};
use crate::profiled::{Profiled, Program};

fn phases() -> Program {
    Program::build("nvtx/phases.cu", &["-cudart", "shared", "-DWARPLENS", &include()])
}

/// Returns the run without a capture.
fn check_phases(program: &Program, device: &[&str]) -> Profiled {
    let check = |flags: &[&str], work: &str, ranges: &[&str]| {
        let run = program.profile(&[device, flags].concat());
        assert_eq!(run.output.stdout, b"16.0196\n");
        let counts = "select (select count(*) from kernels), (select count(*) from copies), (select count(*) from memsets),
                             (select count(*) from calls where name = 'cuLaunchKernel')";
        assert_eq!(run.rows(counts), [work], "{flags:?}");
        assert_eq!(run.rows("select name, launches from ranges order by start_ns"), ranges);
        run
    };
    check(&["--capture", "api"], "14,1,0,14", &["step,6", "inner,4"]);
    check(&["--capture-range", "inner"], "4,0,0,4", &["inner,4"]);
    let missed = check(&["--capture-range", "inner@elsewhere"], "0,0,0,0", &[]);
    assert!(report(&missed).contains("Capture never started"));
    check(&[], "31,1,1,31", &["step,6", "inner,4"])
}

#[test]
fn capture_works_without_cuda() {
    let program = macros(("gcc", "-std=c11"));
    let counts = "select (select count(end_ns) from ranges), (select count(*) from marks)";
    assert_eq!(program.profile(&["--capture", "api"]).rows(counts), ["6,0"]);
    assert_eq!(program.profile(&["--capture-range", "scope"]).rows(counts), ["5,0"]);
}

#[test]
fn emulated_launches_belong_to_their_ranges_and_have_no_time() {
    let run = check_phases(&phases(), &["--emulate"]);
    assert_eq!(run.rows("select count(gpu_ns) from ranges"), ["0"]);
}

#[test]
#[ignore = "needs a GPU"]
fn ranges_have_gpu_times_and_streams_have_names() {
    let run = check_phases(&phases(), &["--no-probes"]);
    let by_hand = "select sum(k.end_ns - k.start_ns) from kernels k join calls c using (call_id)
                   where c.start_ns between r.start_ns and r.end_ns";
    assert_eq!(run.rows(&format!("select gpu_ns = ({by_hand}) as same from ranges r")), ["1", "1"]);
    assert_eq!(
        run.rows("select s.name, count(*) from kernels join streams s using (stream) group by 1"),
        ["compute,31"]
    );
}

#[test]
#[ignore = "needs a GPU"]
fn timeline_findings_name_the_cause_and_spare_the_healthy() {
    let findings = |mut program: Program, arguments: &[&str], flags: &[&str]| {
        program.arguments = arguments.iter().map(Into::into).collect();
        program.profile(flags).rows(
            "select kind, kernel, evidence like '%`load`%' from findings
             where kind in ('gpu_idle', 'launch_bound', 'small_grid') order by kind",
        )
    };
    assert_eq!(findings(phases(), &["pause"], &[]), ["gpu_idle,,1", "small_grid,work,0"]);
    assert_eq!(
        findings(Program::build("launch_storm.cu", &[]), &[], &[]),
        ["launch_bound,tick(unsigned int*),0"]
    );
    assert_eq!(findings(Program::build("patterns.cu", &[]), &[], &["--exact"]), [""; 0]);
    assert_eq!(findings(Program::build("suite.cu", &[]), &[], &[]), [""; 0]);
}
