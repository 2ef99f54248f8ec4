//! What a process that hung was stuck in.

use warplens_analysis::{Profile, Summary};
use warplens_record::*;

use crate::program::{Program, class_of, shape};

const SECOND: u64 = 1_000_000_000;

/// One kernel finishes, then `queue` comes, then the host waits in that call for 14 s, if in any.
fn hang(queue: impl FnOnce(&Program), call: Option<&str>) -> Summary {
    let program = Program::new();
    program.launch(&program.kernel("quick"), shape(999, 32), false, Some(5000));
    queue(&program);
    let [start_ns, time_ns] = program.wait(14 * SECOND);
    for (name, seconds) in call.into_iter().flat_map(|name| [(name, 1), (name, 14)]) {
        let call = Call::new(CallId(99), program.writer.intern(name), class_of(name));
        let unfinished = Timed::Unfinished { call, kernel: None };
        program.writer.record(&unfinished.lasting(start_ns, seconds * SECOND));
    }
    program.writer.record(&Timed::LastSeen.at(time_ns));
    Profile::open(program.finish()).unwrap().summary()
}

fn two_kernels(program: &Program) {
    for name in ["spin", "later"] {
        program.launch(&program.kernel(name), shape(999, 32), false, None);
    }
}

fn stuck(summary: &Summary) -> Vec<(Option<&str>, u64, Option<&str>, bool)> {
    let all = summary.unfinished.iter();
    all.map(|it| {
        (it.call.as_deref(), it.duration_ns / SECOND, it.kernel.as_deref(), it.is_in_graph)
    })
    .collect()
}

#[test]
fn an_open_call_counts_as_a_driver_call_and_leads_to_the_first_unfinished_kernel() {
    let summary = hang(two_kernels, Some("cuEventSynchronize"));
    assert_eq!(stuck(&summary), [(Some("cuEventSynchronize"), 14, Some("spin"), false)]);
    assert_eq!(summary.time.driver_ns.unwrap() / SECOND, 14);
    assert_eq!(
        (&*summary.time.calls[0].name, summary.time.calls[0].count),
        ("cuEventSynchronize", 1)
    );
}

#[test]
fn a_host_that_polls_is_stuck_too_but_not_one_whose_device_has_finished() {
    assert_eq!(stuck(&hang(two_kernels, None)), [(None, 14, Some("spin"), false)]);
    assert_eq!(stuck(&hang(|_| (), None)), []);
}

#[test]
fn a_kernel_behind_an_unfinished_graph_is_not_blamed() {
    let queue = |program: &Program| {
        program.call("cuGraphLaunch");
        two_kernels(program);
    };
    assert_eq!(
        stuck(&hang(queue, Some("cuCtxSynchronize"))),
        [(Some("cuCtxSynchronize"), 14, None, true)]
    );
}
