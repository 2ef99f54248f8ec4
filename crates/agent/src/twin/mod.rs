//! Runs a probed build of a kernel, its twin, in the original's place.
//!
//! Whatever goes wrong here, the answer is a reason, and the original runs instead.

mod blueprint;
mod build;
mod cache;
mod counters;
mod launch;
mod lull;
mod pool;
mod registers;
mod replay;
mod report;
mod sampler;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

pub use counters::Counters;
pub use lull::Lull;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
pub use sampler::Schedule;
use warplens_probe::Probe;
use warplens_record::{CallId, ProbeSource, Shape};

use crate::cuda::context::Context;
use crate::cuda::driver::Stream;
use crate::cuda::kernel::Kernel;
use crate::cuda::launch::{Grid, Launch};
use crate::session::Session;
use blueprint::Blueprint;
use build::{Stage, Variant};
use launch::Part;

/// Why a launch runs unprobed: a phrase that ends with the fix, if there is one.
pub type Reason = String;

pub struct Prober {
    probes: Vec<Probe>,
}

/// One kernel's twins, and what decides when they run.
#[derive(Default)]
pub struct Twins {
    is_selected: OnceLock<bool>,
    /// Set once no launch can be probed, which keeps later ones cheap.
    is_hopeless: AtomicBool,
    sampler: Mutex<sampler::Sampler>,
    blueprint: OnceLock<Result<Blueprint, Reason>>,
    variants: Mutex<FxHashMap<Variant, Stage>>,
}

impl Twins {
    /// Whether the kernel is known to finish without help from another, or from the host.
    pub fn is_self_contained(&self) -> bool {
        matches!(self.blueprint.get(), Some(Ok(blueprint)) if !blueprint.may_poll)
    }

    /// The blocks and threads that a launch starts. Until the kernel's PTX has been read, that is
    /// taken to be what the launch says.
    pub fn true_shape(&self, given: Shape) -> Shape {
        let Some(Ok(Blueprint { fixed_shape: Some(fixed), .. })) = self.blueprint.get() else {
            return given;
        };
        let side = |axis: usize| given.grid[axis].saturating_mul(fixed.blocks_per_cluster[axis]);
        Shape { grid: [0, 1, 2].map(side), block: fixed.block, ..given }
    }

    pub fn unload(&self) {
        for (_, stage) in self.variants.lock().drain() {
            if let Stage::Loaded(twin) = stage {
                twin.module.unload();
            }
        }
    }
}

impl Prober {
    pub fn new(session: &Session) -> Option<Self> {
        let compile = |source: &ProbeSource| match source {
            ProbeSource::Stock(name) => Probe::stock(name),
            ProbeSource::File(path) => Probe::from_file(path),
        };
        let probes: Result<Vec<_>, _> = session.settings.probes.iter().map(compile).collect();
        let probes = probes.inspect_err(|error| {
            session.notice(format!("No kernel metrics, as a probe cannot be read: {error}"))
        });
        probes.ok().filter(|probes| !probes.is_empty()).map(|probes| Self { probes })
    }

    /// True if a twin was launched, and false if none was due.
    pub fn launch(
        &self,
        context: &Context,
        kernel: &Kernel,
        launch: &Launch,
    ) -> Result<bool, Reason> {
        let (session, grid) = (launch.call.session, launch.grid);
        if !is_wanted(session, kernel)
            || !session.settings.exact
                && !kernel.twins.sampler.lock().is_due(&grid.shape, launch.is_timed)
        {
            return Ok(false);
        }
        let _tag = session.cuda.tag_work(CallId::AGENT);
        match self.part(session, context, kernel, grid, launch.stream, launch.call.id)? {
            Some(part) => launch::start(context, part, launch).map(|()| true),
            None => Ok(false),
        }
    }

    /// How many of the next such launches are to run unprobed, without being shown to the prober.
    pub fn pass_over(&self, session: &Session, kernel: &Kernel, shape: &Shape) -> u64 {
        match () {
            _ if !is_wanted(session, kernel) => u64::MAX,
            _ if session.settings.exact => 0,
            _ => kernel.twins.sampler.lock().pass_over(shape),
        }
    }

    /// A twin that is ready for this launch. Absent once Lynx's `iterations` are used up.
    fn part(
        &self,
        session: &Session,
        context: &Context,
        kernel: &Kernel,
        grid: Grid,
        stream: Stream,
        id: CallId,
    ) -> Result<Option<Part>, Reason> {
        launch::check(kernel, grid)?;
        if !crate::lynx::admits_launch() {
            return Ok(None);
        }
        if stream.context().is_ok_and(|owner| owner != context.handle) {
            return Err("its stream belongs to another context than the current one".into());
        }
        let twins = &kernel.twins;
        let blueprint = twins
            .blueprint
            .get_or_init(|| session.record_overhead(|| Blueprint::new(session, context, kernel)));
        let blueprint =
            blueprint.as_ref().inspect_err(|_| twins.is_hopeless.store(true, Ordering::Relaxed))?;

        let grid = Grid { shape: twins.true_shape(grid.shape), ..grid };
        let blocks = grid.shape.blocks();
        let is_whole = session.settings.exact || blueprint.steals_work;
        let sample = if is_whole { None } else { sampler::block_share(blocks) };
        let variant = registers::variant(kernel, blueprint, grid, sample.is_some());
        let compile = || Stage::compile(session, context, blueprint, &self.probes, variant);
        let twin = (twins.variants.lock().entry(variant))
            .or_insert_with(|| session.record_overhead(compile))
            .loaded(session, context, kernel, blueprint)?;
        launch::fit(context, kernel, &twin, grid, stream)?;
        Ok(Some(Part { id, twin, blocks, sample }))
    }
}

fn is_wanted(session: &Session, kernel: &Kernel) -> bool {
    let twins = &kernel.twins;
    !twins.is_hopeless.load(Ordering::Relaxed)
        && *twins.is_selected.get_or_init(|| is_selected(kernel, &session.settings.kernels))
}

fn is_selected(kernel: &Kernel, filters: &[String]) -> bool {
    let mangled = kernel.name.to_string_lossy();
    let demangled = || cpp_demangle::Symbol::new(mangled.as_bytes()).ok()?.demangle().ok();
    let matches = |name: &str| filters.iter().any(|filter| name.contains(filter));
    filters.is_empty() || matches(&mangled) || demangled().is_some_and(|name| matches(&name))
}
