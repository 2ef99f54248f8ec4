//! Kernels with one mistake each: the finding, its line, and on a GPU its saving.

use crate::profiled::{Profiled, Program, line_of};

/// A case, which is its kernel's name and its line's mark too, and the kind of its finding.
const MISTAKES: [(&str, &str); 7] = [
    ("atomic", "contended_atomic"),
    ("fp64", "accidental_double"),
    ("local", "local_memory"),
    ("reuse", "missed_reuse"),
    ("occupancy", "low_occupancy"),
    ("structs", "uncoalesced"),
    ("phases", "uncoalesced"),
];
const MORE_MISTAKES: [(&str, &str); 7] = [
    ("bins", "contended_atomic"),
    ("split", "idle_lanes"),
    ("tiny", "idle_lanes"),
    ("banks", "bank_conflict"),
    ("columns", "uncoalesced"),
    ("library", "accidental_double"),
    ("data", "uncoalesced"),
];
/// These need the registers or the times of a real GPU.
const MISTAKES_ON_A_GPU: [(&str, &str); 2] = [("spills", "local_memory"), ("wave", "last_wave")];

fn profile(program: &mut Program, arguments: &[&str], flags: &[&str]) -> Profiled {
    program.arguments = arguments.iter().map(Into::into).collect();
    program.profile(flags)
}

fn findings(run: &Profiled, case: &str) -> Vec<String> {
    run.rows(&format!("select kind, line from findings where kernel like '%{case}%' and kind != 'launch_bound' order by position"))
}

fn marked(file: &str, (case, kind): (&str, &str)) -> String {
    format!("{kind},{}", line_of(file, &format!("  // {case}")))
}

#[test]
fn the_emulator_finds_each_mistake_at_its_line() {
    for (file, cases) in [("mistakes.cu", MISTAKES), ("more_mistakes.cu", MORE_MISTAKES)] {
        let mut program = Program::build(file, &["-cudart", "shared"]);
        for case @ (name, kind) in cases {
            let found = findings(&profile(&mut program, &[name, "small"], &["--emulate"]), name);
            assert_eq!(found.first(), Some(&marked(file, case)), "{name}: {found:?}");
            assert!(found[1..].iter().all(|it| !it.starts_with(kind)), "{name}: {found:?}");
            let fixed =
                findings(&profile(&mut program, &[name, "small", "fixed"], &["--emulate"]), name);
            assert!(
                name == "reuse" || fixed.iter().all(|it| !it.starts_with(kind)),
                "{name}: {fixed:?}"
            );
        }
    }
}

#[test]
fn totals_hold_where_arguments_or_data_change_the_launches() {
    for (file, case) in [("mistakes.cu", "phases"), ("more_mistakes.cu", "data")] {
        let mut program = Program::build(file, &["-cudart", "shared"]);
        let of = |view: &str, column: &str| {
            format!(
                "select {column} from {view} where kernel like '{case}%' and metric = 'global_load_sectors'"
            )
        };
        let exact = profile(&mut program, &[case, "small"], &["--emulate", "--exact"]);
        let sampled = profile(&mut program, &[case, "small"], &["--emulate"]);
        let [truth, total] =
            [&exact, &sampled].map(|run| run.number(&of("kernel_metrics", "value")));
        assert!((total / truth - 1.0).abs() < 0.05, "{case}: {total} for {truth}");
        let [low, high] = ["low", "high"].map(|end| sampled.number(&of("metric_ranges", end)));
        assert!((low..=high).contains(&truth), "{case}: {truth} is not in {low}..{high}");
    }
}

/// Each case is checked before the test fails, as a run on a GPU is dear.
#[test]
#[ignore = "needs a GPU"]
fn each_saving_is_near_that_of_the_real_fix() {
    let (mut misses, all) = (Vec::new(), [&MORE_MISTAKES[..], &MISTAKES_ON_A_GPU].concat());
    for (file, cases) in [("mistakes.cu", &MISTAKES[..]), ("more_mistakes.cu", &all)] {
        let mut program = Program::build(file, &[]);
        for &case @ (name, _) in cases {
            let own = format!("like '%{name}%'");
            let time = format!("select total(end_ns - start_ns) from kernels where name {own}");
            let savings = |all: &str| {
                format!(
                    "select coalesce({all}(saving_ns), 0) from findings where kernel {own} and kind != 'launch_bound'"
                )
            };
            let variants = [&[name][..], &[name, "fixed"]];
            let [run, fixed] = variants.map(|it| profile(&mut program, it, &[]));
            // Where launches differ, nearly all are probed, and the few others are no fair sample.
            let [time_ns, fixed_ns] =
                variants.map(|it| profile(&mut program, it, &["--no-probes"]).number(&time));
            let (predicted, real) =
                (run.number(&savings("max")) / time_ns, 1.0 - fixed_ns / time_ns);
            let (first, left) =
                (findings(&run, name).into_iter().next(), fixed.number(&savings("max")) / fixed_ns);
            println!(
                "{name}: {first:?} saves {predicted:.2}, really {real:.2}; {left:.2} in the fixed kernel"
            );
            let holds = first == Some(marked(file, case))
                && (predicted - real).abs() <= 0.15
                && left <= 0.05;
            misses.extend((!holds).then_some(name));
        }
    }
    assert_eq!(misses, [""; 0]);
}

#[test]
#[ignore = "needs a GPU"]
fn an_access_that_arithmetic_hides_saves_nothing() {
    let run = profile(&mut Program::build("mistakes.cu", &[]), &["harmless"], &[]);
    assert_eq!(run.rows("select bound_by from kernel_limits"), ["fp32"]);
    let share = "select coalesce(max(saving_ns), 0) / (select total(end_ns - start_ns) from kernels) from findings";
    assert!(run.number(share) < 0.01);
}
