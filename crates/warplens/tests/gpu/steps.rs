//! Steps, and the first finding, of jobs that make one mistake each. The benchmark has their savings.

use crate::profiled::{Profiled, Program, line_of};
use crate::stacks::python;

fn findings(run: &Profiled) -> Vec<String> {
    run.rows("select kind, line from findings join savings using (position) where not minor order by position")
}

fn assert_leads_with(script: &str, case: &str, kind: &str, mark: &str) {
    let expected = format!("{kind},{}", line_of(script, mark));
    let run = python(script, &[case]).profile(&[]);
    assert_eq!(findings(&run).first(), Some(&expected));
    let left = findings(&python(script, &[case, "fixed"]).profile(&[]));
    assert!(!left.iter().any(|it| it.starts_with(kind)), "{left:?}");
}

macro_rules! leads_with {
    ($script:literal: $($case:ident $kind:ident $mark:literal,)*) => {$(
        #[test]
        #[ignore = "needs a GPU and PyTorch"]
        fn $case() {
            assert_leads_with($script, stringify!($case), stringify!($kind), $mark);
        }
    )*};
}

leads_with! { "training.py":
    fp32 idle_tensor_cores "# fp32",
    ragged unaligned_size "# ragged",
    layout layout_conversion "# fp32, layout",
    unfused unfused_chain "# unfused",
    sync value_wait "# sync",
    loader slow_input "# loader",
    churn repeated_allocation "# churn",
    strided strided_operator "# strided",
}

leads_with! { "loops.py":
    tiny launch_bound "# tiny",
    upload exposed_copy "# upload",
    casts type_conversion "# casts",
    recompile recompilation "# recompile",
}

#[test]
#[ignore = "needs a GPU and PyTorch"]
fn accumulation_evaluation_and_changing_sizes_leave_the_optimizers_steps() {
    let run = python("loops.py", &["phases"]).profile(&[]);
    assert_eq!(run.rows("select count(*) from steps"), ["100"]);
    // Three steps come before the loop. The pause follows its 30th, and holds up the next.
    let outliers = "select count(*) from steps where not steady and step in (16, 30, 36, 56, 76)";
    assert_eq!(run.rows(outliers), ["5"]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_solver_in_c_waits_for_its_residual() {
    let mut solver = Program::build("solver.cu", &["-g"]);
    let run = solver.profile(&[]);
    assert_eq!(
        findings(&run).first(),
        Some(&format!("value_wait,{}", line_of("solver.cu", "// solver")))
    );
    solver.arguments = vec!["fixed".into()];
    for run in [run, solver.profile(&[])] {
        assert_eq!(run.rows("select count(*) from steps"), ["5100"]);
    }
}

#[test]
#[ignore = "needs a GPU and PyTorch"]
fn the_gpus_clock_and_power_are_sampled() {
    let run = python("training.py", &["ragged"]).profile(&[]);
    let plausible = "select count(*) > 2, min(clock_mhz between 100 and max_clock_mhz), max(watts) > 100, max(processes)
                     from gpu_health where busy > 0.5";
    assert_eq!(run.rows(plausible), ["1,1,1,1"]);
}
