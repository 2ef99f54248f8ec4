//! The source of kernel metrics. It runs a probed build of a kernel, its twin, in the original's place.
//!
//! Whatever goes wrong here, the answer is a reason, and the original runs instead.

mod building;
mod counters;
mod foresight;
mod idle;
mod launch;
mod load;
mod pool;
mod replay;
mod report;
mod sampling;
mod twins;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplens_record::{CallId, Event, KernelId, Shape};

use self::building::{Builder, Recipe};
use self::counters::Counters;
use self::launch::Part;
use self::sampling::{Budget, Candidate, Feedback};
use self::twins::Twins;
use crate::cuda::{
    Call, Context, Cuda, Grid, Hazard, Instrumenter, Kernel, Launch, Observer, Reason, Replay,
    Request, Scalars, Stratum,
};
use crate::driver::{Marker, Stream};
use crate::guest;
use crate::session::{Sink, Source, Sources};

const NOT_READY: &str = "its probed build was not ready in time; `--exact` waits for it";
/// While a kernel's first twin is being built, one launch in this many looks for it.
const LAUNCHES_PER_LOOK: u64 = 8;
/// How long a context's end waits for counters that are still on their way.
const COUNTER_TIMEOUT: Duration = Duration::from_secs(2);
/// After a fault, only the counters of another device can still come.
const TIMEOUT_AFTER_FAULT: Duration = Duration::from_millis(20);

pub struct Prober {
    sink: &'static Sink,
    cuda: &'static Cuda,
    builder: &'static Builder,
    /// Runs once the program has made its first context.
    first_context: Once,
    /// It has launched a kernel, or may be about to time one.
    has_begun: AtomicBool,
    /// The kernels that have been launched, but have no twin yet.
    late: Mutex<FxHashMap<KernelId, Arc<Recipe>>>,
    is_stopped: AtomicBool,
    probed_launches: AtomicU64,
    /// The id for the counts of the next probed node of a graph, far above the id of any call.
    next_node_id: AtomicU64,
    /// How many values and records of probes have been recorded.
    rows: AtomicU64,
    budget: Budget,
}

/// What the prober keeps for one context.
#[derive(Default)]
struct ContextState {
    counters: Counters,
    idle_wait: idle::IdleWait,
}

impl ContextState {
    fn of(context: &Context) -> &Self {
        context.attachment.get()
    }
}

impl Source for Prober {
    fn start(earlier: &Sources) -> Self {
        let builder = Box::leak(Box::new(Builder::new(earlier.sink)));
        Self {
            sink: earlier.sink,
            cuda: earlier.layer(),
            first_context: Once::new(),
            has_begun: (!builder.builds_ahead()).into(),
            builder,
            late: Default::default(),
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
        for (kernel, recipe) in self.late.lock().drain() {
            let failure = recipe.blueprint.get().and_then(|it| it.as_ref().err());
            let reason = failure.map_or(NOT_READY, String::as_str).into();
            self.sink.record(Event::Skipped { kernel, reason });
        }
        for context in self.cuda.contexts.all() {
            self.wait_for_counters(&context);
            Counters::of(&context).abandon(self.sink);
        }
    }
}

impl Observer for Prober {
    fn around(&self, call: &Call, request: Request, proceed: &dyn Fn()) {
        match request {
            Request::Initialise | Request::NewContext(_) | Request::NewImage(_) => {
                self.look_ahead(call, request, proceed);
            }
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
            Request::Transfer(_) | Request::Wait { .. } | Request::RecordEvent(_) => {
                self.wait_before_timing();
                proceed();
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
        !self.builder.probes().is_empty() && !self.is_stopped.load(Ordering::Acquire)
    }

    fn launch(
        &self,
        context: &Context,
        kernel: &Kernel,
        launch: &Launch,
    ) -> (Stratum, Result<bool, Reason>) {
        if !self.has_begun.load(Ordering::Relaxed) {
            self.has_begun.store(true, Ordering::Relaxed);
        }
        if !self.is_wanted(kernel) {
            return (Stratum::default(), Ok(false));
        }
        if self.sink.settings.exact {
            return (Stratum::default(), self.probe(context, kernel, launch, None));
        }
        let scalars = match self.scalars_if_ready(context, kernel, launch) {
            Ok(Some(scalars)) => scalars,
            unready => return (Stratum::default(), unready.map(|_| false)),
        };
        match self.sample(context, kernel, launch, scalars) {
            (stratum, None) => (stratum, Ok(false)),
            (stratum, feedback) => (stratum, self.probe(context, kernel, launch, feedback)),
        }
    }

    fn replay(&self, context: &Context, replay: &mut Replay) -> Option<Marker> {
        self.cuda.tagged(CallId::AGENT, || self.launch_graph(context, replay))
    }

    fn pass_over(&self, kernel: &Kernel, shape: &Shape, stratum: u32) -> u64 {
        match () {
            _ if !self.is_wanted(kernel) => u64::MAX,
            _ if self.sink.settings.exact => 0,
            _ if Twins::of(kernel).blueprint().is_none() => LAUNCHES_PER_LOOK - 1,
            _ => {
                let class = Twins::of(kernel).sampler.lock().class(shape);
                class.lock().pass_over(stratum, self.budget.is_left())
            }
        }
    }
}

impl Prober {
    fn wait_for_counters(&self, context: &Context) {
        let timeout = if self.cuda.has_faulted() { TIMEOUT_AFTER_FAULT } else { COUNTER_TIMEOUT };
        Counters::of(context).wait(self, timeout);
    }

    /// A kernel's launches are sampled from when it has a twin, so that none loses its turn.
    fn scalars_if_ready<'k>(
        &self,
        context: &Context,
        kernel: &'k Kernel,
        launch: &Launch,
    ) -> Result<Option<&'k Arc<Scalars>>, Reason> {
        let twins = Twins::of(kernel);
        if twins.blueprint().is_none() {
            let obtain = || self.build_for(context, kernel, launch.grid);
            self.cuda.tagged(CallId::AGENT, obtain)?;
        }
        Ok(twins.blueprint().map(|blueprint| &blueprint.scalars))
    }

    /// The feedback is present if the launch is to be probed.
    fn sample(
        &self,
        context: &Context,
        kernel: &Kernel,
        launch: &Launch,
        scalars: &Arc<Scalars>,
    ) -> (Stratum, Option<Feedback>) {
        let class = Twins::of(kernel).sampler.lock().class(&launch.grid.shape);
        if class.lock().awaits_results() {
            Counters::of(context).harvest(self);
        }
        let arguments = launch.arguments(scalars);
        let identity = launch.identity(arguments);
        let candidate = Candidate { arguments, identity, is_timed: launch.is_timed };
        let (number, feedback) = Feedback::choose(&class, candidate, self.budget.is_left());
        let identity = class.lock().is_told_apart().then(|| (identity, scalars.clone()));
        (Stratum { number, identity }, feedback)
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

    /// A twin for this launch. Absent while none is ready, and once enough launches have been probed.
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
        let Some(twin) = self.twin_for(context, kernel, grid)? else { return Ok(None) };
        let grid = Grid { shape: kernel.true_shape(grid.shape), ..grid };
        let sample = self.block_share(kernel, grid);
        launch::fit(context, kernel, &twin, grid, stream)?;
        Ok(Some(Part { id, twin, blocks: grid.shape.blocks(), sample, feedback: None }))
    }

    fn is_wanted(&self, kernel: &Kernel) -> bool {
        let twins = Twins::of(kernel);
        let is_selected = || self.builder.is_selected(&kernel.name.to_string_lossy());
        !twins.is_hopeless.load(Ordering::Relaxed) && *twins.is_selected.get_or_init(is_selected)
    }
}
