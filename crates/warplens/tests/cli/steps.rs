//! Steps in the report, in `what-if` and in `diff`; and the sampling of the GPUs' health.

use serde_json::Value;
use warplens_record::{Direction, HealthSample, Throttle, health_of, host_name};

use crate::simulator::{MS, Machine, US, solver};
use crate::{Finished, Sandbox, assert_has, finish};

fn warplens(verb: &str, jobs: &[&Machine], flags: &[&str]) -> Finished {
    let recordings = jobs.iter().map(|job| job.program.finish().to_str().unwrap());
    Sandbox::new().warplens(&[&[verb], &recordings.collect::<Vec<_>>()[..], flags].concat())
}

#[test]
fn the_report_leads_with_the_steady_step() {
    let job = solver(400, 200 * US);
    let report = warplens("report", &[&job], &[]).stdout;
    let section = report.split("\n\n").nth(1).unwrap();
    assert_eq!(
        Vec::from_iter(section.lines().take(4)),
        [
            "A step takes 303 µs, bound by kernels; the findings would leave ~202 µs",
            "  critical path    kernels 67%   waits 32%",
            "  steps            398 steady of 400, from solve.cu:10",
            "  1 outlier        step 21 took 40.2 ms: the host's code, at solve.cu:12",
        ]
    );
    assert_has(&report, "1. Waits for single values: 1 wait a step; saves ~99.9 µs a step (33%)");
    let json: Value =
        serde_json::from_str(&warplens("report", &[&job], &["--json"]).stdout).unwrap();
    let [per_step, whole] =
        ["saving_per_step_ns", "saving_ns"].map(|it| json["findings"][0][it].as_f64().unwrap());
    // Without the waits, queued work also hides 2 ms of the outlier.
    assert!((whole / per_step / 400.0 - 1.05).abs() < 0.02, "{whole} {per_step}");
}

#[test]
fn what_if_gives_the_step_at_half_and_at_no_time_or_says_what_is_wrong() {
    let job = solver(400, 200 * US);
    let answer = warplens("what-if", &[&job], &["--kernel", " RELAX "]).stdout;
    let steps = answer
        .lines()
        .skip(2)
        .map(|line| line.split("  ").filter(|it| it.contains("µs")).last().unwrap().trim());
    assert_eq!(Vec::from_iter(steps), ["~302 µs", "~202 µs", "~103 µs"]);
    let bounds = answer.lines().skip(2).filter_map(|line| line.split(' ').next_back());
    assert_eq!(Vec::from_iter(bounds), ["kernels", "kernels", "waits"]);
    let json =
        warplens("what-if", &[&job], &["--kernel", "relax", "--factor", "200%", "--json"]).stdout;
    assert_eq!(
        serde_json::from_str::<Value>(&json).unwrap()[0]["outcomes"][0]["saving_ns"],
        -80_000_000
    );

    for (flags, message) in [
        (&["--kernel", "none"][..], "select distinct name from kernels"),
        (&["--range", "relax"], "select distinct name from ranges"),
        (&["--kernel", "relax", "--factor", "NaN"], "give a number from 0"),
        (&[], "--kernel <TEXT>|--operator <NAME>|--range <NAME>"),
    ] {
        let refused = warplens("what-if", &[&job], flags);
        assert_ne!(refused.code, Some(0));
        assert_has(&refused.stderr, message);
    }
}

#[test]
fn runs_of_different_lengths_compare_by_their_steady_steps() {
    let gate = |new: &Machine, flags: &[&str]| {
        warplens("diff", &[&solver(100, 2 * MS), new], &[&["--fail-above", "5"], flags].concat())
    };
    let longer = gate(&solver(300, 2 * MS), &[]);
    assert_eq!(longer.code, Some(0), "{}", longer.stdout);
    assert_has(&longer.stdout, "figures are for 99 steady steps of each");
    assert_eq!(gate(&solver(300, 2 * MS), &["--whole-runs"]).code, Some(1));

    let shorter_but_slower = gate(&solver(50, 3 * MS), &[]);
    assert_eq!(shorter_but_slower.code, Some(1));
    let step =
        shorter_but_slower.stdout.lines().find(|line| line.starts_with("steady step")).unwrap();
    assert!(step.ends_with("2.10 ms  3.10 ms  +47.5%  worse, FAILS"), "{step}");
}

#[test]
fn a_finding_that_has_become_minor_is_fixed() {
    let job = |reads: usize| {
        Machine::native().run(200, |job, _| {
            for part in 0..100 {
                job.launch(1, "part", 40 * US);
                if part >= 100 - reads {
                    job.copy(2, Direction::ToHost, 4);
                    job.wait(2);
                    job.now_ns += 20 * US;
                }
            }
            ["a", "b", "c"].into_iter().for_each(|name| job.launch(3, name, 400 * US));
        })
    };
    let (often, seldom) = (job(100), job(3));
    assert_has(&warplens("report", &[&seldom], &[]).stdout, "1 minor: value_wait");
    assert_has(&warplens("diff", &[&often, &seldom], &[]).stdout, "Findings: 1 fixed\n");
    assert_has(&warplens("diff", &[&seldom, &often], &[]).stdout, "Findings: 1 new\n");
}

#[test]
fn a_throttled_gpu_is_reported_and_is_no_regression() {
    let run = |kernel_ns, clock_mhz, throttled_by: &[Throttle]| {
        let job = solver(300, kernel_ns);
        job.sample_health(|_| HealthSample {
            clock_mhz: Some(clock_mhz),
            throttled_by: Some(throttled_by.into()),
            ..Default::default()
        });
        job
    };
    let (cool, hot) = (run(2 * MS, 2000, &[]), run(3 * MS, 1200, &[Throttle::Heat]));
    let warning = "The GPU was throttled by heat for 100% of its work: 1200 of 2000 MHz";
    assert_has(&warplens("report", &[&hot], &[]).stdout, warning);
    let compared = warplens("diff", &[&cool, &hot], &["--fail-above", "5"]);
    assert_eq!(compared.code, Some(0), "{}", compared.stdout);
    assert_has(&compared.stdout, &format!("NEW: {warning}"));
    assert_eq!(
        warplens("diff", &[&cool, &run(3 * MS, 2000, &[])], &["--fail-above", "5"]).code,
        Some(1)
    );
}

/// One GPU that is too hot, and that knows nothing of its power. `INIT` is what starting does.
const NVML: &str = r#"
#include <string.h>
#include <unistd.h>
int nvmlInit_v2(void) { INIT; return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) { *device = device; return index; }
int nvmlDeviceGetUUID(void *device, char *uuid, unsigned room) { strncpy(uuid, "GPU-1", room); return 0; }
int nvmlDeviceGetClockInfo(void *device, int kind, unsigned *mhz) { *mhz = kind == 1 ? 600 : 2619; return 0; }
int nvmlDeviceGetCurrentClocksThrottleReasons(void *device, unsigned long long *bits) { *bits = 0x21; return 0; }
int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts) { return 3; }
"#;

#[test]
fn the_gpus_are_sampled_beside_the_program_and_cannot_hold_it_up() {
    let sampled = |init: &str, script: &str| {
        let sandbox = Sandbox::new();
        sandbox.library("libnvidia-ml.so.1", &NVML.replace("INIT", init));
        let run =
            finish(&mut sandbox.command(&["run", "-q", "-o", "out", "--", "sh", "-c", script]));
        assert_eq!((run.code, &*run.stdout), (Some(3), "done\n"), "{init}");
        health_of(&sandbox.path("out"), &host_name())
    };
    let until_sampled = "for _ in $(seq 300); do grep -qs uuid out/*.jsonl && break; sleep 0.1; done; echo done; exit 3";
    let first = sampled("", until_sampled).remove(0);
    let expected = HealthSample {
        uuid: "GPU-1".into(),
        time_ns: first.time_ns,
        clock_mhz: Some(600),
        memory_clock_mhz: Some(2619),
        throttled_by: Some(vec![Throttle::Heat]),
        ..Default::default()
    };
    assert_eq!(first, expected);
    for fault in ["sleep(1000)", "__builtin_trap()"] {
        assert_eq!(sampled(fault, "sleep 2; echo done; exit 3"), []);
    }
}

#[test]
fn a_lines_copies_have_more_noise_than_its_kernels() {
    let job = |percent: u64| {
        Machine::python().run(20, |job, _| {
            job.copy(3, Direction::ToDevice, percent << 20);
            job.launch(4, "model", percent * 100 * US);
            job.wait(5);
        })
    };
    let compared = warplens("diff", &[&job(100), &job(112)], &[]).stdout;
    let is_worse = |line| compared.lines().any(|it| it.starts_with(line) && it.ends_with("worse"));
    assert_eq!(["train.py:3", "train.py:4"].map(is_worse), [false, true], "{compared}");
}

#[test]
fn a_launcher_without_gpu_work_is_not_where_the_gpu_waited() {
    let job = Machine::python().run(40, |job, _| {
        let own = job.line(3);
        job.host(own, 10 * MS, true);
        job.launch(4, "model", MS);
        job.wait(5);
    });
    let mut launcher = Machine::python();
    let waiting = launcher.within(None, "/src/launch.py", "main", 9);
    launcher.host(waiting, job.now_ns, false);
    for file in std::fs::read_dir(launcher.program.finish()).unwrap().flatten() {
        std::fs::copy(file.path(), job.program.finish().join(file.file_name())).unwrap();
    }
    let report = warplens("report", &[&job], &[]).stdout;
    assert_has(&report, "While the GPU waited");
    assert!(report.contains("2 processes") && !report.contains("launch.py"), "{report}");
}
