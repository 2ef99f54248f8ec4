//! Everything known about one kernel in one process, over all its launches.

mod launches;
mod metrics;
mod readings;
mod sampling;
mod timing;

use rustc_hash::FxHashMap;
use warplens_record::{Resources, Shape};

use self::launches::{Entry, Run, runs};
pub use self::metrics::{Metrics, Tally};
pub use self::timing::{Timing, TrueDurations};
use crate::directive::Directive;
use crate::store::Column;
use crate::trace::{Launch, ProbeResults, Trace};

pub const WARP_SIZE: u64 = 32;

pub struct Kernel {
    pub process: u32,
    pub name: String,
    pub short_name: String,
    /// Present for an OpenACC kernel.
    pub directive: Option<Directive>,
    pub launches: u64,
    pub probed_launches: u64,
    /// Over all launches.
    pub threads: f64,
    pub warps: f64,
    /// How many of a launch's warps the device has work for at once, as a mean over all warps.
    pub parallel_warps: Option<f64>,
    /// The most frequent one, which `resources` and `occupancy` are about.
    pub shape: Shape,
    pub distinct_shapes: usize,
    pub resources: Option<Resources>,
    pub registers: Option<u32>,
    pub occupancy: Option<f64>,
    /// Absent if no launch was timed.
    pub timing: Option<Timing>,
    /// Absent if no launch was counted.
    pub metrics: Option<Metrics>,
    pub readings: readings::Readings,
}

pub fn of_process(trace: &Trace) -> Vec<Kernel> {
    let groups = launches::by_kernel(trace);
    let kernel = |launches: &Column<Entry>| Kernel::new(trace, &trace.probe_results, launches);
    crate::parallel::map(&groups, kernel).into_iter().flatten().collect()
}

impl Kernel {
    pub fn label(&self) -> String {
        crate::names::label(&self.short_name, self.directive.as_ref())
    }

    fn new(trace: &Trace, samples: &ProbeResults, launches: &[Entry]) -> Option<Self> {
        let (mut frequency, mut probed_launches) = (FxHashMap::<Shape, u64>::default(), 0);
        for Run { setup, launches: count, .. } in runs(trace, launches) {
            *frequency.entry(setup.shape).or_default() += count;
            probed_launches += if setup.probed { count } else { 0 };
        }
        let (&shape, _) =
            frequency.iter().max_by_key(|(shape, count)| (**count, shape.blocks()))?;
        let total = |per_block: fn(&Shape) -> u64| {
            let of_shape = |(shape, &count): (&Shape, &u64)| {
                count as f64 * shape.blocks() as f64 * per_block(shape) as f64
            };
            frequency.iter().map(of_shape).sum()
        };
        let usual = || runs(trace, launches).filter(|run| run.setup.shape == shape);
        let name = trace.kernel_name(launches.first()?.launch(trace));
        let resources = usual().find_map(|run| run.setup.resources);
        let weighed = sampling::weigh(trace, samples, launches);
        Some(Self {
            process: trace.number,
            name: name.demangled.clone(),
            short_name: name.short.clone(),
            directive: name.directive.clone(),
            launches: frequency.values().sum(),
            probed_launches,
            threads: total(Shape::threads_per_block),
            warps: total(warps_per_block),
            parallel_warps: (trace.multiprocessors(launches[0].launch(trace))).map(|available| {
                let rounds =
                    |(shape, &count): (&Shape, &u64)| count as f64 * rounds(shape, available);
                total(warps_per_block) / frequency.iter().map(rounds).sum::<f64>()
            }),
            shape,
            distinct_shapes: frequency.len(),
            resources,
            registers: resources.filter(|_| !trace.emulated).map(|resources| resources.registers),
            occupancy: usual()
                .find_map(|run| occupancy(trace, run.entries[0].launch(trace)))
                .filter(|_| !trace.emulated),
            timing: Timing::new(trace, launches),
            metrics: Metrics::new(trace, &weighed),
            readings: readings::Readings::new(trace, samples, &weighed),
        })
    }
}

fn warps_per_block(shape: &Shape) -> u64 {
    shape.threads_per_block().div_ceil(WARP_SIZE)
}

/// How many times the device fills up with the launch's warps; at least once.
fn rounds(shape: &Shape, multiprocessors: u32) -> f64 {
    /// About this many keep a multiprocessor busy. More would only wait their turn.
    const BUSY_WARPS: f64 = 16.0;
    let (blocks, warps) = (shape.blocks() as f64, warps_per_block(shape) as f64);
    ((blocks / f64::from(multiprocessors)).max(1.0) * warps / BUSY_WARPS).max(1.0)
}

/// The share of a multiprocessor's warp slots that the launch could fill.
fn occupancy(trace: &Trace, launch: &Launch) -> Option<f64> {
    let setup = trace.setup(launch);
    let slots =
        u64::from(trace.devices.get(&launch.device()?)?.threads_per_multiprocessor) / WARP_SIZE;
    let warps = f64::from(setup.resident_blocks?) * warps_per_block(&setup.shape) as f64;
    (slots > 0).then(|| warps / slots as f64)
}
