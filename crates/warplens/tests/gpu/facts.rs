//! What the recording says about calls, streams, allocations, stacks and devices.

use crate::profiled::{Profiled, Program, line_of};

/// Streams and events are numbered in the order of their first use.
const ORDER: &str = "
    with streams as (select stream_id, rank() over (order by min(call_id)) as number
                     from call_details where stream_id is not null group by stream_id)
    select class, own.number, stream_kind, waits_for,
           case waits_for when 'stream' then awaited.number
                          when 'event' then target = (select max(event) from call_details)
                          else target end as awaited
    from call_details left join streams own using (stream_id)
    left join streams awaited on awaited.stream_id = target
    where class not in ('other', 'start_up', 'load_code', 'allocate', 'free') order by call_id";

const ALLOCATIONS: &str = "
    select kind, device, bytes, made.name, freed.name from allocations
    join calls made using (call_id) left join calls freed on freed.end_ns = allocations.end_ns
    order by made.call_id";

fn check(run: &Profiled, device: u32) {
    assert_eq!(run.output.stdout, b"ok\n");
    let mut order = vec!["launch,1,blocking,,"; 4];
    let whole_device = format!("wait,,,device,{device}");
    order.extend([
        "record_event,1,blocking,,",
        "stream_wait,2,non_blocking,event,1",
        "fill,2,non_blocking,,",
        "wait,,,stream,2",
        "wait,,,event,1",
        "copy,3,legacy,,",
        // A captured launch puts nothing into its stream.
        "launch,,,,",
        "graph_launch,4,non_blocking,,",
        &whole_device,
    ]);
    assert_eq!(run.rows(ORDER), order);

    let allocations = [
        "device,D,1000,cuMemAlloc,cuMemFree",
        "managed,D,2000,cuMemAllocManaged,",
        "pool,D,4000,cuMemAllocAsync,cuMemFreeAsync",
        "virtual,D,2097152,cuMemCreate,cuMemUnmap",
        "virtual,D,4194304,cuMemCreate,cuMemRelease",
    ];
    assert_eq!(run.rows(ALLOCATIONS), allocations.map(|row| row.replace('D', &device.to_string())));
    let lines = ["cudaMalloc(", "cudaMallocManaged", "cudaMallocAsync", "&early, unit", "&late, 2"];
    assert_eq!(
        run.rows("select line from allocations where file like '%facts.cu' order by call_id"),
        lines.map(|text| line_of("facts.cu", text).to_string())
    );

    let callers = "select line from call_details join frames using (process, stack_id)
                   where class = 'copy' and file like '%facts.cu' order by depth";
    let lines = ["cudaMemcpy(", "order_two_streams(plain)"];
    assert_eq!(run.rows(callers), lines.map(|text| line_of("facts.cu", text).to_string()));
    let modules = "select sum(path like '%/program' and length(build_id) >= 16) as own,
                   count(*) - count(distinct path) as repeated from modules";
    assert_eq!(run.rows(modules), ["1,0"]);
    let ours = "select count(*) from call_details join frames using (process, stack_id) where address like '%-agent-%'";
    assert_eq!(run.rows(ours), ["0"]);
    let devices = run.rows("select device, length(uuid), uuid like 'GPU-%' from devices");
    assert_eq!(devices, [format!("{device},40,1")]);
}

#[test]
fn calls_and_allocations_say_what_they_mean_on_the_emulator() {
    let program = Program::build("facts.cu", &["-g", "-cudart", "shared"]);
    check(&program.profile(&["--emulate", "--emulated-devices", "2"]), 1);
}

#[test]
#[ignore = "needs a GPU"]
fn calls_and_allocations_say_what_they_mean() {
    for flags in [&["-g"][..], &["-g", "-cudart", "shared"]] {
        let mut program = Program::build("facts.cu", flags);
        program.variables = vec![("CUDA_VISIBLE_DEVICES", "0".into())];
        let run = program.profile_unharmed(&[]);
        check(&run, 0);
        // A call and its kernel know their stream by the same number.
        let matched =
            "select count(*) from kernels join call_details using (process, call_id, stream)";
        assert_eq!(run.rows(matched), ["5"]);
    }
}
