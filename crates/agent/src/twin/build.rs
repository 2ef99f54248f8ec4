//! From a blueprint to a twin that is loaded and bound to the original's variables.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use warplens_probe::twin::{ADDRESS_TABLE, Bindings, bind_variables, limit_registers};
use warplens_probe::{Layout, Options, weave};
use warplens_record::SitesId;

use super::Prober;
use super::blueprint::Blueprint;
use super::pool::LastUse;
use super::{ContextState, Counters, Reason, cache, report};
use crate::cuda::Context;
use crate::cuda::Kernel;
use crate::driver::{self, Attribute, Function, Module};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variant {
    pub register_limit: u32,
    pub options: Options,
}

pub enum Stage {
    /// It is waiting for a moment when loading is safe.
    Compiled(Compiled),
    Loaded(Arc<Twin>),
    Failed(Reason),
}

pub struct Compiled {
    image: Vec<u8>,
    layout: Arc<Layout>,
    bindings: Bindings,
}

pub struct Twin {
    pub module: Module,
    pub function: Function,
    pub layout: Arc<Layout>,
    pub sites: SitesId,
    pub parameters: Vec<Range<usize>>,
    pub may_poll: bool,
    pub constants: Vec<Constant>,
    /// The last launch that read `constants`.
    pub constants_use: Mutex<Option<LastUse>>,
}

/// Where a `__constant__` variable is in the original and in the twin.
pub struct Constant {
    pub original: u64,
    pub copy: u64,
    pub bytes: usize,
}

impl Stage {
    pub fn compile(
        prober: &Prober,
        context: &Context,
        blueprint: &Blueprint,
        variant: Variant,
    ) -> Self {
        let mut module = blueprint.module.clone();
        let compiled = weave(&mut module, prober.probes(), variant.options)
            .map_err(|unsupported| unsupported.0)
            .and_then(|layout| {
                let bindings = bind_variables(&mut module);
                limit_registers(&mut module, variant.register_limit);
                let image = cache::compile(
                    prober,
                    context,
                    &module.to_string(),
                    blueprint.optimisation_level,
                )?;
                Ok(Compiled { image, layout: Arc::new(layout), bindings })
            });
        match compiled {
            // Their loops can leave the compiler short of predicates in a kernel that uses many.
            Err(_) if variant.options.footprints => {
                let options = Options { footprints: false, ..variant.options };
                Self::compile(prober, context, blueprint, Variant { options, ..variant })
            }
            compiled => compiled.map_or_else(Self::Failed, Self::Compiled),
        }
    }

    pub fn loaded(
        &mut self,
        prober: &Prober,
        context: &Context,
        kernel: &Kernel,
        blueprint: &Blueprint,
    ) -> Result<Arc<Twin>, Reason> {
        match self {
            Self::Loaded(twin) => Ok(twin.clone()),
            Self::Failed(reason) => Err(reason.clone()),
            Self::Compiled(compiled) => {
                let load = || {
                    ContextState::of(context)
                        .idle_wait
                        .wait(context)
                        .then(|| compiled.load(prober, context, kernel, blueprint))
                };
                let loaded = prober
                    .cuda
                    .captures
                    .outside(|| prober.sink.record_overhead(load))
                    .ok_or(DURING_CAPTURE)?;
                *self = loaded
                    .ok_or(NEVER_IDLE)?
                    .map_or_else(Self::Failed, |twin| Self::Loaded(Arc::new(twin)));
                self.loaded(prober, context, kernel, blueprint)
            }
        }
    }
}

pub const DURING_CAPTURE: &str =
    "it ran while a graph was being captured, when probes cannot be set up";
const NEVER_IDLE: &str =
    "loading its probes needs an idle device, and running work may have been waiting for it";

impl Compiled {
    fn load(
        &self,
        prober: &Prober,
        context: &Context,
        kernel: &Kernel,
        blueprint: &Blueprint,
    ) -> Result<Twin, Reason> {
        let failed =
            |failure: driver::Failure| format!("the probed build does not load: {failure}");
        Counters::of(context).prepare(prober, context)?;
        let module = Module::load(&self.image).map_err(failed)?;
        let bound = module.function(&kernel.name).map_err(failed).and_then(|function| {
            let registers = |function: Function| function.get(Attribute::Registers).ok();
            if blueprint.trades_registers && registers(function) != registers(kernel.function) {
                return Err(
                    "its warps trade registers (`setmaxnreg`), and probes change their number"
                        .into(),
                );
            }
            Ok((function, self.bind(kernel, module)?))
        });
        let (function, constants) = bound.inspect_err(|_| module.unload())?;
        Ok(Twin {
            module,
            function,
            sites: report::layout(prober, kernel.id, &self.layout),
            layout: self.layout.clone(),
            parameters: blueprint.scalars.layout.clone(),
            may_poll: blueprint.may_poll,
            constants,
            constants_use: Mutex::default(),
        })
    }

    fn bind(&self, kernel: &Kernel, twin: Module) -> Result<Vec<Constant>, Reason> {
        let unreachable =
            |name: &str, failure| format!("its variable `{name}` cannot be shared: {failure}");
        let in_twin =
            |name: &str| twin.variable(name).map_err(|failure| unreachable(name, failure));
        let in_original = |name: &str| {
            kernel
                .function
                .module()
                .and_then(|module| module.variable(name))
                .map_err(|failure| unreachable(name, failure))
        };
        if !self.bindings.globals.is_empty() {
            let addresses = self.bindings.globals.iter().map(|name| Ok(in_original(name)?.0));
            let addresses = addresses.collect::<Result<Vec<_>, Reason>>()?;
            driver::upload(in_twin(ADDRESS_TABLE)?.0, &addresses)
                .map_err(|failure| unreachable(ADDRESS_TABLE, failure))?;
        }
        let constant = |name: &str| {
            let ((original, bytes), (copy, room)) = (in_original(name)?, in_twin(name)?);
            Ok(Constant { original, copy, bytes: bytes.min(room) })
        };
        self.bindings.constants.iter().map(|name| constant(name)).collect()
    }
}
