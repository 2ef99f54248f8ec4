//! Several GPUs, which processes may number as they like.

use warplens_analysis::Profile;
use warplens_record::*;

use crate::program::{RESOURCES, process, shape};
use crate::rows_of;

const MS: u64 = 1_000_000;

/// A kernel's device as its process numbers it, and its start and duration in milliseconds.
type Run = (u32, u64, u64);

/// Each process has the last byte of each of its GPUs' UUIDs, and its kernels.
fn job(processes: &[(&[u8], Vec<Run>)]) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (rank, (gpus, runs)) in (0..).zip(processes) {
        let process = Process { pid: 10 + rank, rank: Some(rank), ..process() };
        let writer = Writer::create(directory.path(), &process).unwrap();
        for (ordinal, &gpu) in (0..).zip(*gpus) {
            writer.record(&Event::Device(Device {
                ordinal,
                name: "Test GPU".into(),
                architecture: 90,
                multiprocessors: 132,
                threads_per_multiprocessor: 2048,
                limits: None,
                uuid: Some(Uuid(u128::from(gpu).to_be_bytes())),
            }));
        }
        let (function, name) = (writer.intern("cuLaunchKernel"), writer.intern("k"));
        for (correlation, &(device, start_ms, duration_ms)) in (1..).zip(runs) {
            let call = Call::new(CallId(correlation.into()), function, CallClass::Launch);
            writer.record(&Timed::Call(call).lasting(start_ms * MS, 10));
            writer.record(&Event::Correlation { correlation, call: call.id });
            let work = Work::Kernel { name, shape: shape(1000, 256), resources: RESOURCES };
            let activity = Timed::Activity(Activity { correlation, device, stream: 7, work });
            writer.record(&activity.lasting(start_ms * MS, duration_ms * MS));
        }
        writer.finish();
    }
    let (wall_ns, exit) = (Some(1000 * MS), Some(Exit::Code(0)));
    let manifest = Manifest { version: FORMAT_VERSION, wall_ns, exit, ..Manifest::default() };
    manifest.write(directory.path()).unwrap();
    directory
}

/// A quarter of each tenth of a second, on the process's device 0.
fn quarter(turn: u64) -> Vec<Run> {
    (0..10).map(|step| (0, step * 100 + turn * 25, 25)).collect()
}

fn busy_ms(recording: &tempfile::TempDir) -> u64 {
    Profile::open(recording.path()).unwrap().summary().time.gpu_busy_ns.unwrap() / MS
}

#[test]
fn ranks_that_each_call_their_gpu_device_0_are_not_one_gpu() {
    let apart =
        job(&[(&[1], quarter(0)), (&[2], quarter(1)), (&[3], quarter(2)), (&[4], quarter(3))]);
    assert_eq!(busy_ms(&apart), 250);
    let idle = "SELECT process, kind, saving_ns / 1000000 FROM findings ORDER BY process";
    assert_eq!(rows_of(apart.path(), idle), [1, 2, 3, 4].map(|it| format!("{it} gpu_idle 674")));
    assert_eq!(
        rows_of(apart.path(), "SELECT device, uuid FROM devices WHERE process = 3"),
        ["0 GPU-00000000-0000-0000-0000-000000000003"]
    );
}

#[test]
fn ranks_that_take_turns_on_one_gpu_keep_it_busy_whatever_they_call_it() {
    let as_device_1 = quarter(3).into_iter().map(|(_, start, length)| (1, start, length)).collect();
    let shared =
        job(&[(&[1], quarter(0)), (&[1], quarter(1)), (&[1], quarter(2)), (&[2, 1], as_device_1)]);
    assert_eq!(busy_ms(&shared), 1000);
    assert_eq!(rows_of(shared.path(), "SELECT kind FROM findings"), [""; 0]);
}

#[test]
fn a_busy_gpu_does_not_hide_an_idle_one_of_the_same_process() {
    let findings = |runs: Vec<Run>| {
        let summary = Profile::open(job(&[(&[1, 2], runs)]).path()).unwrap().summary();
        let spell =
            |it: &warplens_analysis::Finding| (it.title.clone(), it.saving_ns.unwrap() / MS);
        summary.findings.iter().map(spell).collect::<Vec<_>>()
    };
    let lopsided = (0..10).flat_map(|step| [(0, step * 100, 100), (1, step * 100, 20)]);
    assert_eq!(findings(lopsided.collect()), [("Idle GPU 1".into(), 360)]);
    let in_turns = (0..20).map(|step| (step as u32 % 2, step * 50, 50));
    assert_eq!(findings(in_turns.collect()), [("Idle GPUs 0, 1".into(), 449)]);
}
