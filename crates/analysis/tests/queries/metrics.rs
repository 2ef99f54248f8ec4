use warplens_record::*;

use crate::program::{Count, Program, RESOURCES, shape};
use crate::rows;

const BRANCHES: &str = "SELECT value, estimated FROM kernel_metrics WHERE metric = 'branches'";

fn branches(value: u64) -> Vec<Count> {
    vec![(1, "branches".into(), value)]
}

/// Launches of one kernel: blocks, threads, and for a counted one its probed blocks and count.
type Plan<'a> = &'a [(u32, u32, Option<(u64, u64)>)];

fn total(plan: Plan) -> String {
    let program = Program::new();
    let kernel = program.kernel("k");
    for &(blocks, threads, sample) in plan {
        let call = program.launch(&kernel, shape(blocks, threads), sample.is_some(), Some(10));
        if let Some((probed_blocks, value)) = sample {
            program.count(
                call,
                program.sites(&kernel, &branches(0)),
                probed_blocks,
                &branches(value),
            );
        }
    }
    rows(&program, BRANCHES).concat()
}

#[test]
fn exact_totals_are_exact_beyond_floating_point() {
    let total = total(&[(4, 32, Some((4, (1 << 60) + 1))), (4, 32, Some((4, 2)))]);
    assert_eq!(total, format!("{} 0", (1u64 << 60) + 3));
}

#[test]
fn a_sample_of_blocks_is_scaled_to_its_launch() {
    assert_eq!(total(&[(100, 32, Some((4, 10)))]), "250 1");
}

#[test]
fn an_unprobed_launch_follows_the_nearest_sample_of_its_class() {
    let (small, large) = ((8, 32, None), (1000, 32, Some((1000, 0))));
    let plan = [
        small,
        (8, 32, Some((8, 80))),
        (12, 32, None),
        large,
        large,
        small,
        (8, 32, Some((8, 8000))),
    ];
    assert_eq!(total(&plan), format!("{} 1", 80 + 80 + 120 + 8000 + 8000));
}

#[test]
fn a_class_without_a_sample_is_estimated_per_thread() {
    assert_eq!(total(&[(2, 32, Some((2, 10))), (20, 64, None)]), "210 1");
}

#[test]
fn a_first_launch_stands_only_for_itself_once_there_is_another_sample() {
    let (first, unprobed) = ((1, 32, Some((1, 1000))), (1, 32, None));
    assert_eq!(total(&[first, unprobed, unprobed]), "3000 1");
    assert_eq!(total(&[first, unprobed, unprobed, unprobed, (1, 32, Some((1, 1)))]), "1004 1");
}

#[test]
fn lost_counts_graph_replays_and_other_contexts_are_estimated_as_one_kernel() {
    let program = Program::new();
    program.exact("k", shape(2, 32), Some(10), &[branches(10)]);
    let again = program.kernel("k");
    program.launch(&again, shape(2, 32), true, Some(10));
    let replay = Work::Kernel { name: again.name, shape: shape(3, 32), resources: RESOURCES };
    program.activity(program.call("cuGraphLaunch"), 10, replay);
    assert_eq!(rows(&program, BRANCHES), ["35 1"]);
}

#[test]
fn a_metric_without_sites_is_zero_and_an_unprobed_kernel_has_no_rows() {
    let program = Program::new();
    program.exact("probed", shape(1, 32), None, &[branches(3)]);
    program.launch(&program.kernel("unprobed"), shape(1, 32), false, Some(10));
    assert_eq!(
        rows(
            &program,
            "SELECT kernel, metric, value, estimated, partly_counted FROM kernel_metrics"
        ),
        ["probed branches 3 0 0", "probed global_store_bytes 0 0 0"]
    );
}

#[test]
fn a_site_is_on_the_innermost_line_outside_system_headers() {
    let program = Program::new();
    let kernel = program.kernel("k");
    let counts = [branches(1), branches(2), branches(4), branches(8), branches(16)].concat();
    let frame =
        |(file, line): &(&str, u32)| Frame { file: program.writer.intern(file), line: *line };
    let toolkit = ("/opt/cuda/bin/../targets/x86_64-linux/include/sm_32_intrinsics.hpp", 112);
    let stacks: [&[_]; 5] = [
        &[toolkit, ("/src/util.h", 5), ("/src/app.cu", 9)],
        &[
            ("/env/bin/..//include/cuda_fp16.hpp", 1),
            ("/usr/include/c++/12/cmath", 2),
            ("/src/util.h", 5),
        ],
        &[("/src/app.cu", 9)],
        &[("/env/lib/python3.12/site-packages/triton/standard.py", 3), toolkit],
        &[],
    ];
    let mut sites = program.sites(&kernel, &counts);
    for (site, stack) in sites.sites.iter_mut().zip(stacks) {
        site.frames = stack.iter().map(frame).collect();
    }
    program.count(program.launch(&kernel, shape(1, 32), true, None), sites, 1, &counts);
    assert_eq!(
        rows(&program, "SELECT file, line, value FROM line_metrics ORDER BY value"),
        [
            "/src/util.h 5 3",
            "/src/app.cu 9 4",
            "/env/lib/python3.12/site-packages/triton/standard.py 3 8",
            "null null 16"
        ]
    );
}

/// Launches of one block: each one's stratum, and its count if it was probed.
fn stratified(plan: impl Iterator<Item = (u32, Option<u64>, u64)>) -> Program {
    let mut program = Program::new();
    let kernel = program.kernel("k");
    for (stratum, count, duration_ns) in plan {
        program.stratum = stratum;
        let call = program.launch(&kernel, shape(1, 32), count.is_some(), Some(duration_ns));
        let counts = Vec::from_iter(count.map(|it| (1, "warp_instructions".into(), it)));
        count.inspect(|_| program.count(call, program.sites(&kernel, &counts), 1, &counts));
    }
    program
}

const RANGE: &str = "SELECT value, low, high FROM kernel_metrics JOIN metric_ranges USING (metric)
                     WHERE metric = 'warp_instructions'";

#[test]
fn each_stratum_follows_its_own_samples_in_counts_and_in_time() {
    let launch = |index: u64| {
        let work = if index.is_multiple_of(2) { 10 } else { 90 };
        (
            1 + index as u32 % 2,
            (2..6).contains(&index).then_some(work),
            work + 1000 * u64::from((2..6).contains(&index)),
        )
    };
    let program = stratified((0..100).map(launch));
    assert_eq!(rows(&program, RANGE), ["5000 5000 5000"]);
    assert_eq!(crate::analyse(&program).summary().kernels[0].time.unwrap().total_ns, 5000);
}

#[test]
fn a_pair_stands_together_for_launches_that_nothing_tells_apart_and_the_range_is_wide() {
    let launch = |index: u64| {
        let work = if index.is_multiple_of(2) { 10 } else { 90 };
        (0, (index % 20 >= 18).then_some(work), work)
    };
    let program = stratified((0..100).map(launch));
    let found = rows(&program, RANGE).concat();
    let [value, low, high] =
        Vec::from_iter(found.split(' ').map(|it| it.parse::<u64>().unwrap()))[..]
    else {
        panic!()
    };
    assert!(value == 5000 && (500..4000).contains(&low) && high > 6000, "{found}");
    // No median of such launches is like a probed one.
    assert!(crate::analyse(&program).summary().kernels[0].time.unwrap().includes_probes);
}

#[test]
fn one_sample_gives_no_range_for_other_launches() {
    let program = stratified([(1, Some(7), 10), (1, None, 10)].into_iter());
    assert_eq!(rows(&program, RANGE), ["14 null null"]);
}
