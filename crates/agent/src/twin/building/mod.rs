//! Builds twins, as far as it can before they are needed and away from the program's threads.
//!
//! A compiler takes 50 ms or far more for a twin. Within a launch, that would spoil whatever the
//! program measures for itself. So by default the program waits only where it is unlikely to be timing:
//!
//! | Kernels | Are ordered | The program waits |
//! | --- | --- | --- |
//! | In its executable and its own libraries | As CUDA starts | Once it has a context, for brief builds; for all, before a first copy, wait or event that precedes any launch |
//! | In a small module that it loads, as a just-in-time compiler does | At the load | There |
//! | Any other, and any that is still not ready | At their first launch | There, unless it may be timing that |
//!
//! A twin that is ordered before its launch is of a variant that serves almost any. All waits together
//! have a limit, and a launch whose twin is not ready runs the original.
//!
//! With `--exact` and on the emulator, each twin is simply built within its first launch.
//!
//! | File | Its job |
//! | --- | --- |
//! | `survey` | Chooses the kernels to build ahead |
//! | `queue` | Threads and waits |
//! | `order`, `blueprint`, `variant` | One build |
//! | `recipe` | A kernel's finished builds |
//! | `compiler`, `cache` | Machine code |

mod blueprint;
mod cache;
mod compiler;
mod order;
mod queue;
mod recipe;
mod survey;
mod variant;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplens_probe::Probe;
use warplens_ptx::{Function, Statement};
use warplens_record::{Assembler, Building, ProbeSource};

pub use self::blueprint::Blueprint;
use self::cache::Cache;
use self::compiler::{Backend, Compiler};
use self::order::{Order, Target};
pub use self::queue::Awaited;
use self::recipe::Recipes;
pub use self::recipe::{Built, Compiled, Recipe};
pub use self::variant::{Footing, Variant};
use crate::cuda::{Context, Kernel, PtxSource, Reason, Timing};
use crate::driver::Attribute;
use crate::guest;
use crate::session::Sink;

/// A kernel of this many instructions takes about as long to build as a program may be kept waiting.
const MAX_QUICK_SIZE: usize = 1200;

pub struct Builder {
    sink: &'static Sink,
    /// Compiled when they are first needed. Empty for a timeline alone.
    probes: OnceLock<Vec<Probe>>,
    /// They go with the stock probe of global memory, whose sectors they explain.
    finds_footprints: bool,
    queue: queue::Queue,
    workers: OnceLock<usize>,
    /// The agent's heap has one lock, so threads that wove side by side would only hinder each other.
    weaving: Mutex<()>,
    /// By architecture.
    collectors: Mutex<FxHashMap<u32, Arc<[u8]>>>,
}

/// A launched kernel's PTX, and what has been built from it.
pub struct Buildable {
    source: Arc<PtxSource>,
    pub recipe: Arc<Recipe>,
}

impl Builder {
    pub fn new(sink: &'static Sink) -> Self {
        let is_memory = |it: &ProbeSource| matches!(it, ProbeSource::Stock(name) if name.eq_ignore_ascii_case("memory"));
        let finds_footprints = sink.settings.probes.iter().any(is_memory);
        let (probes, queue, workers, weaving, collectors) = Default::default();
        Self { sink, probes, finds_footprints, queue, workers, weaving, collectors }
    }

    pub fn builds_ahead(&self) -> bool {
        self.sink.settings.building != Building::AtLaunch
    }

    pub fn probes(&self) -> &[Probe] {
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

    pub fn is_selected(&self, mangled: &str) -> bool {
        is_selected(mangled, &self.sink.settings.kernels)
    }

    pub fn variant(&self, footing: Footing, blueprint: &Blueprint) -> Variant {
        Variant::new(footing, blueprint, self.finds_footprints)
    }

    /// The machine code of the kernel that collects counters, once a twin has been built.
    pub fn collector(&self, architecture: u32) -> Option<Arc<[u8]>> {
        self.collectors.lock().get(&architecture).cloned()
    }

    pub fn buildable(&self, context: &Context, kernel: &Kernel) -> Result<Buildable, Reason> {
        let image =
            kernel.image().ok_or("its module was loaded in a way that warplens does not see")?;
        let written_for = kernel.function.get(Attribute::VirtualArchitecture);
        let written_for = written_for.map_err(|failure| failure.to_string())?;
        let architecture = context.device.architecture;
        let source = image.source(written_for, architecture)?;
        if source.is_empty && source.errors.is_empty() {
            let flag = format!("-gencode arch=compute_{written_for},code=compute_{written_for}");
            return Err(format!("no PTX: add `{flag}`"));
        }
        let name = kernel.name.to_string_lossy();
        let recipe = Recipes::of(&source).get(&name, image.optimisation_level, architecture);
        recipe.is_launched.store(true, Relaxed);
        recipe.is_in_use.store(true, Relaxed);
        Ok(Buildable { source, recipe })
    }

    /// A build for such a launch. Absent if none is ready yet.
    pub fn obtain(
        &'static self,
        context: &Context,
        Buildable { source, recipe }: &Buildable,
        footing: Footing,
        timing: Timing,
    ) -> Option<Built> {
        let ready = || match recipe.blueprint.get()? {
            Ok(blueprint) => recipe.find(self.variant(footing, blueprint)),
            Err(reason) => Some(Err(reason.clone())),
        };
        let order = || {
            let kernel = source.program.kernels().find(|it| *it.name == *recipe.name);
            let (source, recipe) = (source.clone(), recipe.clone());
            Order {
                source,
                recipe,
                target: Target::Launched(footing),
                size: kernel.map_or(0, size_of_kernel),
                woven_bytes: 0.into(),
            }
        };
        ready().or_else(|| {
            if !self.builds_ahead() {
                let backend = Backend::Driver(&context.device, None);
                self.sink.record_overhead(|| self.fill(&order(), backend));
                return ready();
            }
            let is_new = recipe.ordered.lock().insert(footing);
            if is_new {
                self.place(order());
            }
            // A kernel that was not foreseen has no other chance, if it runs only once.
            let is_harmless = match timing {
                Timing::Likely => false,
                Timing::Possible => !Recipes::of(source).is_surveyed.load(Relaxed),
                Timing::Unlikely => true,
            };
            if is_harmless && self.may_still_wait() && (is_new || self.needs_driver(recipe)) {
                let awaited = Awaited::Of(recipe.clone());
                self.sink.record_overhead(|| self.wait(context.handle, &context.device, awaited));
            }
            ready()
        })
    }

    /// Returns whether that is the end of the order.
    fn fill(&'static self, order: &Order, backend: Backend) -> bool {
        let (compiler, mut is_over) = (Compiler { backend, cache: self.cache() }, true);
        self.sink.contain(|| is_over = order.fill(self, compiler).is_ok());
        is_over
    }

    fn assembler(&self) -> Option<&'static Assembler> {
        match &self.sink.settings.building {
            Building::Ahead(assembler) => assembler.as_ref(),
            Building::AtLaunch => None,
        }
    }

    fn cache(&self) -> Cache<'static> {
        Cache(self.sink.settings.cache.as_deref())
    }

    fn workers(&self) -> usize {
        *self.workers.get_or_init(queue::worker_count)
    }
}

fn size_of_kernel(kernel: &Function) -> usize {
    kernel.body.iter().flatten().filter(|it| matches!(it, Statement::Instruction(_))).count()
}

fn is_selected(mangled: &str, filters: &[String]) -> bool {
    let demangled = || cpp_demangle::Symbol::new(mangled.as_bytes()).ok()?.demangle().ok();
    let matches = |name: &str| filters.iter().any(|filter| name.contains(filter));
    !is_of_nccl(mangled)
        && (filters.is_empty()
            || matches(mangled)
            || demangled().is_some_and(|name| matches(&name)))
}

/// NCCL's kernels are never probed, as one that is held up holds up every other rank too. The parts
/// of names here are those of its helpers.
fn is_of_nccl(mangled: &str) -> bool {
    let helpers = ["_onerank_cu_", "ncclDiagP2p", "ncclProgressCounter"];
    warplens_record::is_communication_kernel(mangled)
        || helpers.iter().any(|it| mangled.contains(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_matches_the_mangled_or_the_demangled_name() {
        let selects = |filter: &str| is_selected("_ZN2ns4axpyEPf", &[filter.into()]);
        assert_eq!(["4axpy", "ns::axpy(float*)", "gemm"].map(selects), [true, true, false]);
        assert!(is_selected("anything", &[]));
        assert!(!is_selected("ncclDevKernel_Generic", &["nccl".into()]));
    }
}
