//! The source of kernel metrics. It runs a probed build of a kernel, its twin, in the original's place.
//!
//! Whatever goes wrong here, the answer is a reason, and the original runs instead.

mod blueprint;
mod build;
mod cache;
mod counters;
mod idle;
mod launch;
mod pool;
mod registers;
mod replay;
mod report;
mod sampling;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplens_probe::Probe;
use warplens_record::{CallId, ProbeSource, Shape};

use self::blueprint::Blueprint;
use self::build::{Stage, Variant};
use self::counters::Counters;
use self::launch::Part;
use self::sampling::{Budget, Candidate, Feedback, Sampler};
use crate::cuda::{
    Call, Context, Cuda, Grid, Hazard, Instrumenter, Kernel, Launch, Observer, Reason, Replay,
    Request, Stratum,
};
use crate::driver::{Marker, Stream};
use crate::guest;
use crate::session::{Sink, Source, Sources};

/// How long a context's end waits for counters that are still on their way.
const COUNTER_TIMEOUT: Duration = Duration::from_secs(2);
/// After a fault, only the counters of another device can still come.
const TIMEOUT_AFTER_FAULT: Duration = Duration::from_millis(20);

pub struct Prober {
    sink: &'static Sink,
    cuda: &'static Cuda,
    /// Compiled at the first launch. Empty for a timeline alone.
    probes: OnceLock<Vec<Probe>>,
    is_stopped: AtomicBool,
    probed_launches: AtomicU64,
    /// The id for the counts of the next probed node of a graph, far above the id of any call.
    next_node_id: AtomicU64,
    /// How many values and records of probes have been recorded.
    rows: AtomicU64,
    budget: Budget,
}

/// One kernel's twins, and what decides when they run.
#[derive(Default)]
struct Twins {
    is_selected: OnceLock<bool>,
    /// Set once no launch can be probed, which keeps later ones cheap.
    is_hopeless: AtomicBool,
    sampler: Mutex<Sampler>,
    blueprint: OnceLock<Result<Blueprint, Reason>>,
    variants: Mutex<FxHashMap<Variant, Stage>>,
}

/// What the prober keeps for one context.
#[derive(Default)]
struct ContextState {
    counters: Counters,
    idle_wait: idle::IdleWait,
}

impl Twins {
    fn of(kernel: &Kernel) -> &Self {
        kernel.attachment.get()
    }

    fn unload(&self) {
        for (_, stage) in self.variants.lock().drain() {
            if let Stage::Loaded(twin) = stage {
                twin.module.unload();
            }
        }
    }
}

impl ContextState {
    fn of(context: &Context) -> &Self {
        context.attachment.get()
    }
}

impl Source for Prober {
    fn start(earlier: &Sources) -> Self {
        Self {
            sink: earlier.sink,
            cuda: earlier.layer(),
            probes: OnceLock::new(),
            is_stopped: false.into(),
            probed_launches: 0.into(),
            next_node_id: (1 << 62).into(),
            rows: 0.into(),
            budget: Budget::new(),
        }
    }

    fn poll(&self) {
        for context in self.cuda.contexts.all() {
            Counters::of(&context).harvest(self);
        }
    }

    fn flush(&self) {
        for context in self.cuda.contexts.all() {
            self.wait_for_counters(&context);
            Counters::of(&context).abandon(self.sink);
        }
    }
}

impl Observer for Prober {
    fn around(&self, call: &Call, request: Request, proceed: &dyn Fn()) {
        match request {
            Request::EndContext { context: Some(context), is_certain } => {
                if is_certain {
                    self.wait_for_counters(context);
                }
                proceed();
                let live = self.cuda.contexts.get(context.handle);
                if live.is_none_or(|live| !std::ptr::eq(&*live, context)) {
                    Counters::of(context).harvest(self);
                    Counters::of(context).abandon(self.sink);
                }
            }
            Request::Unload(kernels) => {
                proceed();
                if call.succeeded() {
                    kernels.iter().for_each(|kernel| Twins::of(kernel).unload());
                }
            }
            _ => proceed(),
        }
    }

    fn unknown_function(&self, hazard: Hazard) {
        if matches!(hazard, Hazard::Captures | Hazard::Launches | Hazard::Waits) {
            self.is_stopped.store(true, Ordering::Release);
        }
    }
}

impl Instrumenter for Prober {
    fn is_probing(&self) -> bool {
        !self.probes().is_empty() && !self.is_stopped.load(Ordering::Acquire)
    }

    fn launch(
        &self,
        context: &Context,
        kernel: &Kernel,
        launch: &Launch,
    ) -> (Stratum, Result<bool, Reason>) {
        if !self.is_wanted(kernel) {
            return (Stratum::default(), Ok(false));
        }
        if self.sink.settings.exact {
            return (Stratum::default(), self.probe(context, kernel, launch, None));
        }
        match self.sample(context, kernel, launch) {
            Ok((stratum, None)) => (stratum, Ok(false)),
            Ok((stratum, feedback)) => (stratum, self.probe(context, kernel, launch, feedback)),
            Err(reason) => (Stratum::default(), Err(reason)),
        }
    }

    fn replay(&self, context: &Context, replay: &mut Replay) -> Option<Marker> {
        self.cuda.tagged(CallId::AGENT, || self.launch_graph(context, replay))
    }

    fn pass_over(&self, kernel: &Kernel, shape: &Shape, stratum: u32) -> u64 {
        match () {
            _ if !self.is_wanted(kernel) => u64::MAX,
            _ if self.sink.settings.exact => 0,
            _ => {
                let class = Twins::of(kernel).sampler.lock().class(shape);
                class.lock().pass_over(stratum, self.budget.is_left())
            }
        }
    }
}

impl Prober {
    fn probes(&self) -> &[Probe] {
        let compile = |source: &ProbeSource| match source {
            ProbeSource::Stock(name) => Probe::stock(name),
            ProbeSource::File(path) => Probe::from_file(path),
        };
        let compile_all = || {
            let probes: Result<_, _> = self.sink.settings.probes.iter().map(compile).collect();
            probes.unwrap_or_else(|error| {
                self.sink.notice(format!("No kernel metrics, as a probe cannot be read: {error}"));
                Vec::new()
            })
        };
        self.probes.get_or_init(|| guest::with_room(compile_all))
    }

    fn wait_for_counters(&self, context: &Context) {
        let timeout = if self.cuda.has_faulted() { TIMEOUT_AFTER_FAULT } else { COUNTER_TIMEOUT };
        Counters::of(context).wait(self, timeout);
    }

    /// They go with the stock probe of global memory, whose sectors they explain.
    fn finds_footprints(&self) -> bool {
        let is_memory = |it: &ProbeSource| matches!(it, ProbeSource::Stock(name) if name.eq_ignore_ascii_case("memory"));
        self.sink.settings.probes.iter().any(is_memory)
    }

    fn blueprint<'k>(
        &self,
        context: &Context,
        kernel: &'k Kernel,
    ) -> Result<&'k Blueprint, Reason> {
        let twins = Twins::of(kernel);
        let build = || self.cuda.tagged(CallId::AGENT, || Blueprint::new(self, context, kernel));
        let blueprint = twins.blueprint.get_or_init(|| self.sink.record_overhead(build)).as_ref();
        blueprint
            .inspect_err(|_| twins.is_hopeless.store(true, Ordering::Relaxed))
            .map_err(Reason::clone)
    }

    /// The feedback is present if the launch is to be probed.
    fn sample(
        &self,
        context: &Context,
        kernel: &Kernel,
        launch: &Launch,
    ) -> Result<(Stratum, Option<Feedback>), Reason> {
        let scalars = &self.blueprint(context, kernel)?.scalars;
        let class = Twins::of(kernel).sampler.lock().class(&launch.grid.shape);
        if class.lock().awaits_results() {
            Counters::of(context).harvest(self);
        }
        let (arguments, identity) = (launch.arguments(scalars), launch.identity(scalars));
        let candidate = Candidate { arguments, identity, is_timed: launch.is_timed };
        let (number, feedback) = Feedback::choose(&class, candidate, self.budget.is_left());
        let scalars = class.lock().is_told_apart().then(|| scalars.clone());
        Ok((Stratum { number, scalars }, feedback))
    }

    fn probe(
        &self,
        context: &Context,
        kernel: &Kernel,
        launch: &Launch,
        feedback: Option<Feedback>,
    ) -> Result<bool, Reason> {
        self.budget.spend_on_launch();
        self.cuda.tagged(CallId::AGENT, || {
            let part = self.part(context, kernel, launch.grid, launch.stream, launch.call.id)?;
            let Some(part) = part else { return Ok(false) };
            // The frames that lead here would leave a small stack too little for the driver.
            guest::with_room(|| launch::start(self, context, Part { feedback, ..part }, launch))
                .map(|()| true)
        })
    }

    /// A twin that is ready for this launch. Absent once the limit on probed launches is reached.
    fn part(
        &self,
        context: &Context,
        kernel: &Kernel,
        grid: Grid,
        stream: Stream,
        id: CallId,
    ) -> Result<Option<Part>, Reason> {
        launch::check(kernel, grid)?;
        let is_reached = |limit| self.probed_launches.fetch_add(1, Ordering::Relaxed) >= limit;
        if self.sink.options.max_probed_launches.is_some_and(is_reached) {
            return Ok(None);
        }
        if stream.context().is_ok_and(|owner| owner != context.handle) {
            return Err("its stream belongs to another context than the current one".into());
        }
        let (twins, blueprint) = (Twins::of(kernel), self.blueprint(context, kernel)?);
        let grid = Grid { shape: kernel.true_shape(grid.shape), ..grid };
        let blocks = grid.shape.blocks();
        let is_whole = self.sink.settings.exact || blueprint.steals_work;
        let sample = if is_whole { None } else { sampling::block_share(blocks) };
        let variant =
            registers::variant(kernel, blueprint, grid, sample.is_some(), self.finds_footprints());
        let compile = || Stage::compile(self, context, blueprint, variant);
        let twin = (twins.variants.lock().entry(variant))
            .or_insert_with(|| self.sink.record_overhead(compile))
            .loaded(self, context, kernel, blueprint)?;
        launch::fit(context, kernel, &twin, grid, stream)?;
        Ok(Some(Part { id, twin, blocks, sample, feedback: None }))
    }

    fn is_wanted(&self, kernel: &Kernel) -> bool {
        let twins = Twins::of(kernel);
        let is_selected =
            || is_selected(&kernel.name.to_string_lossy(), &self.sink.settings.kernels);
        !twins.is_hopeless.load(Ordering::Relaxed) && *twins.is_selected.get_or_init(is_selected)
    }
}

fn is_selected(mangled: &str, filters: &[String]) -> bool {
    let demangled = || cpp_demangle::Symbol::new(mangled.as_bytes()).ok()?.demangle().ok();
    let matches = |name: &str| filters.iter().any(|filter| name.contains(filter));
    filters.is_empty() || matches(mangled) || demangled().is_some_and(|name| matches(&name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_matches_the_mangled_or_the_demangled_name() {
        let selects = |filter: &str| is_selected("_ZN2ns4axpyEPf", &[filter.into()]);
        assert_eq!(["4axpy", "ns::axpy(float*)", "gemm"].map(selects), [true, true, false]);
        assert!(is_selected("anything", &[]));
    }
}
