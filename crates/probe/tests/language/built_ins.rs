use crate::run::{run, run_shaped, value_at};

#[test]
fn who_and_where() {
    let expected = [
        ("threadIndexX", 4),
        ("threadIndexY", 1),
        ("threadIndexZ", 2),
        ("blockIndexX", 1),
        ("blockIndexY", 2),
        ("blockIndexZ", 3),
        ("blockDimX", 5),
        ("blockDimY", 3),
        ("blockDimZ", 4),
        ("gridDimX", 2),
        ("gridDimY", 3),
        ("gridDimZ", 4),
        ("blockDim", 60),
        ("gridDim", 24),
        ("blockThreadId", 39),
        ("blockId", 23),
        ("globalThreadId", 23 * 60 + 39),
        ("warpId", 47),
        ("warpCount", 48),
        ("laneId", 7),
        ("gridId", 7),
    ];
    let emits: String =
        expected.iter().map(|(name, _)| format!("emit(value, {name}());")).collect();
    let run = run_shaped(
        &format!("{{ if (globalThreadId() == 1419) {{ {emits} }} }}"),
        [2, 3, 4],
        [5, 3, 4],
    );
    let values = expected
        .iter()
        .zip(&run.readings.records)
        .map(|(&(name, _), record)| (name, record.values[0]));
    assert_eq!(values.collect::<Vec<_>>(), expected);
}

#[test]
fn clocks_and_multiprocessors() {
    let probe =
        "{ long start = clockCounter(); ON_KERNEL_EXIT: minimum(cycles, clockCounter() - start);
                   count(threads, 1, PER_SM); maximum(sm, smId(), PER_BLOCK); }";
    let run = run_shaped(probe, [3, 1, 1], [40, 1, 1]);
    assert!((1..1 << 40).contains(&run.values("cycles")[0].2));
    for (multiprocessor, _, threads) in run.values("threads") {
        assert_eq!(
            threads,
            40 * run.values("sm").iter().filter(|&&(.., sm)| sm == multiprocessor).count() as u64
        );
    }
    assert_eq!(run.total("threads"), 120);
}

#[test]
fn static_facts() {
    // The callee comes first, and is basic block 0.
    for (line, name, expected) in [
        (5, "basicBlockCount", 4),
        (5, "instructionCount", 22),
        (5, "basicBlockId", 1),
        (19, "basicBlockId", 2),
        (5, "basicBlockInstructionCount", 16),
        (5, "basicBlockExecutedInstructionCount", 14),
        (5, "basicBlockPredicatedInstructionCount", 14),
        (5, "basicBlockMemoryInstructionCount", 6),
        (5, "basicBlockGlobalMemoryInstructionCount", 2),
        (5, "instructionId", 4),
        (19, "instructionId", 2),
        (16, "isConditional", 1),
        (15, "isConditional", 0),
        (15, "isBlockBarrier", 1),
        (14, "isBlockBarrier", 0),
        (1, "accessWidth", 8),
        (5, "accessWidth", 4),
        (2, "accessWidth", 0),
        (9, "floatBits", 32),
        (19, "floatBits", 64),
        (3, "floatBits", 0),
        (9, "floatOperationCount", 1),
        (19, "floatOperationCount", 2),
        (19, "tensorOperationCount", 0),
    ] {
        assert_eq!(value_at(line, 1, "", &format!("{name}()")), expected, "{name} at {line}");
    }
}

#[test]
fn dynamic_facts() {
    for (line, thread, filters, expression, expected) in [
        (5, 2, "", "getPredicateValue()", 1),
        (5, 3, "", "getPredicateValue()", 0),
        (16, 3, "", "getPredicateValue()", 1),
        (16, 3, "", "divergentWarp()", 1),
        (16, 33, "", "divergentWarp()", 0),
        (5, 33, "", "requestCount()", 0),
        (5, 9, "", "requestCount()", 1),
        (2, 32, "", "leastActiveThreadInWarp()", 1),
        (2, 33, "", "leastActiveThreadInWarp()", 0),
        (2, 33, "", "activeThreadCount()", 8),
        (17, 1, "", "activeThreadSum()", 3),
        (5, 1, "MEM_READ:", "activeThreadCount()", 3),
        (5, 1, "", "activeThreadSum(blockThreadId() + 6)", 7),
        (11, 1, "GLOBAL:", "sectorCount()", 8),
        (11, 1, "GLOBAL:", "idealSectorCount()", 4),
        (11, 33, "GLOBAL:", "requestedBytes()", 32),
        (14, 1, "SHARED:", "wavefrontCount()", 2),
        (14, 1, "SHARED:", "idealWavefrontCount()", 1),
        (13, 5, "", "operandValue(0) * 100 + operandValue(1)", 508),
        (4, 2, "", "resultValue()", 1),
        (6, 2, "", "resultValue()", 7),
        (9, 5, "", "resultValue()", 10f32.to_bits().into()),
        (10, 5, "", "operandValue(0)", 10f32.to_bits().into()),
        (11, 5, "", "operandValue(0)", 11f32.to_bits().into()),
        (18, 1, "", "isInfinite(resultValue()) * 2 + isNaN(resultValue())", 2),
        (19, 1, "", "isInfinite(resultValue()) * 2 + isNaN(resultValue())", 1),
        (10, 1, "", "isInfinite(resultValue()) * 2 + isNaN(resultValue())", 0),
    ] {
        assert_eq!(value_at(line, thread, filters, expression), expected, "{expression} at {line}");
    }
}

#[test]
fn addresses_and_warp_wide_values() {
    let run = run("{ ON_INSTRUCTION: MEM_WRITE: GLOBAL:
        sharedMem[blockThreadId()] = computeBaseAddress() / 256 + laneId() % 2;
        unsigned long sum = activeThreadSum(laneId());
        if (blockThreadId() == 9)
            emit(values, accessAddress(), computeBaseAddress(), uniqueElementCount(sharedMem, 0), uniqueElementCount(sharedMem, 1), sum);
    }");
    assert_eq!(run.readings.records[0].values, [run.address + 72, run.address + 64, 2, 4, 496]);
}
