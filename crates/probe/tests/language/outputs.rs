use crate::run::{run, run_shaped};

#[test]
fn sums_have_a_value_for_each_key_of_their_scope() {
    let scopes = ["SITE", "LINE", "BASIC_BLOCK", "BLOCK", "KERNEL"];
    let counts: String =
        scopes.iter().map(|scope| format!("count({scope}, 1 + blockId(), PER_{scope});")).collect();
    let run = run_shaped(
        &format!("{{ ON_INSTRUCTION: ARITHMETIC: FLOATING_POINT: {counts} }}"),
        [2, 1, 1],
        [40, 1, 1],
    );
    let values =
        |name| run.values(name).into_iter().map(|(key, _, value)| (key, value)).collect::<Vec<_>>();
    assert_eq!(values("SITE"), [(9, 120), (10, 120), (18, 9), (19, 9)]);
    assert_eq!(run.lines("LINE"), [(9, 120), (10, 120), (18, 9), (19, 9)]);
    assert_eq!(values("BASIC_BLOCK"), [(1, 240), (2, 18)]);
    assert_eq!(values("BLOCK"), [(0, 86), (1, 172)]);
    assert_eq!(values("KERNEL"), [(0, 258)]);
    assert_eq!(scopes.map(|name| run.total(name)), [258; 5]);
}

#[test]
fn extremes_and_histograms() {
    let run = run("{ ON_INSTRUCTION: GLOBAL:
        minimum(least, blockThreadId()); maximum(most, blockThreadId()); maximum(zero, 0, PER_BLOCK);
        histogram(threads, blockThreadId(), PER_KERNEL); histogram(widths, accessWidth(), PER_BLOCK);
    }");
    assert_eq!(run.values("least"), [(5, None, 0), (11, None, 0)]);
    assert_eq!(run.values("most"), [(5, None, 2), (11, None, 39)]);
    assert_eq!(run.values("zero"), [(0, None, 0)]);
    let buckets: Vec<_> = run
        .values("threads")
        .into_iter()
        .map(|(_, bucket, count)| (bucket.unwrap(), count))
        .collect();
    assert_eq!(buckets, [(0, 2), (1, 2), (2, 3), (3, 4), (4, 8), (5, 16), (6, 8)]);
    assert_eq!(run.values("widths"), [(0, Some(3), 43)]);
}

#[test]
fn records_past_the_buffer_are_counted() {
    let run = run("{ for (int i = 0; i < 1700; i++) emit(many, i); }");
    assert_eq!(run.readings.records.len(), 65536);
    assert_eq!(run.readings.dropped, [("probe records past the buffer's end", 40 * 1700 - 65536)]);
}

#[test]
fn the_stock_probes_give_their_known_values() {
    let totals =
        |probe, names: &[&str]| names.iter().map(|name| run(probe).total(name)).collect::<Vec<_>>();
    // Two warps run 17 instructions each, and three lanes five more.
    assert_eq!(totals("warpInstructionCount", &["warpInstructionCount"]), [39]);
    assert_eq!(totals("threadInstructionCount", &["threadInstructionCount"]), [40 * 17 + 15]);
    assert_eq!(totals("activityFactor", &["activeThreads", "maxThreads"]), [40 * 17 + 15, 39 * 32]);
    assert_eq!(totals("branchDivergence", &["divergentBranches", "allBranches"]), [1, 2]);
    assert_eq!(totals("barrierCount", &["barrierCount"]), [2]);
    assert_eq!(
        totals(
            "memoryEfficiency",
            &["globalMemTransactions", "dynamicHalfWarpsExecutingMemTransactions"]
        ),
        [6, 6]
    );
    assert_eq!(totals("flops", &["flops_fp32", "flops_fp64", "sector_bytes"]), [80, 9, 11 * 32]);
    let entries = run("basicBlockExecutionCount").values("basicBlockExecutionCount");
    assert_eq!(entries, [(0, None, 3), (1, None, 40), (2, None, 3), (3, None, 40)]);
    assert_eq!(
        run_shaped("clockCycleCount", [5, 1, 1], [40, 1, 1]).values("clockCycleCount").len(),
        5
    );
    assert_eq!(run_shaped("balance", [5, 1, 1], [40, 1, 1]).total("sm_blocks"), 5);

    let trace = run("trace");
    assert_eq!(trace.readings.records.len(), 43);
    assert!(
        trace
            .readings
            .records
            .iter()
            .any(|record| record.thread == 39 && record.values == [trace.address + 39 * 8, 4])
    );
    let nan = run("nan");
    let lines: Vec<_> =
        nan.readings.records.iter().map(|record| nan.layout.places[record.place][0].line).collect();
    assert_eq!(lines, [18; 3]);
}
