//! Writes a large recording, for timing whatever reads one.
//!
//! usage: `large_recording ranges|names|launches|storm COUNT DIR`

use std::error::Error;
use std::path::Path;

use warplens_record::*;

const USAGE: &str = "usage: large_recording ranges|names|launches|storm COUNT DIR";
const START_NS: u64 = 1_000_000_000_000;
const NAMES: u32 = 16;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [kind, count, directory] = &arguments[..] else { return Err(USAGE.into()) };
    let (count, directory): (u64, _) = (count.parse()?, Path::new(directory));
    let write: fn(&'static Writer, u64) -> u64 = match kind.as_str() {
        "ranges" => ranges,
        "names" => names,
        "launches" => launches::<1>,
        "storm" => launches::<16>,
        _ => return Err(USAGE.into()),
    };
    std::fs::create_dir(directory)?;
    let command = vec![kind.clone()];
    let process = Process {
        pid: 1,
        host: host_name(),
        rank: None,
        command: command.clone(),
        start_ns: START_NS,
        start_unix_ns: 0,
    };
    let writer = Writer::create(directory, &process)?;
    let end_ns = write(writer, count);
    writer.finish();
    // The writer's own end is on this machine's clock.
    writer.record(&Timed::End.at(end_ns));
    let (wall_ns, exit) = (Some(end_ns - START_NS), Some(Exit::Code(0)));
    Manifest { version: FORMAT_VERSION, command, wall_ns, exit, ..Manifest::default() }
        .write(directory)?;
    Ok(())
}

/// Below 1024, and without a pattern that would flatter a sort or a branch predictor.
fn jitter(index: u64) -> u64 {
    index.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23).wrapping_mul(0xff51_afd7_ed55_8ccd)
        >> 54
}

/// Steps, each around a range of every other name. Returns when the last one ends.
fn ranges(writer: &'static Writer, count: u64) -> u64 {
    for number in 0..NAMES {
        define(writer, number, if number == 0 { "step".into() } else { format!("phase {number}") });
    }
    let mut now_ns = START_NS;
    let mut edge = |is_push, label| {
        now_ns += 100 + jitter(now_ns);
        record_edge(writer, is_push, label, now_ns);
    };
    for index in 0..count {
        let label = (index % u64::from(NAMES)) as u32;
        edge(true, label);
        if label > 0 {
            edge(false, label);
        }
        if label == NAMES - 1 || index + 1 == count {
            edge(false, 0);
        }
    }
    now_ns
}

/// Ranges that each have a name of their own.
fn names(writer: &'static Writer, count: u64) -> u64 {
    let mut now_ns = START_NS;
    for label in 0..count as u32 {
        define(writer, label, format!("request {label}"));
        for is_push in [true, false] {
            now_ns += 100 + jitter(now_ns);
            record_edge(writer, is_push, label, now_ns);
        }
    }
    now_ns
}

fn define(writer: &'static Writer, number: u32, name: String) {
    let label = Box::new(Label { name: Some(name), ..Label::default() });
    writer.record(&Event::Annotation(Annotation::Label(LabelId(number), label)));
}

fn record_edge(writer: &'static Writer, is_push: bool, label: u32, time_ns: u64) {
    let label = LabelId(label);
    let edge =
        if is_push { Timed::Push(Occurrence { label, payload: None }) } else { Timed::Pop(label) };
    writer.record(&edge.at(time_ns));
}

/// Short kernels on two streams. The device's records come in batches, as CUPTI's do, and one batch
/// in `PERIOD` is timed.
fn launches<const PERIOD: u64>(writer: &'static Writer, count: u64) -> u64 {
    const BATCH: u64 = 4096;
    const PERIOD_NS: u64 = 4000;
    let resources = Resources { registers: 32, static_shared_bytes: 0, local_bytes: 0 };
    let shape = Shape { grid: [1024, 1, 1], block: [256, 1, 1], dynamic_shared_bytes: 0 };
    writer.record(&Event::Device(Device {
        ordinal: 0,
        name: "Synthetic GPU".into(),
        architecture: 90,
        multiprocessors: 132,
        threads_per_multiprocessor: 2048,
        limits: None,
        uuid: None,
    }));
    writer.record(&Event::LaunchesInOrder);
    let define = |number| {
        let (id, name) = (KernelId(number), writer.intern(&format!("kernel_{number}")));
        writer.record(&Event::Kernel(Kernel { id, name, device: 0, resources: Some(resources) }));
        (id, name)
    };
    let kernels: Vec<_> = (0..NAMES).map(define).collect();
    let name = writer.intern("cuLaunchKernel");
    let launch = |index: u64| {
        let start_ns = START_NS + index * PERIOD_NS + jitter(index);
        (CallId(index + 1), kernels[index as usize % kernels.len()], start_ns)
    };
    for first in (0..count).step_by(BATCH as usize) {
        let batch = (first..count.min(first + BATCH)).map(launch);
        for (id, (kernel, _), start_ns) in batch.clone() {
            let resident_blocks = Some(8);
            writer.record(&Event::Launch(Launch {
                call: id,
                kernel,
                shape,
                resident_blocks,
                probed: false,
                stratum: 0,
            }));
            writer.record(
                &Timed::Call(Call::new(id, name, CallClass::Launch)).lasting(start_ns, 2500),
            );
        }
        let place = first / BATCH % PERIOD;
        if PERIOD > 1 && first > 0 && place < 2 {
            writer.record(&Event::Timing { after: CallId(first), is_on: place == 0 });
        }
        for (call, (_, name), called_ns) in batch.filter(|_| place == 0) {
            let activity = Timed::Activity(Activity {
                correlation: call.0 as u32,
                device: 0,
                stream: 7 + call.0 as u32 % 2,
                work: Work::Kernel { name, shape, resources },
            });
            writer.record(&activity.lasting(called_ns + 5000, 1000 + jitter(called_ns)));
        }
    }
    START_NS + (count + 2) * PERIOD_NS
}
