//! Throttling and sharing, from samples of the GPU's state.

use warplens_analysis::timeline::Kind;
use warplens_record::{HealthSample, Throttle};

use crate::simulator::{MS, Machine};
use crate::{analyse, rows};

/// The GPU is idle for two seconds, and then busy for two.
fn job(state: impl Fn(u64) -> HealthSample) -> Machine {
    let mut job = Machine::native();
    job.now_ns = 2000 * MS;
    let job = job.run(100, |job, _| job.launch(1, "k", 20 * MS));
    job.sample_health(|time_ns| state(time_ns / MS));
    job
}

fn warning(state: impl Fn(u64) -> HealthSample) -> Option<String> {
    analyse(&job(state).program).summary().health.pop().unwrap().warning
}

fn healthy(ms: u64) -> HealthSample {
    let busy = Some(f64::from(ms > 2000));
    let clock_mhz = Some(if ms > 2000 { 1990 } else { 300 });
    HealthSample {
        clock_mhz,
        throttled_by: Some(Vec::new()),
        processes: Some(1),
        busy,
        ..Default::default()
    }
}

fn hot(ms: u64) -> HealthSample {
    let slow = HealthSample {
        clock_mhz: Some(700),
        throttled_by: Some(vec![Throttle::Heat]),
        ..healthy(ms)
    };
    if ms > 3000 { slow } else { healthy(ms) }
}

#[test]
fn only_a_clock_that_is_low_during_the_work_is_throttling() {
    assert_eq!(warning(healthy), None);
    assert_eq!(
        warning(|ms| HealthSample { throttled_by: Some(vec![Throttle::Power]), ..healthy(ms) }),
        None
    );
    assert_eq!(
        warning(hot).unwrap(),
        "The GPU was throttled by heat for 50% of its work: 1345 of 2000 MHz, down to 700."
    );
}

#[test]
fn sharing_shows_in_the_processes_or_in_work_that_is_not_the_programs() {
    assert_eq!(
        warning(|ms| HealthSample { processes: Some(3), ..healthy(ms) }).unwrap(),
        "The GPU was open in 2 other processes, which may have slowed it."
    );
    assert_eq!(
        warning(|ms| HealthSample { busy: Some(0.9), ..healthy(ms) }).unwrap(),
        "The GPU also ran work that is not this program's."
    );
    let ended_before =
        |ms| HealthSample { busy: Some(f64::from(!(1000..2000).contains(&ms))), ..healthy(ms) };
    assert_eq!(warning(ended_before), None);
}

#[test]
fn the_samples_are_in_sql_and_on_the_timeline() {
    let job = job(hot);
    let query =
        "SELECT throttled_by, count(*), min(clock_mhz), max(watts) FROM gpu_health GROUP BY 1";
    assert_eq!(rows(&job.program, query), [" 31 300 null", "heat 10 700 null"]);
    let timeline = analyse(&job.program).timeline();
    let clock = timeline.processes[0].rows.iter().find(|row| row.name == "Clock").unwrap();
    let slices = clock.slices().map(|it| (timeline.label(it).kind, it.duration_ns() / MS));
    assert_eq!((clock.curve.len(), Vec::from_iter(slices)), (41, vec![(Kind::Throttled, 1000)]));
}
