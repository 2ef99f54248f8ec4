use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use warplens_ptx::analysis::{Block, Cfg, Dominators, LineTable, Liveness, loop_depths};
use warplens_ptx::{extract, parse};

use crate::extract::fatbin;
use crate::{kernel, module, with_body};

fn statement() -> impl Strategy<Value = String> {
    let register = || (0..9).prop_map(|number| format!("%r{number}"));
    let value = prop_oneof![
        register(),
        any::<i64>().prop_map(|n| n.to_string()),
        any::<u32>().prop_map(|n| format!("0f{n:08x}"))
    ];
    prop_oneof![
        (register(), register(), value).prop_map(|(a, b, c)| format!("add.s32 {a}, {b}, {c};")),
        (register(), any::<i32>())
            .prop_map(|(a, offset)| format!("@!%p2 ld.v2.u32 {{{a}, _}}, [%rd1+{offset}];")),
        (0..6, select(vec!["@%p1 ", ""]))
            .prop_map(|(label, guard)| format!("{guard}bra L{label};")),
        (0..99u32).prop_map(|line| format!(".loc 1 {line} 2, function_name f, inlined_at 1 3 2\n")),
        select(vec![
            "ret;",
            "@%p3 exit;",
            "{ .reg .b32 t; .shared .b8 s[4]; frob.it t|%p1, s+1; }",
            ".pragma \"a;b\";"
        ])
        .prop_map(String::from),
    ]
}

fn body() -> impl Strategy<Value = String> {
    let runs = prop::collection::vec(prop::collection::vec(statement(), 0..4), 6);
    runs.prop_map(|runs| {
        runs.iter()
            .enumerate()
            .map(|(label, run)| format!("L{label}: {}\n", run.join(" ")))
            .collect()
    })
}

fn damage(mut bytes: Vec<u8>, edits: Vec<(Index, u8)>, end: Index) -> Vec<u8> {
    for (place, byte) in edits {
        *place.get_mut(&mut bytes) = byte;
    }
    bytes.truncate(1 + end.index(2 * bytes.len()));
    bytes
}

/// Whether a block can be reached without passing another.
fn reaches(cfg: &Cfg, goal: Block, avoided: Option<Block>) -> bool {
    let (mut seen, mut pending) = (Vec::from_iter(avoided), vec![Block::ENTRY]);
    while let Some(block) = pending.pop() {
        if !seen.contains(&block) {
            seen.push(block);
            pending.extend(&cfg[block].successors);
        }
    }
    seen.contains(&goal) && Some(goal) != avoided
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn printing_and_parsing_give_the_same_module(body in body()) {
        let module = module(&with_body(&body));
        prop_assert_eq!(crate::module(&module.to_string()), module);
    }

    #[test]
    fn dominators_meet_their_definition(body in body()) {
        let cfg = Cfg::new(&kernel(&body));
        let tree = Dominators::new(&cfg);
        for (upper, lower) in cfg.blocks().flat_map(|upper| cfg.blocks().map(move |lower| (upper, lower))) {
            let expected = reaches(&cfg, lower, None) && !reaches(&cfg, lower, Some(upper));
            prop_assert_eq!(tree.dominates(upper, lower), expected);
        }
    }

    #[test]
    fn damaged_text_gives_errors_within_it(body in body(), edits in prop::collection::vec(any::<(Index, u8)>(), 1..4), end: Index) {
        let text = String::from_utf8_lossy(&damage(with_body(&body).into(), edits, end)).into_owned();
        let errors = parse(&text).map_or_else(|error| vec![error], |parsed| {
            for function in parsed.module.functions() {
                let cfg = Cfg::new(function);
                let _ = (loop_depths(&cfg, &Dominators::new(&cfg)), Liveness::new(function, &cfg), LineTable::new(function));
            }
            parsed.errors
        });
        prop_assert!(errors.iter().all(|error| error.line <= text.split('\n').count()));
    }

    #[test]
    fn fatbins_give_their_text_or_an_error_within_them(body in body(), with_lz4: bool, edits in prop::collection::vec(any::<(Index, u8)>(), 1..4), end: Index) {
        let bytes = fatbin(&body, with_lz4);
        prop_assert_eq!(extract::all(&bytes).remove(0).unwrap().text, body);
        let bytes = damage(bytes, edits, end);
        prop_assert!(extract::all(&bytes).iter().filter_map(|found| found.as_ref().err()).all(|error| error.offset < bytes.len()));
    }
}
