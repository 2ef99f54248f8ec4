use warplens_probe::Configuration;

use crate::run::run;

fn examples(language: &str) -> Vec<String> {
    let manual = std::fs::read_to_string(warplens_testkit::repository("docs/probes.md")).unwrap();
    manual.split("```").filter_map(|block| block.strip_prefix(language)).map(String::from).collect()
}

#[test]
fn every_example_in_the_manual_compiles_and_runs() {
    let (probes, configurations) = (examples("c\n"), examples("js\n"));
    assert!(probes.len() >= 4 && !configurations.is_empty());
    for probe in probes {
        assert!(!run(&probe).layout.outputs.is_empty());
    }
    for configuration in configurations {
        assert!(Configuration::parse("manual", &configuration).unwrap().log);
    }
}
