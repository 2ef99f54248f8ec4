//! Recordings in format 1, which must keep opening as the same facts.

use twox_hash::XxHash3_64;

use super::*;

fn every_kind_of_event() -> Vec<Event> {
    let (name, kernel, call, sites) = (NameId(0), KernelId(1), CallId(2), SitesId(3));
    let shape = Shape { grid: [64, 2, 1], block: [256, 1, 1], dynamic_shared_bytes: 1024 };
    let resources = Resources { registers: 32, static_shared_bytes: 48, local_bytes: 8 };
    let activity = |work| {
        Timed::Activity(Activity { correlation: 7, device: 1, stream: 13, work }).lasting(500, 60)
    };
    let transfer = |kind| Event::Transfer(Transfer { call, device: Some(1), kind, bytes: 4096 });
    vec![
        Event::Name { id: name, text: "triad".into() },
        Event::Device(Device {
            ordinal: 1,
            name: "GPU".into(),
            architecture: 90,
            multiprocessors: 132,
            threads_per_multiprocessor: 2048,
            limits: None,
            uuid: None,
        }),
        Event::Kernel(Kernel { id: kernel, name, device: 4, resources: Some(resources) }),
        Timed::Call(Call { status: 700, ..Call::new(call, name, CallClass::Other) })
            .lasting(400, 50),
        Event::Launch(Launch {
            call,
            kernel,
            shape,
            resident_blocks: Some(8),
            probed: true,
            stratum: 0,
        }),
        transfer(TransferKind::Copy(Direction::ToDevice)),
        transfer(TransferKind::Copy(Direction::ToHost)),
        transfer(TransferKind::Copy(Direction::OnDevice)),
        transfer(TransferKind::Copy(Direction::Peer)),
        transfer(TransferKind::Copy(Direction::OnHost)),
        activity(Work::Kernel { name, shape, resources }),
        activity(Work::Transfer { kind: TransferKind::Memset, bytes: 9 }),
        Event::Correlation { correlation: 7, call },
        Event::Sites(Sites {
            id: sites,
            kernel,
            metrics: vec![name],
            sites: vec![Site { metric: name, frames: vec![Frame { file: name, line: 31 }] }],
            uncounted: vec!["cp.async.bulk".into()],
            footprints: vec![],
        }),
        Event::Counts(Counts {
            call,
            sites,
            probed_blocks: 5,
            values: vec![u64::MAX],
            footprints: vec![],
        }),
        Event::Skipped { kernel, reason: "no PTX".into() },
        Timed::Overhead.lasting(100, 200),
        Event::Notice { text: "No CUPTI".into() },
        Event::Lost { what: "activity records".into(), count: 6, kind: LossKind::Other },
    ]
}

fn graph_and_order_events() -> Vec<Event> {
    let (kernel, call) = (KernelId(1), CallId(2));
    let shape = Shape { grid: [3, 4, 5], block: [6, 7, 8], dynamic_shared_bytes: 9 };
    let launch = Launch { call, kernel, shape, resident_blocks: None, probed: true, stratum: 0 };
    vec![
        Event::Ptx { kernel, text: ".version 9.0".into() },
        Event::Node { replay: CallId(300), launch },
        Event::LaunchesInOrder,
        Event::Timing { after: CallId(70_000), is_on: false },
    ]
}

#[test]
fn version_1_still_reads_graphs_and_the_order_of_launches() {
    assert_sample_holds("version-1-launches", graph_and_order_events());
}

#[test]
fn version_1_still_reads() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/version-1");
    let manifest = Recording::open(&directory).unwrap().manifest.unwrap();
    assert_eq!((manifest.wall_ns, manifest.exit), (Some(900), Some(Exit::Code(3))));
    let stream = only_stream(&directory);
    assert_eq!(stream.process, Process { pid: 42, start_unix_ns: 20, ..process() });
    let (mut read, flaws) = events(&stream);
    assert!(matches!(read.pop(), Some(Event::Timed(_, Timed::End))));
    assert_eq!((read, flaws), (every_kind_of_event(), Flaws::default()));
}

/// A stream of format 1 with a frame for each thread's records, which are given as postcard.
fn format_1_events(frames: &[(u32, Vec<Vec<u8>>)]) -> Vec<Event> {
    let sealed = |bytes: Vec<u8>| {
        let checksum = XxHash3_64::oneshot(&bytes) as u32;
        [bytes, checksum.to_le_bytes().into()].concat()
    };
    let length = |bytes: &[u8]| (bytes.len() as u32).to_le_bytes();
    let header = encoded((process(), 0u64, ""));
    let mut file =
        sealed([b"WARPLENS", &1u32.to_le_bytes()[..], &length(&header), &header].concat());
    for (tid, records) in frames {
        let body: Vec<_> = records.iter().flat_map(encoded).collect();
        let checksum = XxHash3_64::oneshot(&body).to_le_bytes();
        let fields = [b"\xf5WLF", &length(&body)[..], &tid.to_le_bytes(), &[0; 12], &checksum];
        file.extend([sealed(fields.concat()), body].concat());
    }
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("node-1-0000000000000000.stream"), file).unwrap();
    let (read, flaws) = events(&only_stream(directory.path()));
    assert_eq!(flaws, Flaws::default());
    read
}

fn encoded(value: impl serde::Serialize) -> Vec<u8> {
    postcard::to_stdvec(&value).unwrap()
}

#[test]
fn a_call_gets_its_class_from_a_name_that_another_thread_recorded_later() {
    let allocation = encoded((17u8, 5u8, 9u64, 4096u64, 0u8, 64u64, None::<u32>, false));
    let call = encoded((3u8, 9u64, 5u32, 100u64, 20u64, 0u32));
    let name = encoded((0u8, 5u32, "cuMemHostAlloc"));
    let read = format_1_events(&[(1, vec![allocation, call]), (2, vec![name])]);
    let (kind, call) = (data::MemoryKind::PinnedHost, CallId(9));
    let allocation =
        data::Allocation { bytes: 64, stack: None, by_openacc: false, kind, device: None };
    let change = data::Change::Allocated(allocation);
    let expected = [
        Event::Data(data::DataEvent::Memory(data::MemoryChange { call, address: 4096, change })),
        Timed::Call(Call::new(call, NameId(5), CallClass::Allocate)).lasting(100, 20),
    ];
    assert_eq!(read[..2], expected);
}

#[test]
fn callers_that_begin_alike_share_their_outer_frames() {
    let caller = |id: u32, innermost: u64| {
        let frames = [innermost, 30].map(|offset| (1u32, 77u64, 0x1000u64, offset)).to_vec();
        encoded((17u8, 0u8, id, 1u8, frames, Vec::<u8>::new(), None::<u64>))
    };
    let read = format_1_events(&[(1, vec![caller(1, 10), caller(2, 20)])]);
    let stacks: Vec<_> = read
        .iter()
        .filter_map(|it| if let Event::Stack(it) = it { Some(it) } else { None })
        .collect();
    let offsets = |id| {
        let find = |id| stacks.iter().find(|stack| Some(stack.id) == id);
        let chain = std::iter::successors(find(Some(StackId(id))), |stack| find(stack.caller));
        let offset = |stack: &&Stack| match stack.frame {
            StackFrame::Address { offset, .. } => Some(offset),
            _ => None,
        };
        chain.filter_map(offset).collect::<Vec<_>>()
    };
    assert_eq!([offsets(1), offsets(2)], [[10, 30], [20, 30]]);
    assert_eq!((read.len(), stacks.len()), (6, 5), "one module, three addresses and two callers");
}

#[test]
fn mpi_ranges_become_calls_of_their_own_kind() {
    let (id, time) = (u32::MAX, 5u64.to_le_bytes());
    let label = encoded((18u8, 0u8, id, Some("MPI"), Some("MPI_Init"), None::<u32>, 0u32));
    let push = encoded((18u8, 2u8, time, id, Some(Payload::Unsigned(4))));
    let read = format_1_events(&[(1, vec![label, push, encoded((18u8, 3u8, time, id))])]);
    let (name, role) = (NameId(id), CommunicationRole::Initialise);
    let call = Communication { library: CommunicationLibrary::Mpi, name, role, job_size: Some(4) };
    let text = "MPI_Init".into();
    assert_eq!(
        read,
        [Event::Name { id: name, text }, Timed::Enter(call).at(5), Timed::Leave { name }.at(5)]
    );
}
