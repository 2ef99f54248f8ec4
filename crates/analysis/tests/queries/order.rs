//! Kernels without tags find their calls by order.

use warplens_record::*;

use crate::program::{Program, RESOURCES, shape};
use crate::rows;

fn called_ns(id: u64) -> u64 {
    id * 100_000_000
}

fn launch(program: &Program, id: u64, kernel: &Kernel, blocks: u32) {
    let (writer, call) = (program.writer, CallId(id));
    let (name, start_ns) = (writer.intern("cuLaunchKernel"), called_ns(id));
    writer.record(&Timed::Call(Call::new(call, name, CallClass::Launch)).lasting(start_ns, 9));
    writer.record(&Event::Launch(Launch {
        call,
        kernel: kernel.id,
        shape: shape(blocks, 32),
        resident_blocks: None,
        probed: false,
        stratum: 0,
    }));
}

/// Its duration is its correlation number, which says which is which.
fn ran(program: &Program, correlation: u32, name: &str, blocks: u32, after: u64) {
    let name = program.writer.intern(name);
    let work = Work::Kernel { name, shape: shape(blocks, 32), resources: RESOURCES };
    let activity = Timed::Activity(Activity { correlation, device: 0, stream: 7, work });
    program.writer.record(&activity.lasting(called_ns(after) + 50, correlation.into()));
}

#[test]
fn each_kernel_goes_to_the_next_launch_that_is_like_it() {
    let program = Program::new();
    let [a, b] = ["a", "b"].map(|name| program.kernel(name));
    program.writer.record(&Event::LaunchesInOrder);
    for (id, kernel, blocks) in
        [(1, &a, 1), (2, &b, 1), (3, &a, 2), (4, &a, 1), (5, &a, 1), (6, &a, 1)]
    {
        launch(&program, id, kernel, blocks);
    }
    program.writer.record(&Event::Correlation { correlation: 16, call: CallId(4) });
    // Reported in any order.
    for (correlation, name, blocks, after) in [
        (17, "a", 1, 5),
        (10, "a", 1, 1),
        (11, "__warplens_collect", 1, 1),
        (12, "b spelt otherwise", 1, 2),
        (13, "a", 1, 2),
        (15, "a", 2, 3),
        (16, "a", 1, 4),
    ] {
        ran(&program, correlation, name, blocks, after);
    }
    assert_eq!(
        rows(&program, "SELECT call_id, name, end_ns - start_ns FROM kernels ORDER BY 1"),
        ["null a 13", "1 a 10", "2 b 12", "3 a 15", "4 a 16", "5 a 17", "6 a null"]
    );
}

#[test]
fn launches_made_while_timing_was_off_take_no_kernel() {
    let program = Program::new();
    let kernel = program.kernel("a");
    program.writer.record(&Event::LaunchesInOrder);
    (1..=6).for_each(|id| launch(&program, id, &kernel, 1));
    // Another thread may turn it back on at once, and its record may come first.
    for (after, is_on) in [(4, true), (4, false), (1, false), (3, true), (5, false)] {
        program.writer.record(&Event::Timing { after: CallId(after), is_on });
    }
    [1, 4, 5].into_iter().for_each(|id| ran(&program, 10 * id, "a", 1, id.into()));
    assert_eq!(
        rows(&program, "SELECT end_ns - start_ns, estimated_ns FROM kernels ORDER BY call_id"),
        ["10 null", "null 10", "null 10", "40 null", "50 null", "null 45"]
    );
}

const PAIRS: &str = "SELECT call_id, end_ns - start_ns FROM kernels ORDER BY 2, 1";

#[test]
fn after_dropped_records_no_kernel_takes_anothers_call_or_counts_twice() {
    let lost =
        Event::Lost { what: "activity records".into(), count: 1, kind: LossKind::Activities };
    for (losses, expected) in [
        (
            vec![lost.clone(), Event::Dropped { after: CallId(2) }],
            "5 null,1 10,2 20,null 40,null 50,6 60",
        ),
        (vec![lost], "5 null,null 10,null 20,null 40,null 50,6 60"),
    ] {
        let program = Program::new();
        let [a, b] = ["a", "b"].map(|name| program.kernel(name));
        program.writer.record(&Event::LaunchesInOrder);
        (1..=5).for_each(|id| launch(&program, id, &a, 1));
        launch(&program, 6, &b, 1);
        // The host is far ahead, so times tell nothing. The third kernel is missing.
        [1, 2, 4, 5].into_iter().for_each(|id| ran(&program, 10 * id, "a", 1, 7));
        ran(&program, 60, "b", 1, 7);
        losses.iter().for_each(|event| program.writer.record(event));
        assert_eq!(rows(&program, PAIRS).join(","), expected);
    }
}

#[test]
fn a_kernel_with_an_early_timestamp_keeps_its_place_in_the_order() {
    let program = Program::new();
    let kernel = program.kernel("a");
    program.writer.record(&Event::LaunchesInOrder);
    (1..=4).for_each(|id| launch(&program, id, &kernel, 1));
    (1..=4).for_each(|id| ran(&program, 10 * id, "a", 1, if id == 2 { 0 } else { id.into() }));
    assert_eq!(rows(&program, PAIRS), ["1 10", "2 20", "3 30", "4 40"]);
}

#[test]
fn a_launch_that_counts_clusters_is_one_row_with_the_blocks_that_ran() {
    let program = Program::new();
    let kernel = program.kernel("a");
    program.writer.record(&Event::LaunchesInOrder);
    for (id, clusters) in [(1, 2), (2, 4)] {
        launch(&program, id, &kernel, clusters);
        ran(&program, 10 * id as u32, "a", 2 * clusters, id);
    }
    assert_eq!(
        rows(&program, "SELECT call_id, grid_x, end_ns - start_ns FROM kernels"),
        ["1 4 10", "2 8 20"]
    );
}
