use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use warplens_probe::{Configuration, LYNX_METRICS};

fn parse(source: &str) -> Result<Configuration, String> {
    Configuration::parse("configure.lynx", source).map_err(|error| error.to_string())
}

#[test]
fn lax_and_strict_json_read_the_same() {
    let expected = Configuration {
        log: true,
        log_file: Some("out/profile.json".into()),
        log_kernels: true,
        kernels: vec!["reduce".into(), "a b".into()],
        iterations: Some(3),
        metrics: vec!["barrierCount"],
    };
    let lax = "\u{feff}# mine\r\n{ lynx: lynx, /* a */ instrument: {\r\n\tLog:TRUE // b\r\n logfile: out/profile.json, logKernelInfo: true,
        kernels: [reduce, 'a b',], iterations: 3, barrierCount: true, activityFactor: false, } }";
    let strict = r#"{"instrument": {"log": true, "logfile": "out/profile.json", "logKernelInfo": true,
        "kernels": ["reduce", "a b"], "iterations": 3, "barrierCount": true}}"#;
    assert_eq!((parse(lax), parse(strict)), (Ok(expected.clone()), Ok(expected)));
    assert_eq!(
        parse("{ instrument: { iterations: -1, logfile: \"\" } }"),
        Ok(Configuration::default())
    );
}

#[test]
fn a_mistake_has_its_place_and_a_hint() {
    for (members, hint) in [
        ("branchDivergense: true", "^^^^^^^^^^^^^^^^ the nearest is `branchDivergence`"),
        ("log: 1", "neither true nor false"),
        ("log: true, LOG: false", "given twice"),
        ("iterations: -2", "-1 for all"),
        ("kernels: [[[", "expected a word"),
        ("log true", "expected `:`"),
    ] {
        let error = parse(&format!("{{ instrument: {{ {members} }} }}")).unwrap_err();
        assert!(error.contains(hint) && error.contains("configure.lynx:1:"), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_spacing_reads_and_any_cut_is_refused(
        metrics in prop::sample::subsequence(LYNX_METRICS.to_vec(), 0..8),
        gap in "[ \t\r\n]{1,3}(/\\* [a-z{:] \\*/)?",
        cut: prop::sample::Index,
    ) {
        let members: String = metrics.iter().map(|metric| format!("{metric}{gap}:{gap}true,{gap}")).collect();
        let source = format!("{{{gap}instrument: {{{members}}}}}");
        prop_assert_eq!(parse(&source).unwrap().metrics, metrics);
        prop_assert!(parse(&source[..cut.index(source.len())]).is_err());
    }
}
