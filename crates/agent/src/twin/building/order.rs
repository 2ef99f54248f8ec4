//! One build: from a kernel's PTX to the machine code of a twin.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use warplens_probe::twin::{bind_variables, has_access_in_loop, limit_registers};
use warplens_probe::{Options, collect, weave};
use warplens_ptx::extract::cubin;

use super::Builder;
use super::blueprint::Blueprint;
use super::compiler::{Backend, Compiler, Failure};
use super::recipe::{Compiled, Recipe};
use super::variant::{Footing, Variant};
use crate::cuda::{PtxSource, Reason};
use crate::guest::debug;

/// The launches that a twin is built for.
#[derive(Clone, Copy)]
pub enum Target {
    /// Any, as the kernel has not been launched yet.
    Any,
    /// Those with a usual warp width. Such a twin is only quicker, so nothing waits for it.
    Guessed(Footing),
    Launched(Footing),
}

pub struct Order {
    pub source: Arc<PtxSource>,
    pub recipe: Arc<Recipe>,
    pub target: Target,
    /// The instructions in the kernel's own body, which say roughly how long it takes.
    pub size: usize,
    /// The length of its woven PTX, which says that better; 0 until it is known.
    pub woven_bytes: AtomicUsize,
}

/// Another compiler may do better.
pub struct Unfilled;

/// Only the driver's refusal is final, as the assembler may be older than the PTX.
fn judge<T>(result: Result<T, Failure>, compiler: Compiler) -> Result<Result<T, Reason>, Unfilled> {
    match (result, compiler.backend) {
        (Ok(value), _) => Ok(Ok(value)),
        (Err(Failure::Impossible(reason)), _) => Ok(Err(reason)),
        (Err(Failure::Refused(cause)), Backend::Driver(..)) => {
            Ok(Err(format!("the probed build does not compile: {cause}")))
        }
        (Err(Failure::Refused(cause)), Backend::Assembler(..)) => {
            debug!("ptxas refuses a probed build: {cause}");
            Err(Unfilled)
        }
        (Err(Failure::Unavailable), _) => Err(Unfilled),
    }
}

impl Order {
    pub fn is_guess(&self) -> bool {
        matches!(self.target, Target::Guessed(_))
    }

    /// Changing twins would load one amid the program's launches, so a guess must come before the first.
    fn is_too_late_to_guess(&self) -> bool {
        self.recipe.is_in_use.load(Ordering::Relaxed)
    }

    /// Leaves the result in the recipe.
    pub fn fill(&self, builder: &'static Builder, compiler: Compiler) -> Result<(), Unfilled> {
        let recipe = &*self.recipe;
        if matches!(self.target, Target::Launched(_)) && builder.builds_ahead() {
            compiler.cache.note_launch(&recipe.name);
        }
        if recipe.blueprint.get().is_none() {
            let made = Blueprint::new(&self.source, &recipe.name, recipe.level, compiler);
            let _ = recipe.blueprint.set(judge(made, compiler)?);
        }
        let Some(Ok(blueprint)) = recipe.blueprint.get() else { return Ok(()) };
        let footing = match self.target {
            Target::Any => foresee(blueprint, compiler),
            Target::Guessed(footing) | Target::Launched(footing) => Ok(footing),
        };
        let Ok(footing) = judge(footing, compiler)? else { return Ok(()) };
        if matches!((self.target, compiler.backend), (Target::Any, Backend::Assembler(..))) {
            self.place_guesses(builder, blueprint, footing);
        }
        let variant = builder.variant(footing, blueprint);
        let is_wanted = if self.is_guess() {
            !self.is_too_late_to_guess()
        } else {
            recipe.find(variant).is_none()
        };
        if is_wanted {
            let built = match self.build(builder, blueprint, variant, compiler) {
                // Calls, and the loops of footprints, can leave the compiler short of predicates.
                Err(Failure::Refused(_)) if !variant.options.unoptimised => {
                    let options =
                        Options { footprints: false, avoids_calls: true, ..variant.options };
                    self.build(builder, blueprint, Variant { options, ..variant }, compiler)
                }
                built => built,
            };
            let built = judge(built, compiler)?;
            if !self.is_guess() || built.is_ok() && !self.is_too_late_to_guess() {
                recipe.builds.lock().push((variant, built.map(Arc::new)));
                debug!("built {} for the warp width {:?}", recipe.name, variant.options.warp_width);
            }
        }
        Ok(())
    }

    /// A twin for any width measures every access as it runs. In a loop, that can double the time of
    /// a launch of which only one block in 16 is probed.
    fn place_guesses(&self, builder: &'static Builder, blueprint: &Blueprint, any: Footing) {
        if !has_access_in_loop(&blueprint.module) {
            return;
        }
        let has_rows = blueprint.original.contains("%tid.y");
        for width in [Some(32), has_rows.then_some(16)].into_iter().flatten() {
            builder.place(Order {
                source: self.source.clone(),
                recipe: self.recipe.clone(),
                target: Target::Guessed(any.with_warp_width(width)),
                size: self.size,
                woven_bytes: 0.into(),
            });
        }
    }

    fn build(
        &self,
        builder: &Builder,
        blueprint: &Blueprint,
        variant: Variant,
        compiler: Compiler,
    ) -> Result<Compiled, Failure> {
        let (ptx, layout, bindings) = {
            let _alone = builder.weaving.lock();
            let mut module = blueprint.module.clone();
            let layout = weave(&mut module, builder.probes(), variant.options);
            let layout = layout.map_err(|unsupported| unsupported.0)?;
            let bindings = bind_variables(&mut module);
            limit_registers(&mut module, variant.register_limit);
            (module.to_string(), layout, bindings)
        };
        self.woven_bytes.store(ptx.len(), Ordering::Relaxed);
        builder.note_progress();
        let target = Some(blueprint.module.target.architecture);
        let image = compiler.compile(ptx, target, blueprint.optimisation_level)?;
        let collector = builder.build_collector(self.recipe.architecture, compiler)?;
        Ok(Compiled { image, collector, layout: Arc::new(layout), bindings })
    }
}

impl Builder {
    pub(super) fn build_collector(
        &self,
        architecture: u32,
        compiler: Compiler,
    ) -> Result<Arc<[u8]>, Failure> {
        if let Some(collector) = self.collector(architecture) {
            return Ok(collector);
        }
        let collector = compiler.compile(collect::PTX.into(), None, None)?;
        Ok(self.collectors.lock().entry(architecture).or_insert(collector.into()).clone())
    }
}

/// Compiling the kernel as it is shows how many registers it has.
fn foresee(blueprint: &Blueprint, compiler: Compiler) -> Result<Footing, Failure> {
    let Blueprint { original, module, optimisation_level, .. } = blueprint;
    let target = Some(module.target.architecture);
    let image = compiler.compile(original.clone(), target, *optimisation_level)?;
    let is_flat = !["%ctaid.y", "%ctaid.z"].iter().any(|index| original.contains(index));
    Ok(Footing::foreseen(cubin::registers(&image).unwrap_or(0), is_flat))
}
