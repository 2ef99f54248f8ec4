use serde_json::{Value, json};
use warplens_testkit::{openacc, repository, succeed};

use crate::{Bench, text};

#[test]
fn keeping_heats_grids_resident_shows_the_copies_gone() {
    let bench = Bench::new("");
    // A smaller grid, as emulating the whole takes minutes.
    let source = std::fs::read_to_string(repository("workloads/heat.c")).unwrap();
    std::fs::write(bench.path("heat.c"), source.replace("N 2048", "N 128")).unwrap();
    for (name, flags) in [("old", &[][..]), ("new", &["-DRESIDENT"])] {
        openacc("gcc", &bench.path("heat.c"), &bench.path("program"), flags);
        bench.run(&["--emulate", "--exact"], &["10"]);
        std::fs::rename(bench.path("recording"), bench.path(name)).unwrap();
    }

    let gate = ["diff", "old", "new", "--fail-above", "5"];
    let shown = text(succeed(bench.warplens().args(gate)).stdout);
    let row = |name| shown.lines().find(|line| line.starts_with(name)).expect(&shown);
    let words = |name| row(name).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(words("grid"), "grid bytes 5.00 MiB 256 KiB -95.0% better");
    assert_eq!(words("next"), "next bytes 5.00 MiB 0 B -100.0% better");

    let diff: Value =
        serde_json::from_slice(&succeed(bench.warplens().args(gate).arg("--json")).stdout).unwrap();
    let fixed = diff["findings"]["fixed"].as_array().unwrap();
    assert!(fixed.iter().any(|finding| finding["kind"] == "redundant_copy"), "{shown}");
    assert_eq!((&diff["findings"]["new"], &diff["passed"]), (&json!([]), &json!(true)));

    let back = bench.warplens().args(["diff", "new", "old", "--fail-above", "5"]).output().unwrap();
    assert_eq!(back.status.code(), Some(1));
}
