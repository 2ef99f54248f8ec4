//! What keeps warplens cheap: twins that are built ahead, and light steps. The benchmark has the times.

use crate::profiled::Program;
use crate::stacks::python;

#[test]
#[ignore = "needs a GPU"]
fn kernels_that_run_once_get_their_exact_counts_on_a_first_run() {
    let mut program = Program::build("patterns.cu", &[]);
    let counts = "select kernel, metric, value from kernel_metrics order by 1, 2";
    let exact = program.profile_unharmed(&["--exact"]).rows(counts);
    assert_eq!(program.profile_unharmed(&[]).rows(counts), exact);
    // Without an assembler, the driver compiles them.
    program.variables.push(("WARPLENS_PTXAS", "/bin/false".into()));
    assert_eq!(program.profile_unharmed(&[]).rows(counts), exact);
}

#[test]
#[ignore = "needs a GPU and PyTorch"]
fn light_steps_give_the_totals_that_timing_everything_gives() {
    let program = python("training.py", &["sync"]);
    let [light, timed] = [&[][..], &["--time-all"]].map(|flags| program.profile(flags));
    let untimed = "select avg(end_ns is null) from kernels";
    assert!(light.number(untimed) > 0.6 && timed.number(untimed) == 0.0);
    let counts = "select name, line, sum(count) from operators group by 1, 2 order by 1, 2";
    assert_eq!(light.rows(counts), timed.rows(counts));
    let total = "select sum(gpu_ns) from operators";
    let ratio = light.number(total) / timed.number(total);
    assert!((0.9..1.1).contains(&ratio), "{ratio}");
}
