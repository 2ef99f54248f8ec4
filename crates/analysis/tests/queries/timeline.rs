use warplens_record::*;

use crate::program::{Program, RESOURCES, process, shape};
use crate::rows;

fn kernel_work(program: &Program, name: &str) -> Work {
    Work::Kernel { name: program.writer.intern(name), shape: shape(1, 32), resources: RESOURCES }
}

#[test]
fn a_launch_is_one_row_tied_to_its_call_with_the_programs_own_resources() {
    let program = Program::new();
    program.launch(&program.kernel("_Z5scaleIfEvPT_"), shape(8, 64), true, Some(500));
    program.launch(&program.kernel("f"), shape(1, 32), false, None);
    let query =
        "SELECT k.name, mangled_name, c.name, k.start_ns - c.start_ns, k.end_ns - k.start_ns,
                        device, stream, probed, registers, grid_x
                 FROM kernels k JOIN calls c USING (process, call_id)";
    assert_eq!(
        rows(&program, query),
        [
            "void scale<float>(float*) _Z5scaleIfEvPT_ cuLaunchKernel 100 500 0 7 1 32 8",
            "f f cuLaunchKernel null null 0 null 0 32 1",
        ]
    );
}

#[test]
fn graph_replays_and_uncorrelated_work_are_the_programs_and_the_agents_work_is_not() {
    let program = Program::new();
    let graph = program.call("cuGraphLaunch");
    for name in ["first", "__warplens_gather", "second"] {
        program.activity(graph, 10, kernel_work(&program, name));
    }
    program.activity(CallId(98), 10, kernel_work(&program, "orphan"));
    program.writer.record(&Event::Correlation { correlation: 99, call: CallId::AGENT });
    program.activity(CallId(99), 10, kernel_work(&program, "ours"));
    program.activity(CallId(99), 10, Work::Transfer { kind: TransferKind::Memset, bytes: 8 });
    assert_eq!(
        rows(&program, "SELECT name, call_id FROM kernels"),
        ["first 1", "second 1", "orphan null"]
    );
    assert_eq!(rows(&program, "SELECT count(*) FROM memsets"), ["0"]);
}

#[test]
fn copies_leave_out_memsets_and_host_to_host() {
    let program = Program::new();
    program.transfer(TransferKind::Copy(Direction::ToDevice), 1, Some(10));
    program.transfer(TransferKind::Copy(Direction::ToHost), 2, None);
    program.transfer(TransferKind::Copy(Direction::OnHost), 3, Some(30));
    program.transfer(TransferKind::Copy(Direction::OnDevice), 4, Some(40));
    program.transfer(TransferKind::Copy(Direction::Peer), 5, Some(50));
    program.transfer(TransferKind::Memset, 6, Some(60));
    assert_eq!(
        rows(&program, "SELECT direction, bytes, end_ns - start_ns, stream FROM copies"),
        ["to_device 1 10 7", "to_host 2 null null", "on_device 4 40 7", "peer 5 50 7"]
    );
    assert_eq!(rows(&program, "SELECT bytes, end_ns - start_ns FROM memsets"), ["6 60"]);
}

#[test]
fn a_device_whose_clock_runs_early_is_shifted_just_enough() {
    let starts = [(0, 970), (0, 1070), (0, 1170), (0, 1290), (1, 1405)];
    assert_eq!(
        corrected(&starts, 5),
        ["1000 1005", "1100 1105", "1200 1205", "1320 1325", "1405 1410"]
    );
}

#[test]
fn one_early_timestamp_moves_only_its_own_work_and_what_that_would_overlap() {
    let starts = [(0, 1010), (0, 100), (0, 1210), (0, 1600)];
    assert_eq!(corrected(&starts, 80), ["1010 1090", "1100 1180", "1210 1290", "1600 1680"]);
    let starts = [(0, 900), (0, 1150), (0, 1600)];
    assert_eq!(corrected(&starts, 200), ["1000 1200", "1200 1400", "1600 1800"]);
}

/// The times of kernels, each with its device and start, whose calls start at 1000, 1100 and so on.
fn corrected(starts: &[(u32, u64)], duration_ns: u64) -> Vec<String> {
    let program = Program::new();
    for &(device, start_ns) in starts {
        let (correlation, work) =
            (program.call("cuGraphLaunch").0 as u32, kernel_work(&program, "k"));
        let activity = Activity { correlation, device, stream: 1, work };
        program.writer.record(&Timed::Activity(activity).lasting(start_ns, duration_ns));
    }
    rows(&program, "SELECT start_ns, end_ns FROM kernels ORDER BY call_id")
}

#[test]
fn processes_with_one_pid_on_two_hosts_stay_apart() {
    let program = Program::new();
    let other = Process { host: "other".into(), rank: Some(1), ..process() };
    Writer::create(program.finish(), &other).unwrap().finish();
    assert_eq!(
        rows(&program, "SELECT process, pid, host, rank, command FROM processes"),
        ["1 7 node null ./app -n", "2 7 other 1 ./app -n"]
    );
}

#[test]
fn two_hosts_stay_apart_and_meet_on_the_wall_clock() {
    let directory = tempfile::tempdir().unwrap();
    // `other` was started 4000 ns after `node`. Its second process saw the wall clock jump.
    for (host, start_ns, start_unix_ns) in
        [("node", 5000, 105_000), ("other", 1500, 105_500), ("other", 1600, 900_000)]
    {
        let process = Process { host: host.into(), start_ns, start_unix_ns, ..process() };
        let writer = Writer::create(directory.path(), &process).unwrap();
        let call = Call::new(CallId(1), writer.intern("f"), CallClass::Other);
        writer.record(&Timed::Call(call).lasting(start_ns, 9));
        writer.record(&Timed::Mark(Occurrence { label: LabelId(0), payload: None }).at(start_ns));
        writer.finish();
    }
    let query = "SELECT process, pid, host, p.start_ns, c.end_ns, time_ns
                 FROM processes p JOIN calls c USING (process) JOIN marks USING (process)";
    assert_eq!(
        crate::rows_of(directory.path(), query),
        ["1 7 node 5000 5009 5000", "2 7 other 5500 5509 5500", "3 7 other 5600 5609 5600"]
    );
}

#[test]
fn records_that_refer_to_lost_ones_and_absurd_numbers_do_no_harm() {
    let program = Program::new();
    let huge = Shape { grid: [u32::MAX; 3], block: [0; 3], dynamic_shared_bytes: u32::MAX };
    let (call, kernel) = (CallId(u64::MAX), KernelId(50));
    let work = Work::Transfer { kind: TransferKind::Copy(Direction::Peer), bytes: u64::MAX };
    let events = [
        Event::Launch(Launch {
            call,
            kernel,
            shape: huge,
            resident_blocks: None,
            probed: true,
            stratum: 0,
        }),
        Event::Counts(Counts {
            call,
            sites: SitesId(9),
            probed_blocks: 1,
            values: vec![1],
            footprints: vec![],
        }),
        Timed::Activity(Activity { correlation: 1, device: 9, stream: 0, work })
            .lasting(u64::MAX, u64::MAX),
        Timed::Overhead.lasting(9, u64::MAX),
        Event::Skipped { kernel, reason: "why".into() },
    ];
    events.iter().chain(&events).for_each(|event| program.writer.record(event));
    assert_eq!(
        rows(&program, "SELECT DISTINCT name, device, registers FROM kernels"),
        ["(unknown) null null"]
    );
    assert_eq!(rows(&program, "SELECT kernel, reason FROM skipped"), ["(unknown) why"]);
    assert_eq!(crate::analyse(&program).summary().copied_bytes, u64::MAX);
}
