use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use warplens_probe::{Options, Probe, STOCK, weave};

use crate::run::KERNEL;

fn mistake(source: &str) -> String {
    Probe::compile("mine.probe", source).unwrap_err().to_string()
}

#[test]
fn a_mistake_is_underlined_and_has_a_hint() {
    let expected = "unknown built-in
 --> mine.probe:2:14
  |
2 |     count(a, blokId());
  |              ^^^^^^ the nearest is `blockId`";
    assert_eq!(mistake("{\n    count(a, blokId());\n}"), expected);
}

#[test]
fn each_kind_of_mistake_says_what_to_do() {
    for (source, hint) in [
        ("{ ON_INSTRUCTON: }", "the nearest is `ON_INSTRUCTION`"),
        ("{ MEM_READ: count(a); }", "put `ON_INSTRUCTION:` right before it"),
        ("{ { ON_KERNEL_EXIT: } }", "top level"),
        ("{ count(a) }", "expected `;`"),
        ("{ cuont(a); }", "the nearest is `count`"),
        ("{ long total; totl = 1; }", "the nearest is `total`"),
        ("{ count(a, blockId); }", "add `()`"),
        ("{ float x; }", "variables are `unsigned long`"),
        ("{ count(a, 1.5); }", "numbers are whole"),
        ("{ long x; long x; }", "declared twice"),
        ("{ count(a, accessAddress()); }", "use it under `ON_INSTRUCTION:`"),
        ("{ ON_INSTRUCTION: countWarp(a, sectorCount()); }", "`ON_INSTRUCTION: GLOBAL:`"),
        ("{ ON_INSTRUCTION: syncThreads(); }", "may have diverged"),
        ("{ if (laneId()) syncThreads(); }", "may have diverged"),
        ("{ break; }", "no loop"),
        ("{ count(a); maximum(a, 1); }", "its own name"),
        ("{ count(hits); ratio(r, 1, hit, hits); }", "the nearest is `hits`"),
        ("{ unsigned long globalMem[1 << 40]; }", "from 1 to"),
        ("{ atomicAdd(globalMem, 1); }", "as in `atomicAdd(globalMem, index, value)`"),
        ("{ /* count(a); }", "close it"),
        ("", "expected `{`"),
    ] {
        assert!(mistake(source).contains(hint), "{}", mistake(source));
    }
}

#[test]
fn deep_and_huge_probes_are_refused() {
    for part in ["{", "if (1) ", "count(a, (", "count(a, -", "count(a, 1+"] {
        let repeated = part.rsplit(", ").next().unwrap().replace('-', "- ").repeat(100_000);
        assert!(mistake(&format!("{{ {part} {repeated}")).contains("limit of 64 levels"), "{part}");
    }
    assert!(mistake(&" ".repeat(2 << 20)).contains("limit of 1 MiB"));
}

#[test]
fn a_probe_as_people_save_it_is_the_same_probe() {
    let clean = "{\nON_INSTRUCTION: MEM_WRITE:\nif (laneId()) count(stores, 1, PER_SITE);\n}";
    let saved = "\u{feff}// é\r\n{\r\n\r\n\ton_instruction: /* a */ Mem_Write:\r\nIF (LaneID()) Count(stores, 1, per_site); // b\r\n}\r\n";
    assert_eq!(Probe::compile("a", saved), Probe::compile("a", clean));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_edited_probe_is_refused_with_its_place_or_weaves_into_readable_ptx(
        source in select(STOCK.iter().map(|probe| probe.source).collect::<Vec<_>>()),
        edits in prop::collection::vec(any::<(Index, Index)>(), 1..3),
    ) {
        let mut words: Vec<_> = source.split_inclusive([' ', '(', ')', ':', ';', ',']).collect();
        for (place, other) in edits {
            let word = *other.get(&words);
*place.get_mut(&mut words) = word;
        }
        match Probe::compile("edited", &words.concat()) {
            Err(error) => prop_assert!(error.to_string().contains("--> edited:")),
            Ok(probe) => {
                let mut module = warplens_ptx::parse(KERNEL).unwrap().module;
                weave(&mut module, &[probe], Options::default()).unwrap();
                prop_assert_eq!(warplens_ptx::parse(&module.to_string()).unwrap().errors, []);
            }
        }
    }
}
