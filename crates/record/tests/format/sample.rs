//! A committed recording pins format version 1: if this fails, old recordings no longer open.

use super::*;

fn every_kind_of_event() -> Vec<Event> {
    let (name, kernel, call, sites) = (NameId(0), KernelId(1), CallId(2), SitesId(3));
    let shape = Shape { grid: [64, 2, 1], block: [256, 1, 1], dynamic_shared_bytes: 1024 };
    let resources = Resources { registers: 32, static_shared_bytes: 48, local_bytes: 8 };
    let activity =
        |work| Activity { correlation: 7, device: 1, stream: 13, time_ns: Some((500, 60)), work };
    let transfer = |kind| Event::Transfer(Transfer { call, device: Some(1), kind, bytes: 4096 });
    vec![
        Event::Name { id: name, text: "triad".into() },
        Event::Device(Device {
            ordinal: 1,
            name: "GPU".into(),
            architecture: 90,
            multiprocessors: 132,
            threads_per_multiprocessor: 2048,
        }),
        Event::Kernel(Kernel { id: kernel, name, device: 4, resources: Some(resources) }),
        Event::Call(Call { id: call, name, start_ns: 400, duration_ns: 50, status: 700 }),
        Event::Launch(Launch { call, kernel, shape, resident_blocks: Some(8), probed: true }),
        transfer(TransferKind::Copy(Direction::ToDevice)),
        transfer(TransferKind::Copy(Direction::ToHost)),
        transfer(TransferKind::Copy(Direction::OnDevice)),
        transfer(TransferKind::Copy(Direction::Peer)),
        transfer(TransferKind::Copy(Direction::OnHost)),
        Event::Activity(activity(Work::Kernel { name, shape, resources })),
        Event::Activity(activity(Work::Transfer { kind: TransferKind::Memset, bytes: 9 })),
        Event::Correlation { correlation: 7, call },
        Event::Sites(Sites {
            id: sites,
            kernel,
            metrics: vec![name],
            sites: vec![Site { metric: name, frames: vec![Frame { file: name, line: 31 }] }],
            uncounted: vec!["cp.async.bulk".into()],
        }),
        Event::Counts(Counts { call, sites, probed_blocks: 5, values: vec![u64::MAX] }),
        Event::Skipped { kernel, reason: "no PTX".into() },
        Event::Overhead { start_ns: 100, end_ns: 300 },
        Event::Notice { text: "No CUPTI".into() },
        Event::Lost { what: "activity records".into(), count: 6 },
    ]
}

fn graph_and_order_events() -> Vec<Event> {
    let (kernel, call) = (KernelId(1), CallId(2));
    let shape = Shape { grid: [3, 4, 5], block: [6, 7, 8], dynamic_shared_bytes: 9 };
    let launch = Launch { call, kernel, shape, resident_blocks: None, probed: true };
    vec![
        Event::Ptx { kernel, text: ".version 9.0".into() },
        Event::Node { replay: CallId(300), launch },
        Event::LaunchesInOrder,
        Event::Timing { after: CallId(70_000), is_on: false },
    ]
}

#[test]
fn version_1_still_reads_graphs_and_the_order_of_launches() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/version-1-launches");
    let (mut read, flaws) = events(&only_stream(&directory));
    assert!(matches!(read.pop(), Some(Event::End { .. })));
    assert_eq!((read, flaws), (graph_and_order_events(), Flaws::default()));
}

#[test]
fn version_1_still_reads() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/version-1");
    let manifest = Recording::open(&directory).unwrap().manifest.unwrap();
    assert_eq!((manifest.wall_ns, manifest.exit), (Some(900), Some(Exit::Code(3))));
    let stream = only_stream(&directory);
    assert_eq!(stream.process, Process { pid: 42, start_unix_ns: 20, ..process() });
    let (mut read, flaws) = events(&stream);
    assert!(matches!(read.pop(), Some(Event::End { .. })));
    assert_eq!((read, flaws), (every_kind_of_event(), Flaws::default()));
}
