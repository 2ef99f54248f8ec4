//! Writes recordings as the agent would. The command's tests use it too.

use std::cell::Cell;
use std::path::Path;

use warplens_record::*;

pub const RESOURCES: Resources =
    Resources { registers: 32, static_shared_bytes: 1024, local_bytes: 0 };
const PROBED_RESOURCES: Resources = Resources { registers: 64, ..RESOURCES };

/// A line, a metric and its value.
pub type Count = (u32, String, u64);

pub struct Program {
    directory: tempfile::TempDir,
    pub writer: &'static Writer,
    /// The file that counts are attributed to; none for a build without line information.
    pub source: Option<String>,
    /// Of the launches to come.
    pub stratum: u32,
    last_id: Cell<u32>,
    clock_ns: Cell<u64>,
}

pub fn shape(blocks: u32, threads: u32) -> Shape {
    Shape { grid: [blocks, 1, 1], block: [threads, 1, 1], dynamic_shared_bytes: 0 }
}

pub fn process() -> Process {
    let command = vec!["./app".into(), "-n".into()];
    Process {
        pid: 7,
        host: "node".into(),
        rank: None,
        command,
        start_ns: 0,
        start_unix_ns: now_ns(),
    }
}

fn device() -> Device {
    Device {
        ordinal: 0,
        name: "Test GPU".into(),
        architecture: 90,
        multiprocessors: 132,
        threads_per_multiprocessor: 2048,
        limits: None,
        uuid: None,
    }
}

pub fn class_of(function: &str) -> CallClass {
    match function {
        "cuLaunchKernel" => CallClass::Launch,
        "cuGraphLaunch" => CallClass::GraphLaunch,
        "cuMemsetD8" => CallClass::Fill,
        "cuInit" => CallClass::StartUp,
        "cuMemAlloc" => CallClass::Allocate,
        "cuMemFree" => CallClass::Free,
        _ if function.starts_with("cuMemcpy") => CallClass::Copy,
        _ if function.starts_with("cuModuleLoad") => CallClass::LoadCode,
        _ if function.ends_with("Synchronize") => CallClass::Wait,
        _ => CallClass::Other,
    }
}

impl Program {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let writer = Writer::create(directory.path(), &process()).unwrap();
        writer.record(&Event::Device(device()));
        let source = Some("/src/app.cu".into());
        Self {
            directory,
            writer,
            source,
            stratum: 0,
            last_id: Cell::new(0),
            clock_ns: Cell::new(1000),
        }
    }

    fn next_id(&self) -> u32 {
        self.last_id.update(|id| id + 1);
        self.last_id.get()
    }

    pub fn kernel(&self, name: &str) -> Kernel {
        let (id, name) = (KernelId(self.next_id()), self.writer.intern(name));
        let kernel = Kernel { id, name, device: 0, resources: Some(RESOURCES) };
        self.writer.record(&Event::Kernel(kernel.clone()));
        kernel
    }

    /// A call of 100 ns, right after whatever came before. Its id is its correlation number too.
    pub fn call(&self, name: &str) -> CallId {
        self.long_call(name, 100)
    }

    pub fn long_call(&self, name: &str, duration_ns: u64) -> CallId {
        let (correlation, start_ns) = (self.next_id(), self.clock_ns.get());
        let class = class_of(name);
        let (id, name) = (CallId(correlation.into()), self.writer.intern(name));
        self.writer.record(&Timed::Call(Call::new(id, name, class)).lasting(start_ns, duration_ns));
        self.writer.record(&Event::Correlation { correlation, call: id });
        self.clock_ns.set(start_ns + duration_ns);
        id
    }

    /// Lets time pass, and returns its start and end.
    pub fn wait(&self, duration_ns: u64) -> [u64; 2] {
        let start_ns = self.clock_ns.replace(self.clock_ns.get() + duration_ns);
        [start_ns, self.clock_ns.get()]
    }

    /// Runs `body` inside an NVTX range.
    pub fn in_range(&self, name: &str, body: impl FnOnce()) {
        let label = LabelId(self.next_id());
        let text = Label { name: Some(name.into()), ..Label::default() }.into();
        self.writer.record(&Event::Annotation(Annotation::Label(label, text)));
        self.writer
            .record(&Timed::Push(Occurrence { label, payload: None }).at(self.clock_ns.get()));
        body();
        self.writer.record(&Timed::Pop(label).at(self.clock_ns.get()));
    }

    pub fn activity(&self, call: CallId, duration_ns: u64, work: Work) {
        let activity = Activity { correlation: call.0 as u32, device: 0, stream: 7, work };
        self.writer.record(&Timed::Activity(activity).lasting(self.clock_ns.get(), duration_ns));
        self.clock_ns.update(|now| now + duration_ns);
    }

    /// Without a duration, the launch has no activity record.
    pub fn launch(
        &self,
        kernel: &Kernel,
        shape: Shape,
        probed: bool,
        duration_ns: Option<u64>,
    ) -> CallId {
        let call = self.call("cuLaunchKernel");
        let launch = Launch {
            call,
            kernel: kernel.id,
            shape,
            resident_blocks: Some(6),
            probed,
            stratum: self.stratum,
        };
        self.writer.record(&Event::Launch(launch));
        if let Some(duration_ns) = duration_ns {
            let resources = if probed { PROBED_RESOURCES } else { RESOURCES };
            self.activity(call, duration_ns, Work::Kernel { name: kernel.name, shape, resources });
        }
        call
    }

    /// Launches of a storm, this far apart, with the timing off.
    pub fn untimed(&self, kernel: &Kernel, shape: Shape, count: u32, apart_ns: u64) {
        let turn = |is_on| Event::Timing { after: CallId(self.last_id.get().into()), is_on };
        self.writer.record(&turn(false));
        for _ in 0..count {
            self.launch(kernel, shape, false, None);
            self.wait(apart_ns - 100);
        }
        self.writer.record(&turn(true));
    }

    pub fn transfer(&self, kind: TransferKind, bytes: u64, duration_ns: Option<u64>) {
        let call = self.call(if kind == TransferKind::Memset { "cuMemsetD8" } else { "cuMemcpy" });
        self.writer.record(&Event::Transfer(Transfer { call, device: Some(0), kind, bytes }));
        if let Some(duration_ns) = duration_ns {
            self.activity(call, duration_ns, Work::Transfer { kind, bytes });
        }
    }

    /// A list with a site for each count.
    pub fn sites(&self, kernel: &Kernel, counts: &[Count]) -> Sites {
        let file = self.source.as_ref().map(|file| self.writer.intern(file));
        let site = |(line, metric, _): &Count| Site {
            metric: self.writer.intern(metric),
            frames: file.iter().map(|&file| Frame { file, line: *line }).collect(),
        };
        let sites: Vec<_> = counts.iter().map(site).collect();
        let mut metrics: Vec<_> = sites.iter().map(|site| site.metric).collect();
        metrics.push(self.writer.intern("global_store_bytes"));
        Sites {
            id: SitesId(self.next_id()),
            kernel: kernel.id,
            metrics,
            sites,
            uncounted: Vec::new(),
            footprints: vec![],
        }
    }

    pub fn count(&self, call: CallId, sites: Sites, probed_blocks: u64, counts: &[Count]) {
        let values = counts.iter().map(|count| count.2).collect();
        self.writer.record(&Event::Counts(Counts {
            call,
            sites: sites.id,
            probed_blocks,
            values,
            footprints: vec![],
        }));
        self.writer.record(&Event::Sites(sites));
    }

    /// A new kernel with one launch, probed whole, which the host waits for.
    pub fn exact(&self, name: &str, shape: Shape, duration_ns: Option<u64>, counts: &[Vec<Count>]) {
        let (kernel, counts) = (self.kernel(name), counts.concat());
        let call = self.launch(&kernel, shape, true, duration_ns);
        self.count(call, self.sites(&kernel, &counts), shape.blocks(), &counts);
        if let Some(duration_ns) = duration_ns {
            self.clock_ns.update(|now| now - duration_ns);
            self.long_call("cuCtxSynchronize", duration_ns);
        }
    }

    /// Ends the run, which took twice as long as its events, and returns the recording.
    pub fn finish(&self) -> &Path {
        self.writer.finish();
        let manifest = Manifest {
            version: FORMAT_VERSION,
            command: process().command,
            probes: vec!["memory".into()],
            start_unix_ns: now_ns(),
            wall_ns: Some(2 * self.clock_ns.get()),
            exit: Some(Exit::Code(0)),
            ..Manifest::default()
        };
        manifest.write(self.directory.path()).unwrap();
        self.directory.path()
    }
}

/// One access, such as `global_load`, with its sectors or wavefronts per request.
pub fn access(line: u32, kind: &str, requests: u64, actual: u64, ideal: u64) -> Vec<Count> {
    let unit = if kind.starts_with("global") { "sectors" } else { "wavefronts" };
    let mut counts = vec![
        (line, format!("{kind}_requests"), requests),
        (line, format!("{kind}_{unit}"), requests * actual),
        (line, format!("{kind}_{unit}_ideal"), requests * ideal),
    ];
    counts.extend(
        (unit == "sectors").then(|| (line, format!("{kind}_bytes"), requests * ideal * 32)),
    );
    counts
}

/// Instructions with this many lanes active, among which this many branches diverge.
pub fn code(line: u32, instructions: u64, lanes: u64, divergent: u64) -> Vec<Count> {
    vec![
        (line, "warp_instructions".into(), instructions),
        (line, "thread_instructions".into(), instructions * lanes),
        (line, "divergent_branches".into(), divergent),
    ]
}

/// The kernels of `workloads/patterns.cu`, with counts that follow from their source.
pub fn patterns(program: &Program) {
    const WARPS: u64 = 512;
    let kernel = |name, duration_ns, line, [sectors, ideal]: [u64; 2], more: &[Vec<Count>]| {
        let copy = [
            access(line, "global_load", WARPS, sectors, ideal),
            access(line, "global_store", WARPS, ideal.min(4), ideal.min(4)),
            code(line, 14 * WARPS, 32, 0),
        ];
        program.exact(name, shape(64, 256), Some(duration_ns), &[&copy, more].concat());
    };
    kernel("coalesced", 2000, 22, [4, 4], &[]);
    kernel("stride2", 2200, 23, [8, 4], &[]);
    kernel("stride32", 5000, 24, [32, 4], &[]);
    kernel("misaligned", 2000, 25, [5, 4], &[]);
    kernel("broadcast", 2000, 26, [1, 1], &[]);
    kernel("vector4", 2400, 29, [16, 16], &[]);
    kernel("lane_loop", 3000, 35, [4, 4], &[code(37, 4 * 31 * WARPS, 16, 31 * WARPS)]);
    kernel("warp_loop", 2100, 43, [4, 4], &[code(45, 14 * WARPS, 32, 0)]);
    kernel("early_exit", 1900, 52, [1, 1], &[code(51, 40 * WARPS, 8, WARPS)]);
    for (name, duration_ns, ways) in
        [("banks1", 2100, 1), ("banks2", 2200, 2), ("banks32", 4000, 32)]
    {
        let shared =
            [access(59, "shared_store", WARPS, ways, 1), access(61, "shared_load", WARPS, ways, 1)];
        kernel(name, duration_ns, 59, [4, 4], &shared);
    }
}

/// A launch of 2²⁴ threads on an H100, each of which loads one float from a span of that many bytes,
/// and does that many multiply-adds.
pub fn loading(
    program: &Program,
    name: &str,
    [sectors, span_bytes, multiply_adds]: [u64; 3],
    duration_ns: u64,
) {
    const WARPS: u64 = 1 << 19;
    program.writer.record(&Event::Device(Device {
        limits: Some(DeviceLimits {
            clock_khz: 2_000_000,
            memory_clock_khz: 2_500_000,
            memory_bus_bits: 5120,
            l2_bytes: 50 << 20,
            fp32_per_fp64: 2,
            registers: 65_536,
            shared_bytes: 228 << 10,
            blocks: 32,
        }),
        ..device()
    }));
    let others = [
        ("global_load_round_trips", 1),
        ("shared_load_wavefronts", 0),
        ("issued_instructions", 10 + multiply_adds),
        ("fp32_instructions", multiply_adds),
        ("fp32_operations", 64 * multiply_adds),
    ];
    let others = others.map(|(metric, each)| (1, metric.to_string(), each * WARPS));
    let (kernel, grid) = (program.kernel(name), shape(WARPS as u32 / 8, 256));
    let counts = [&access(1, "global_load", WARPS, sectors, 4)[..], &others].concat();
    let sites = Sites { footprints: vec![vec![1]], ..program.sites(&kernel, &counts) };
    let footprint = Footprint {
        touches: 1000,
        first_touches: 1000,
        lanes_in_bank: 250 * sectors as u32,
        lanes_at_address: 1000,
        lowest: 0,
        highest: span_bytes,
    };
    let (call, values) = (
        program.launch(&kernel, grid, true, Some(duration_ns)),
        counts.iter().map(|it| it.2).collect(),
    );
    let counts = Counts {
        call,
        sites: sites.id,
        probed_blocks: grid.blocks(),
        values,
        footprints: vec![footprint],
    };
    program.writer.record(&Event::Counts(counts));
    program.writer.record(&Event::Sites(sites));
    program.launch(&kernel, grid, false, Some(duration_ns));
}
