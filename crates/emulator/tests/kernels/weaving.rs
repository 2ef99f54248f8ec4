//! The probes, judged on generated kernels by the interpreter's own counts.

use std::collections::BTreeMap;
use std::sync::Arc;

use warplens_emulator::Memory;
use warplens_probe::{DEFAULT_PROBES, Layout, Options, Probe, STOCK, weave};

use crate::generator::{Case, arithmetic};

/// Set `WARPLENS_SEEDS=1000` to try more kernels.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("WARPLENS_SEEDS").map_or(60, |count| count.parse().unwrap())
}

fn woven(case: &Case, names: &[&str], options: Options) -> (String, Layout) {
    let probes: Vec<_> = names.iter().map(|name| Probe::stock(name).unwrap()).collect();
    let mut module = warplens_ptx::parse(&case.ptx).unwrap().module;
    let layout = weave(&mut module, &probes, options).unwrap();
    (module.to_string(), layout)
}

/// The output, and the probes' totals by metric. `share` of 2³² blocks are probed if it samples.
fn run_woven(
    case: &Case,
    names: &[&str],
    options: Options,
    share: u32,
) -> (Vec<u8>, BTreeMap<String, u64>) {
    const SHARDS: u32 = 4;
    let ((ptx, layout), memory) = (woven(case, names, options), Arc::new(Memory::default()));
    let shard_bytes = 8 * layout.slots as u32;
    let counters = memory.allocate((SHARDS * shard_bytes).into()).unwrap();
    let buffers = memory
        .allocate(8 + 8 * layout.memory_words(case.grid.iter().product::<u32>().into()) as u64)
        .unwrap();
    let fields = [SHARDS - 1, shard_bytes, share, 7].map(u32::to_le_bytes);
    let parameter =
        [&counters.start().to_le_bytes(), fields.as_flattened(), &buffers.start().to_le_bytes()]
            .concat();
    let (output, _) = case.emulate(&ptx, &memory, &parameter);

    let shards: Vec<_> =
        counters.to_vec().as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
    let slots = layout.totals(&shards);
    let mut totals = BTreeMap::new();
    for (site, value) in layout.sites.iter().zip(layout.decode(&slots)) {
        *totals.entry(layout.metrics[site.metric].clone()).or_default() += value;
    }
    (output, totals)
}

#[test]
fn probes_change_no_result_and_count_what_the_interpreter_counts() {
    let mut exercised = BTreeMap::<_, u64>::new();
    let cases = |seed| [Case::new(seed), Case::walking(seed)].map(|case| (seed, case));
    for (seed, case) in seeds().flat_map(cases) {
        let (expected, outcome) = case.emulate(&case.ptx, &Arc::default(), &[]);
        let options = Options {
            register_counters: [12, 0, 100][seed as usize % 3],
            unoptimised: seed % 4 == 0,
            footprints: seed % 2 == 1,
            ..Options::default()
        };
        let (output, totals) = run_woven(&case, &DEFAULT_PROBES, options, 0);
        assert!(output == expected, "weaving changed the result of seed {seed}");
        for (metric, count) in outcome.counts.0 {
            assert_eq!(totals.get(metric).copied().unwrap_or(0), count, "{metric} of seed {seed}");
            *exercised.entry(metric).or_default() += count;
        }
    }
    exercised.retain(|_, total| *total > 0);
    assert_eq!(exercised.len(), 17, "some metric was never exercised: {exercised:?}");
}

#[test]
fn no_stock_probe_changes_a_result_even_with_all_at_once() {
    let names: Vec<_> = STOCK.iter().map(|probe| probe.name).collect();
    for seed in seeds().step_by(3) {
        let case = Case::new(seed);
        let (expected, outcome) = case.emulate(&case.ptx, &Arc::default(), &[]);
        let (output, totals) = run_woven(&case, &names, Options::default(), 0);
        assert!(output == expected, "weaving changed the result of seed {seed}");
        let counted = |metric| outcome.counts.0.get(metric).copied().unwrap_or(0);
        let requests = counted("global_load_requests") + counted("global_store_requests");
        assert_eq!(totals["dynamicHalfWarpsExecutingMemTransactions"], 2 * requests, "seed {seed}");
        assert_eq!(totals["warpInstructionCount"], counted("warp_instructions"), "seed {seed}");
        assert_eq!(totals["activeThreads"], counted("thread_instructions"), "seed {seed}");
        assert_eq!(totals["divergentBranches"], counted("divergent_branches"), "seed {seed}");
    }
}

#[test]
fn sampling_changes_no_result() {
    for seed in seeds().step_by(3) {
        let case = Case::new(seed);
        let (expected, _) = case.emulate(&case.ptx, &Arc::default(), &[]);
        let (output, _) = run_woven(
            &case,
            &DEFAULT_PROBES,
            Options {
                sampled: true,
                footprints: true,
                flat_grid: case.grid[1] == 1,
                ..Options::default()
            },
            1 << 31,
        );
        assert!(output == expected, "weaving changed the result of seed {seed}");
    }
}

#[test]
fn ptxas_accepts_the_generated_kernels() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let alone = arithmetic::all().map(|code| Case::of_computation(&code));
    for Case { ptx, .. } in alone.chain(seeds().map(Case::new)) {
        std::fs::write(&file, &ptx).unwrap();
        let mut command = warplens_testkit::cuda_tool("ptxas");
        let output = command
            .args(["-arch=sm_90", "-O0", "-o", "/dev/null"])
            .arg(file.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{ptx}\n{}", String::from_utf8_lossy(&output.stderr));
    }
}
