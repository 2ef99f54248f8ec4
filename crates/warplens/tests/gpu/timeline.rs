//! Every launch and copy is there, on one clock, whatever else is missing.

use crate::profiled::{Program, line_of};

#[test]
#[ignore = "needs a GPU"]
fn the_suite_shows_every_launch_and_its_uncoalesced_line() {
    let program = Program::build("suite.cu", &[]);
    let run = program.profile(&[]);
    let checksums = |output: &[u8]| -> Vec<String> {
        String::from_utf8_lossy(output)
            .lines()
            .filter_map(|line| Some(line.rsplit_once(' ')?.1.into()))
            .collect()
    };
    assert_eq!(checksums(&run.output.stdout), checksums(&program.bare().stdout));
    assert_eq!(checksums(&run.output.stdout).len(), 8);

    let follow_their_calls = |view: &str, call: &str| {
        run.rows(&format!(
            "select count(*), sum(c.name = '{call}' and w.start_ns >= c.start_ns and w.end_ns > w.start_ns)
             from {view} w left join calls c using (process, call_id)"
        ))
    };
    assert_eq!(follow_their_calls("kernels", "cuLaunchKernel"), ["162,162"]);
    assert_eq!(follow_their_calls("copies", "cuMemcpyDtoH"), ["8,8"]);
    assert_eq!(follow_their_calls("memsets", "cuMemsetD8"), ["8,8"]);
    let [product, gather] = ["ta[ty][k] *", "a[tid() * 32 + k]"].map(|it| line_of("suite.cu", it));
    assert_eq!(
        run.rows("select kind, kernel, line from findings order by position limit 2"),
        [format!("missed_reuse,matmul,{product}"), format!("uncoalesced,sparse_rows,{gather}")]
    );
    let healthy = "('fill', 'triad', 'stencil', 'black_scholes')";
    assert_eq!(
        run.rows(&format!("select kernel from findings where kernel in {healthy}")),
        [""; 0]
    );
}

#[test]
#[ignore = "needs a GPU"]
fn a_storm_of_launches_loses_none() {
    let mut program = Program::build("launch_storm.cu", &[]);
    program.arguments.push("20000".into());
    for mode in [&["--exact"][..], &[], &["--no-probes"]] {
        let run = program.profile(mode);
        assert!(run.output.status.success());
        assert_eq!(
            run.rows("select count(*), count(call_id), count(end_ns) from kernels"),
            ["20001,20001,20001"]
        );
        if mode != ["--no-probes"] {
            assert_eq!(run.metrics("tick(unsigned int*)", ["global_atomic_requests"]), [20001]);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_without_ptx_are_timed_and_the_flag_is_named() {
    let program = Program::build("patterns.cu", &["-gencode", "arch=compute_90,code=sm_90", "-O2"]);
    let run = program.profile_unharmed(&[]);
    assert_eq!(run.rows("select count(end_ns), sum(probed) from kernels"), ["12,0"]);
    assert!(
        String::from_utf8_lossy(&run.output.stderr).contains("arch=compute_90,code=compute_90")
    );
}

#[test]
#[ignore = "needs a GPU"]
fn only_the_chosen_kernels_are_probed() {
    let run = Program::build("patterns.cu", &[]).profile_unharmed(&[
        "--kernels",
        "stride",
        "--probe",
        "memory",
    ]);
    assert_eq!(
        run.rows("select distinct kernel from kernel_metrics order by kernel"),
        ["stride2", "stride32"]
    );
    // One metric of each default probe.
    let counted = "select distinct metric from kernel_metrics
        where metric in ('global_load_sectors', 'shared_load_requests', 'branches', 'fp32_operations')";
    assert_eq!(run.rows(counted), ["global_load_sectors"]);
}
