use std::fs::File;
use std::path::Path;

use warplens_analysis::{Profile, Value};
use warplens_record::*;

use crate::page::pipeline;
use crate::program::{Program, RESOURCES, process, shape};
use crate::python::train;
use crate::recordings::Nvtx;
use crate::{FROM_A_GPU, VERSION_1, node, sample};

const TROUBLE: &str = "SELECT name FROM stats WHERE value > 0 AND severity != 'info'";

/// The rows of each query, which must give one column of text. Loading must raise no error.
fn in_perfetto<const N: usize>(profile: &Profile, queries: [&str; N]) -> [Vec<String>; N] {
    let trace = tempfile::NamedTempFile::new().unwrap();
    warplens_export::perfetto(profile, &mut File::create(&trace).unwrap()).unwrap();
    let printed = node("trace_processor.js", trace.path(), &[&[TROUBLE], &queries[..]].concat());
    let mut answers =
        printed.lines().map(|line| serde_json::from_str::<Vec<String>>(line).unwrap());
    assert_eq!(answers.next().unwrap(), [""; 0]);
    queries.map(|_| answers.next().unwrap())
}

fn in_sql(profile: &Profile, query: &str) -> Vec<String> {
    let text = |row: &Vec<Value>| match &row[0] {
        Value::Text(text) => text.clone(),
        other => panic!("{other:?} is not text"),
    };
    profile.query(query).unwrap().rows.iter().map(text).collect()
}

fn open(recording: &Path) -> Profile {
    Profile::open(recording).unwrap()
}

#[test]
fn it_counts_the_same_slices_and_time_as_the_sql_views() {
    let views = [
        ("call", "calls"),
        ("copy", "copies"),
        ("kernel", "kernels"),
        ("mark", "(SELECT 0 start_ns, 0 end_ns FROM marks)"),
        ("memset", "memsets"),
        ("openacc", "constructs"),
        ("range", "ranges"),
    ];
    for recording in [FROM_A_GPU, VERSION_1].map(sample) {
        let profile = open(recording.path());
        let [slices, flows] = in_perfetto(
            &profile,
            [
                "SELECT category || ' ' || count(*) || ' ' || sum(dur) FROM slice
                 WHERE category NOT IN ('warplens', 'step') GROUP BY category ORDER BY category",
                "SELECT a.name || ' ' || (b.ts - a.ts) FROM flow
                 JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in ORDER BY 1",
            ],
        );
        let totals = views.iter().flat_map(|(category, view)| {
            let total = format!("'{category} ' || count(*) || ' ' || sum(end_ns - start_ns)");
            in_sql(&profile, &format!("SELECT {total} FROM {view} HAVING count(*) > 0"))
        });
        assert_eq!(slices, totals.collect::<Vec<_>>());
        let work = ["kernels", "copies", "memsets"]
            .map(|it| format!("SELECT process, call_id, start_ns FROM {it}"));
        let links = format!(
            "SELECT c.name || ' ' || (w.start_ns - c.start_ns) FROM ({}) w
             JOIN calls c USING (process, call_id) ORDER BY 1",
            work.join(" UNION ALL ")
        );
        assert!(!flows.is_empty());
        assert_eq!(flows, in_sql(&profile, &links));
    }
}

#[test]
fn a_graph_flows_to_each_kernel_and_ranges_that_cross_keep_their_times() {
    let program = Program::new();
    let graph = program.call("cuGraphLaunch");
    for name in ["first", "second"].map(|name| program.writer.intern(name)) {
        program.activity(
            graph,
            10,
            Work::Kernel { name, shape: shape(4, 32), resources: RESOURCES },
        );
    }
    let nvtx = Nvtx::new(program.writer, 0);
    for (name, time) in [("outer", [0, 50]), ("inner", [0, 20]), ("crossing", [30, 70])] {
        nvtx.range(nvtx.label(None, name), time, Some(time[1]));
    }
    let label = nvtx.label(Some("MPI"), "unclosed");
    program.writer.record(&Timed::Push(Occurrence { label, payload: None }).at(100));

    let [flows, ranges, unclosed] = in_perfetto(
        &open(program.finish()),
        [
            "SELECT printf('%s %s %s', a.name, b.name, extract_arg(b.arg_set_id, 'debug.grid'))
             FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in ORDER BY b.ts",
            "SELECT printf('%s %d %d %d %d', s.name, ts, dur, depth, extract_arg(arg_set_id, 'debug.payload'))
             FROM slice s JOIN track t ON t.id = track_id WHERE t.name = 'NVTX' ORDER BY ts, depth",
            "SELECT t.name || ' ' || extract_arg(arg_set_id, 'debug.end')
             FROM slice s JOIN track t ON t.id = track_id WHERE s.name = 'unclosed'",
        ],
    );
    assert_eq!(flows, ["cuGraphLaunch first 4", "cuGraphLaunch second 4"]);
    assert_eq!(ranges, ["outer 0 50 0 50", "inner 0 20 1 20", "crossing 30 40 0 70"]);
    assert_eq!(unclosed, ["MPI never closed"]);
}

#[test]
fn tasks_have_named_tracks_and_queues_are_counters() {
    let program = Program::new();
    pipeline(&program);
    let [states, queue] = in_perfetto(
        &open(program.finish()),
        [
            "SELECT printf('%s %s %d', p.name, s.name, count(*)) FROM slice s
             JOIN track t ON t.id = track_id JOIN track p ON p.id = t.parent_id
             WHERE s.name = 'Executing' GROUP BY p.name",
            "SELECT printf('%s %d %d', name, count(*), max(value)) FROM counter
             JOIN track t ON t.id = track_id GROUP BY name",
        ],
    );
    assert_eq!(states, ["quick (task) Executing 10", "slow (task) Executing 10"]);
    assert_eq!(queue, ["slow queue 10 9"]);
}

#[test]
fn hosts_are_aligned_by_their_wall_clocks_and_equal_pids_stay_apart() {
    let recording = tempfile::tempdir().unwrap();
    for (host, start_ns, start_unix_ns) in [("a", 5000, 1_000_000), ("b", 900_000, 1_000_300)] {
        let process = Process { host: host.into(), start_ns, start_unix_ns, ..process() };
        let writer = Writer::create(recording.path(), &process).unwrap();
        let nvtx = Nvtx::new(writer, 0);
        nvtx.range(nvtx.label(None, host), [start_ns + 10, start_ns + 20], None);
        writer.finish();
    }
    let [processes, ranges] = in_perfetto(
        &open(recording.path()),
        [
            "SELECT name FROM process WHERE pid > 0 ORDER BY 1",
            "SELECT name || ' ' || ts FROM slice",
        ],
    );
    assert_eq!(processes, ["app on a", "app on b"]);
    assert_eq!(ranges, ["a 10", "b 310"]);
}

#[test]
fn slices_have_their_origins_and_memory_is_counted() {
    let (program, folder) = (Program::new(), tempfile::tempdir().unwrap());
    train(&program, folder.path());
    let profile = open(program.finish());
    let [origins, memory] = in_perfetto(
        &profile,
        [
            "SELECT DISTINCT printf('%s|%s|%s|%s', extract_arg(arg_set_id, 'debug.source'),
               extract_arg(arg_set_id, 'debug.operator'), extract_arg(arg_set_id, 'debug.shapes'),
               extract_arg(arg_set_id, 'debug.stack'))
             FROM slice WHERE name = 'elementwise<GeluCUDAKernelImpl>'",
            "SELECT printf('%s %s %d %d %d', t.name, unit, count(*), max(value) / 1048576, min(ts))
             FROM counter JOIN process_counter_track t ON t.id = track_id GROUP BY t.name",
        ],
    );
    let stack = "aten::gelu\nforward (train.py:10)\nnn.Module: Block\n\
                 _call_impl (module.py:1750)\nmain (train.py:16)";
    let file = folder.path().join("train.py");
    assert_eq!(origins, [format!("{}:10|aten::gelu|[4096,4096]|{stack}", file.display())]);
    assert_eq!(
        memory,
        [
            "GPU 0 memory: allocated from the driver bytes 2 1024 1100",
            "GPU 0 memory: allocator in use bytes 40 900 1101",
            "GPU 0 memory: allocator reserved bytes 2 1024 1100",
        ]
    );
    let mut trace = Vec::new();
    warplens_export::perfetto(&profile, &mut trace).unwrap();
    assert_eq!(trace.windows(stack.len()).filter(|&it| it == stack.as_bytes()).count(), 1);
}
