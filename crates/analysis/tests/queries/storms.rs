//! Untimed launches of a storm get estimates, and leave no false idleness.

use warplens_analysis::timeline::Kind;
use warplens_record::{Activity, Direction, Kernel, Timed, TransferKind, Work};

use crate::delays::{FINDINGS, MS, range};
use crate::program::{Program, RESOURCES, shape};
use crate::{analyse, rows};

/// Launches that each take `apart_ns` of the host's time.
struct Storm {
    program: Program,
    kernel: Kernel,
    apart_ns: u64,
}

impl Storm {
    fn new(apart_ns: u64) -> Self {
        let program = Program::new();
        Self { kernel: program.kernel("k"), program, apart_ns }
    }

    fn timed(&self, count: u32, duration_ns: u64) {
        for _ in 0..count {
            self.program.launch(&self.kernel, shape(1, 32), false, Some(duration_ns));
            self.program.wait(self.apart_ns - 100 - duration_ns);
        }
    }

    fn untimed(&self, count: u32) {
        self.program.untimed(&self.kernel, shape(1, 32), count, self.apart_ns);
    }
}

#[test]
fn totals_go_by_the_latest_sample_and_are_marked() {
    let storm = Storm::new(5000);
    let [start_ns, _] = storm.program.wait(0);
    storm.timed(100, 1000);
    storm.untimed(1000);
    storm.timed(99, 2000);
    storm.timed(1, 4000);
    storm.untimed(1000);
    range(&storm.program, None, "all", [start_ns, storm.program.wait(0)[1]], None);
    let total_ns = 1100 * 1000 + 1100 * 2020;

    let by_estimate = "SELECT estimated_ns, count(*), count(end_ns) FROM kernels GROUP BY 1";
    assert_eq!(rows(&storm.program, by_estimate), ["null 200 200", "1000 1000 0", "2020 1000 0"]);
    assert_eq!(
        rows(&storm.program, "SELECT launches, gpu_ns, estimated FROM ranges"),
        [format!("2200 {total_ns} 1")]
    );
    let profile = analyse(&storm.program);
    let summary = profile.summary();
    let time = summary.kernels[0].time.unwrap();
    assert_eq!((time.total_ns, time.known_launches(), time.estimated), (total_ns, 2200, true));
    assert_eq!([summary.time.gpu_busy_ns, summary.ranks[0].gpu_busy_ns], [Some(total_ns); 2]);
    assert_eq!(
        summary.missing,
        ["In a storm, the times of 2000 of 2200 launches are estimated: `--time-all` times each."]
    );
    let timeline = profile.timeline();
    let drawn = timeline.labels.iter().find(|label| label.kind == Kind::Untimed);
    assert_eq!((drawn.unwrap().count, timeline.processes[0].untimed), (2, 0));
}

#[test]
fn findings_are_those_of_the_whole_storm() {
    let finding = |apart_ns, duration_ns, is_sampled| {
        let storm = Storm::new(apart_ns);
        for _ in 0..10 {
            storm.timed(100, duration_ns);
            if is_sampled { storm.untimed(1500) } else { storm.timed(1500, duration_ns) }
        }
        let findings = analyse(&storm.program).summary().findings;
        assert_eq!(findings.len(), 1, "{findings:?}");
        (findings[0].kind, findings[0].saving_ns.max(findings[0].gpu_saving_ns).unwrap() as f64)
    };
    for (kind, apart_ns, duration_ns) in
        [("launch_bound", 5000, 1000), ("small_grid", 21_000, 20_000)]
    {
        let [sampled, whole] = [true, false].map(|it| finding(apart_ns, duration_ns, it));
        assert_eq!([sampled.0, whole.0], [kind; 2]);
        assert!((sampled.1 / whole.1 - 1.0).abs() < 0.05, "{sampled:?} {whole:?}");
    }
}

#[test]
fn a_pause_after_untimed_launches_is_idle_unless_the_host_waited() {
    let after = |pause: fn(&Program)| {
        let storm = Storm::new(5000);
        storm.timed(100, 4500);
        storm.untimed(1000);
        pause(&storm.program);
        storm.timed(100, 4500);
        (rows(&storm.program, FINDINGS), analyse(&storm.program).summary().missing)
    };
    let (findings, missing) = after(|program| _ = program.wait(200 * MS));
    assert!(
        matches!(&findings[..], [only] if only.starts_with("gpu_idle null 199")),
        "{findings:?}"
    );
    assert_eq!(missing.len(), 1);

    let (findings, missing) = after(|program| {
        program.wait(200 * MS);
        program.long_call("cuMemcpyHtoD", MS);
    });
    assert!(
        matches!(&findings[..], [only] if only.starts_with("gpu_idle null 200")),
        "{findings:?}"
    );
    assert_eq!(missing.len(), 1);

    let waits: [fn(&Program); 2] = [
        |program| _ = program.long_call("cuCtxSynchronize", 200 * MS),
        |program| _ = program.long_call("cuMemcpyDtoHAsync", 200 * MS),
    ];
    // Only a wait shows that the time was the device's.
    let lines = [
        "The GPU stalled for an estimated 199.0 ms at 0.001 s, in untimed launches of k.",
        "The host waited 195 ms longer than those estimates explain, so they may be too low.",
    ];
    for ((findings, missing), line) in waits.map(after).into_iter().zip(lines) {
        assert_eq!(findings, [""; 0]);
        assert_eq!(missing[1..], [line]);
    }
}

#[test]
fn kernels_that_overlap_keep_the_device_busy_once() {
    let storm = Storm::new(5000);
    let Storm { program, kernel, .. } = &storm;
    for _ in 0..100 {
        let call = program.launch(kernel, shape(1, 32), false, None);
        let [start_ns, _] = program.wait(4900);
        let activity = Timed::Activity(Activity {
            correlation: call.0 as u32,
            device: 0,
            stream: call.0 as u32 % 4,
            work: Work::Kernel { name: kernel.name, shape: shape(1, 32), resources: RESOURCES },
        });
        program.writer.record(&activity.lasting(start_ns, 15_000));
    }
    storm.untimed(900);
    let summary = analyse(program).summary();
    assert_eq!(summary.kernels[0].time.unwrap().total_ns, 15 * MS);
    assert!((5 * MS..5 * MS + MS / 5).contains(&summary.time.gpu_busy_ns.unwrap()));
}

#[test]
fn a_copy_beside_untimed_kernels_takes_nothing_from_their_time() {
    let storm = Storm::new(5000);
    storm.timed(100, 4000);
    let [start_ns, _] = storm.program.wait(0);
    storm.untimed(900);
    let work = Work::Transfer { kind: TransferKind::Copy(Direction::ToDevice), bytes: 1 << 30 };
    let copy = Activity { correlation: 0, device: 0, stream: 8, work };
    storm.program.writer.record(&Timed::Activity(copy).lasting(start_ns, 5 * MS));
    let time = analyse(&storm.program).summary().time;
    assert_eq!([time.kernels_ns, time.gpu_busy_ns], [Some(4 * MS), Some(5_400_000)]);
}

#[test]
fn a_rare_small_grid_does_not_stand_for_its_kernels_untimed_launches() {
    let storm = Storm::new(5000);
    let Storm { program, kernel, .. } = &storm;
    program.launch(kernel, shape(2, 32), false, Some(33 * MS));
    storm.timed(100, 4900);
    storm.untimed(900);
    let found = analyse(program).summary().findings;
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| (it.kind, it.gpu_saving_ns))),
        [("small_grid", Some(32_500_000))]
    );
}

#[test]
fn launches_without_a_timed_one_like_them_stay_unknown() {
    let storm = Storm::new(5000);
    storm.untimed(3);
    let summary = analyse(&storm.program).summary();
    assert_eq!((summary.estimated_launches, summary.time.gpu_busy_ns), (0, None));
    assert_eq!(summary.missing, ["No device times for 3 of 3 launches, copies and memsets."]);
}
