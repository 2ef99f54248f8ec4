//! The findings about the timeline, and the ranges and tasks behind them.

use warplens_record::{
    Activity, Annotation, Event, Label, LabelId, Occurrence, Payload, Timed, Work,
};

use crate::program::{Program, RESOURCES, shape};
use crate::{analyse, rows};

pub const FINDINGS: &str =
    "SELECT kind, coalesce(kernel, variable), saving_ns, evidence FROM findings";
pub const MS: u64 = 1_000_000;

/// The start must be unique within its name, as it is the range's id.
pub fn range(
    program: &Program,
    domain: Option<&str>,
    name: &str,
    [start_ns, end_ns]: [u64; 2],
    payload: Option<u64>,
) {
    let label = LabelId(program.writer.intern(&format!("{domain:?}{name}")).0);
    let text =
        Label { domain: domain.map(Into::into), name: Some(name.into()), ..Label::default() };
    let at = Occurrence { label, payload: payload.map(Payload::Unsigned) };
    let id = start_ns << 8 | u64::from(label.0);
    program.writer.record(&Event::Annotation(Annotation::Label(label, text.into())));
    program.writer.record(&Timed::RangeEnd { id }.at(end_ns));
    program.writer.record(&Timed::RangeStart { id, at }.at(start_ns));
}

/// Launches of that many blocks and that duration, with something between them.
fn repeat(
    count: u32,
    blocks: u32,
    duration_ns: u64,
    probed: bool,
    between: impl Fn(&Program),
) -> Program {
    let program = Program::new();
    let kernel = program.kernel("k");
    for _ in 0..count {
        between(&program);
        program.launch(&kernel, shape(blocks, 256), probed, Some(duration_ns));
    }
    program
}

#[test]
fn a_gpu_is_not_idle_while_a_kernel_without_an_end_may_be_running() {
    let kinds = |has_unfinished: bool| {
        let program = repeat(1, 1000, MS, false, |_| {});
        let (kernel, shape) = (program.kernel("k"), shape(1000, 256));
        if has_unfinished {
            let correlation = program.launch(&kernel, shape, false, None).0 as u32;
            let work = Work::Kernel { name: kernel.name, shape, resources: RESOURCES };
            let activity = Activity { correlation, device: 0, stream: 8, work };
            program.writer.record(&Event::UnfinishedActivity(activity));
        }
        program.wait(100 * MS);
        program.launch(&kernel, shape, false, Some(MS));
        rows(&program, "SELECT kind FROM findings")
    };
    assert_eq!([false, true].map(kinds), [vec!["gpu_idle"], vec![]]);
}

#[test]
fn an_idle_gpu_is_blamed_on_the_innermost_range_and_never_on_warplens() {
    let loading = repeat(11, 1000, MS, false, |program| {
        let [start_ns, end_ns] = program.wait(10 * MS);
        range(program, None, "step", [start_ns, end_ns + MS], None);
        range(program, None, "load", [start_ns + MS, end_ns], None);
    });
    assert_eq!(
        rows(&loading, FINDINGS),
        ["gpu_idle null 99985760 91% of the time, while the host is mostly in range `load`"]
    );
    let building = repeat(11, 1000, MS, false, |program| {
        let [start_ns, end_ns] = program.wait(10 * MS);
        program.writer.record(&Timed::Overhead.lasting(start_ns, end_ns - start_ns));
    });
    let busy = repeat(11, 1000, 100 * MS, false, |program| _ = program.wait(10 * MS));
    let tiny = repeat(11, 1, 1000, false, |program| _ = program.wait(MS));
    for healthy in [building, busy, tiny] {
        assert_eq!(rows(&healthy, FINDINGS), [""; 0]);
    }
}

#[test]
fn only_short_unprobed_kernels_are_launch_bound() {
    let storm = |duration_ns, probed| {
        repeat(4001, 1000, duration_ns, probed, |program| _ = program.wait(4900))
    };
    // In a graph, kernels are still a microsecond apart.
    assert_eq!(
        rows(&storm(1500, false), FINDINGS),
        ["launch_bound k 15800524 3999 launches of 1.5 µs, 5.0 µs apart"]
    );
    assert_eq!(rows(&storm(1500, true), FINDINGS), [""; 0]);
    assert_eq!(rows(&storm(50_000, false), FINDINGS), [""; 0]);
}

#[test]
fn a_small_grid_needs_few_blocks_and_time_at_stake() {
    let findings = |blocks, duration_ns, probed| {
        rows(&repeat(10, blocks, duration_ns, probed, |_| ()), FINDINGS)
    };
    assert_eq!(
        findings(2, 1_320_000, false),
        ["small_grid k 13000000 blocks for 2 of 132 multiprocessors"]
    );
    for silent in
        [findings(128, 100 * MS, false), findings(2, 100_000, false), findings(2, 2 * MS, true)]
    {
        assert_eq!(silent, [""; 0]);
    }
}

#[test]
fn a_range_has_the_true_time_of_its_launches_and_none_of_warplenss() {
    let program = Program::new();
    let kernel = program.kernel("k");
    let [start_ns, end_ns] = program.wait(5000);
    program.writer.record(&Timed::Overhead.lasting(start_ns, end_ns - start_ns));
    program.launch(&kernel, shape(1, 32), true, Some(900));
    program.launch(&kernel, shape(1, 32), false, Some(300));
    let [end_ns, _] = program.wait(1);
    program.launch(&kernel, shape(1, 32), false, Some(300));
    range(&program, None, "recursive", [start_ns, end_ns], None);
    range(&program, None, "recursive", [start_ns + 1, end_ns], None);
    assert_eq!(rows(&program, "SELECT launches, gpu_ns, estimated FROM ranges"), ["2 600 1"; 2]);
    let total = &analyse(&program).summary().ranges[0];
    assert_eq!((total.count, total.host_ns, total.gpu_ns), (2, Some(1400), Some(600)));
}

#[test]
fn a_stage_that_waits_for_memory_is_not_the_slow_one() {
    let pipeline = |slow_threads: u64| {
        let program = Program::new();
        for item in 0..10 {
            let (start_ns, end_ns) = (item * 10 * MS, (item + 1) * 10 * MS);
            range(&program, Some("read"), "0:1:Executing", [start_ns, end_ns], None);
            range(&program, Some("read"), "0:1:MemWait", [start_ns + 2 * MS, end_ns], None);
            for thread in 0..slow_threads {
                let ready_ns = end_ns - 10 * MS / slow_threads;
                range(
                    &program,
                    Some("solve"),
                    &format!("{thread}:Waiting"),
                    [start_ns, ready_ns],
                    Some(item),
                );
                range(
                    &program,
                    Some("solve"),
                    &format!("{thread}:Executing"),
                    [ready_ns, end_ns],
                    None,
                );
            }
        }
        program
    };
    let program = pipeline(1);
    assert_eq!(
        rows(&program, FINDINGS),
        ["starved_task solve 80000000 `read` waits 80% of its time"]
    );
    assert_eq!(
        rows(&program, "SELECT task, state, share FROM task_states WHERE time_ns ORDER BY 1, 2"),
        ["read Executing 0.2", "read MemWait 0.8", "solve Executing 1.0"]
    );
    assert_eq!(rows(&program, "SELECT task, count(*), max(size) FROM task_queues"), ["solve 10 9"]);
    assert_eq!(rows(&pipeline(5), FINDINGS), [""; 0]);
}

#[test]
fn a_grid_is_small_only_for_the_multiprocessors_that_its_context_has() {
    let findings = |blocks, multiprocessors| {
        let program = Program::new();
        let kernel = program.kernel("k");
        for _ in 0..10 {
            let call = program.launch(&kernel, shape(blocks, 32), false, Some(16 * MS));
            program.writer.record(&Event::Partition { call, multiprocessors });
        }
        rows(&program, FINDINGS)
    };
    assert_eq!(findings(2, 16), ["small_grid k 140000000 blocks for 2 of 16 multiprocessors"]);
    assert_eq!([findings(16, 16), findings(2, 0)].concat(), [""; 0]);
}
