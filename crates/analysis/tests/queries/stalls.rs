//! A slow launch among the untimed ones of a storm shows as a stall, and nothing else does.

use warplens_analysis::timeline::Kind;
use warplens_analysis::{StormStall, Summary};
use warplens_record::Event;

use crate::simulator::{MS, Machine, US};
use crate::{analyse, rows};

const LAUNCHES: u64 = 20_000;

/// Two rounds of its launches are timed, and between those one in every `stride`. Each kernel lasts
/// `duration_ns` of its number, and `before` it the host may do something else.
fn storm(
    stride: u64,
    duration_ns: impl Fn(u64) -> u64,
    before: impl Fn(&mut Machine, u64),
) -> Machine {
    let mut job = Machine::native();
    let kernel = job.program.kernel("tiny");
    for launch in 0..LAUNCHES {
        before(&mut job, launch);
        let is_timed = launch % 12_000 < 512 || launch % stride == 0;
        if is_timed == job.untimed.is_some() {
            job.program.writer.record(&Event::Timing { after: job.last_call(), is_on: is_timed });
            job.untimed = (!is_timed).then_some(kernel.id);
        }
        job.launch(1, "tiny", duration_ns(launch));
    }
    job.wait(2);
    job
}

fn summary(job: &Machine) -> Summary {
    analyse(&job.program).summary()
}

fn lengths_ms(stall: &StormStall) -> [f64; 2] {
    [stall.min_estimated_ns, stall.max_estimated_ns].map(|ns| ns as f64 / 1e6)
}

#[test]
fn each_stall_is_found_once_whether_the_host_or_the_gpu_sets_the_pace() {
    const SLOW: [u64; 4] = [3060, 8100, 15_500, LAUNCHES - 20];
    for usual_ns in [US, 3 * US, 15 * US] {
        let slow = |launch| if SLOW.contains(&launch) { 5 * MS } else { usual_ns };
        let summary = summary(&storm(509, slow, |_, _| {}));
        assert_eq!(summary.storm_stalls.len(), SLOW.len(), "{:?}", summary.storm_stalls);
        for (stall, launch) in summary.storm_stalls.iter().zip(SLOW) {
            let [least, most] = lengths_ms(stall);
            assert!((3.5..5.1).contains(&least) && (4.9..6.5).contains(&most), "{stall:?}");
            let calls = stall.first_call_id.unwrap()..=stall.last_call_id.unwrap();
            assert!(calls.contains(&(launch + 1)), "{stall:?}");
        }
        let true_ns = (0..LAUNCHES).map(slow).sum::<u64>() as f64;
        let share = summary.time.kernels_ns.unwrap() as f64 / true_ns;
        assert!((0.9..1.01).contains(&share), "{share}");
    }
}

#[test]
fn a_stall_is_in_the_report_the_view_and_the_timeline() {
    let job = storm(509, |launch| if launch == 5000 { 50 * MS } else { 10 * US }, |_, _| {});
    let profile = analyse(&job.program);
    let missing = profile.summary().missing;
    assert_eq!(missing.len(), 2, "{missing:?}");
    assert!(
        missing[1].starts_with("The GPU stalled for an estimated 50.0 ms at 0.0"),
        "{missing:?}"
    );
    assert!(missing[1].ends_with(" s, in untimed launches of tiny."));
    let query = "SELECT min_estimated_ns / 1000000, end_ns - start_ns >= min_estimated_ns, kernels FROM storm_stalls";
    assert_eq!(rows(&job.program, query), ["49 1 tiny"]);
    let timeline = profile.timeline();
    let drawn = timeline.labels.iter().find(|label| label.kind == Kind::Stall).unwrap();
    assert_eq!((drawn.count, drawn.total_ns / MS, drawn.subject.as_deref()), (1, 49, Some("tiny")));
}

#[test]
fn a_stall_that_fills_the_queue_shows_without_checkpoints_too() {
    // The agent times the launch after one that had to wait for room.
    let job = storm(6025, |launch| if launch == 5000 { 30 * MS } else { US }, |_, _| {});
    let stalls = summary(&job).storm_stalls;
    let [least, most] = lengths_ms(&stalls[0]);
    assert!(stalls.len() == 1 && (25.0..30.0).contains(&least) && most >= 30.0, "{stalls:?}");
}

#[test]
fn a_stall_that_ends_a_hush_lies_after_the_gpu_last_kept_up() {
    let slow = |launch| if launch == 11_800 { 5 * MS } else { US };
    let job = storm(u64::MAX, slow, |job, launch| {
        if (513..11_800).contains(&launch) && launch % 500 == 0 {
            job.program.writer.record(&Event::KeptUp { after: job.last_call() });
        }
    });
    let stalls = summary(&job).storm_stalls;
    let [least, most] = lengths_ms(&stalls[0]);
    assert!(stalls.len() == 1 && least > 4.0 && (5.0..6.0).contains(&most), "{stalls:?}");
    assert_eq!([stalls[0].first_call_id, stalls[0].last_call_id], [Some(11_501), Some(12_000)]);
}

#[test]
fn the_report_says_what_a_long_hush_cannot_see() {
    let mut job = Machine::native();
    let kernel = job.program.kernel("tiny");
    for launch in 0..41_000 {
        let after = job.last_call();
        if launch == 1000 {
            job.program.writer.record(&Event::Timing { after, is_on: false });
            job.untimed = Some(kernel.id);
        } else if launch > 1000 && launch % 500 == 0 {
            job.program.writer.record(&Event::KeptUp { after });
        }
        job.launch(1, "tiny", US);
    }
    assert_eq!(
        summary(&job).missing[1],
        "For 40000 of those, a change of up to about 1 µs a launch would go unseen."
    );
}

#[test]
fn a_timed_slow_launch_does_not_raise_the_estimates() {
    let summary = summary(&storm(509, |it| if it == 12_100 { 5 * MS } else { US }, |_, _| {}));
    assert_eq!(summary.kernels[0].time.unwrap().total_ns, 5 * MS + (LAUNCHES - 1) * US);
    assert_eq!(summary.storm_stalls.len(), 0);
}

#[test]
fn backlogs_pauses_drifts_and_a_second_stream_are_no_stalls() {
    let pause =
        |job: &mut Machine, launch| job.now_ns += if launch % 5090 == 0 { 8 * MS } else { 0 };
    for stride in [509, u64::MAX] {
        for usual_ns in [US, 2500, 4 * US, 18 * US] {
            let drifting = |launch| usual_ns + usual_ns * u64::from(launch % 12_000 > 600) / 10;
            let uneven = |launch| if launch % 3 == 0 { 2 * usual_ns } else { usual_ns / 2 };
            let lopsided = |launch| if launch % 2 == 0 { 2 * usual_ns } else { 100 };
            for job in [
                storm(stride, drifting, |_, _| {}),
                storm(stride, uneven, pause),
                storm(stride, lopsided, |job, launch| job.stream = launch as usize % 2),
            ] {
                let stalls = summary(&job).storm_stalls;
                assert!(stalls.is_empty(), "{stride} {usual_ns} {stalls:?}");
            }
        }
    }
}
