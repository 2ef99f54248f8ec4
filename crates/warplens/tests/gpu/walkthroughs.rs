//! The manual's walk-throughs, with the very edits that it shows.

use std::fs;

use tempfile::TempDir;
use warplens_testkit::{nvcc, repository};

use crate::profiled::{Profiled, Program, line_of, source};

const FIRST_FINDING: &str = "select kind, line from findings where position = 1";
const STEP: &str = "select avg(end_ns - start_ns) from steps where steady";

/// A workload before and after the manual's edits.
fn versions(name: &str, flags: &[&str]) -> [Program; 2] {
    let manual = fs::read_to_string(repository("docs/walkthroughs.md")).unwrap();
    let marked = |mark| {
        let edits = manual.split("```diff").skip(1).filter_map(|it| it.split("```").next());
        edits.flat_map(str::lines).filter_map(move |line| line.strip_prefix(mark))
    };
    let before = fs::read_to_string(source(name)).unwrap();
    let edits = marked('-').zip(marked('+'));
    let after = edits.fold(before.clone(), |text, (old, new)| text.replace(old, new));
    [before, after].map(|text| {
        let directory = TempDir::new().unwrap();
        let [file, built] = [name, "program"].map(|it| directory.path().join(it));
        fs::write(&file, text).unwrap();
        if name.ends_with(".py") {
            return Program::new(directory, "python3".into(), vec![file]);
        }
        nvcc(&file, &built, flags);
        Program::new(directory, built, Vec::new())
    })
}

fn assert_is_cured([before, after]: &[Profiled; 2], kind: &str, line: usize) {
    assert_eq!(before.rows(FIRST_FINDING), [format!("{kind},{line}")]);
    assert_eq!(after.rows(&format!("select line from findings where kind = '{kind}'")), [""; 0]);
    // Each program prints its result, and then a comma and its time.
    let result = |run: &Profiled| {
        String::from_utf8_lossy(&run.output.stdout).split_once(',').unwrap().0.to_string()
    };
    assert_eq!(result(before), result(after));
}

fn assert_gains_as_predicted(name: &str, kind: &str, code: &str) {
    let runs = versions(name, &[]).map(|program| program.profile(&[]));
    assert_is_cured(&runs, kind, line_of(name, code));
    let predicted = runs[0].number("select share_of_step from savings where position = 1");
    let real = 1.0 - runs[1].number(STEP) / runs[0].number(STEP);
    assert!((predicted - real).abs() < 0.15, "{predicted} predicted, {real} saved");
}

#[test]
#[ignore = "needs a GPU and PyTorch"]
fn the_language_model_gains_as_predicted() {
    assert_gains_as_predicted("language_model.py", "unaligned_size", "head(hidden)");
}

#[test]
#[ignore = "needs a GPU"]
fn the_blur_gains_as_predicted() {
    assert_gains_as_predicted("blur.cu", "uncoalesced", "out[at] =");
}

#[test]
fn the_blur_is_cured_on_the_emulator_too() {
    let runs = versions("blur.cu", &["-cudart", "shared"]).map(|mut program| {
        program.arguments.push("64".into());
        program.profile(&["--emulate"])
    });
    assert_is_cured(&runs, "uncoalesced", line_of("blur.cu", "out[at] ="));
}
