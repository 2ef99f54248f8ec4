//! Orders twins for kernels that have not been launched yet.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::compiler::{Backend, Compiler};
use super::order::{Order, Target};
use super::recipe::Recipes;
use super::{Builder, MAX_QUICK_SIZE};
use crate::cuda::{Image, PtxSource};

/// A module with more kernels is a library, of which the program may launch few.
const MAX_LOADED_KERNELS: usize = 16;

impl Builder {
    /// Reads the program's own images on another thread. Without an architecture, it takes those that
    /// can run on only one.
    pub fn foresee(&'static self, images: Vec<Arc<Image>>, architecture: Option<u32>) {
        if images.is_empty() {
            return;
        }
        self.survey_apart(move || {
            let read = |image: &Arc<Image>| {
                let architecture = architecture.or_else(|| image.sole_architecture())?;
                Some((image.likely_source(architecture).ok()?, None, architecture))
            };
            let sources: Vec<_> = images.iter().filter_map(read).collect();
            let architecture = sources.first().map(|&(.., architecture)| architecture);
            // The first twin would otherwise have to build it. If this fails, one still will.
            if self.order_likely(sources)
                && let Some((assembler, architecture)) = self.assembler().zip(architecture)
            {
                let backend = Backend::Assembler(assembler, architecture);
                let _ =
                    self.build_collector(architecture, Compiler { backend, cache: self.cache() });
            }
        });
    }

    /// The program has just loaded the image, perhaps after compiling it. Returns whether any build
    /// was ordered.
    pub fn prepare(&'static self, image: &Image, architecture: u32) -> bool {
        let is_small = |it: &Arc<PtxSource>| it.program.kernels().count() <= MAX_LOADED_KERNELS;
        let source = image.likely_source(architecture).ok().filter(is_small);
        self.order_likely(source.map(|source| (source, image.optimisation_level, architecture)))
    }

    /// Takes the kernels that earlier runs launched, and then as many small ones as a wait may be
    /// enough for. Each source comes with its optimisation level and architecture.
    fn order_likely(
        &'static self,
        sources: impl IntoIterator<Item = (Arc<PtxSource>, Option<u32>, u32)>,
    ) -> bool {
        let mut orders = Vec::new();
        for (source, level, architecture) in sources {
            let recipes = Recipes::of(&source);
            if recipes.is_surveyed.swap(true, Relaxed) {
                continue;
            }
            for kernel in source.program.kernels().filter(|it| self.is_selected(&it.name)) {
                let recipe = recipes.get(&kernel.name, level, architecture);
                recipe.is_launched.fetch_or(self.cache().was_launched(&kernel.name), Relaxed);
                let size = super::size_of_kernel(kernel);
                orders.push(Order {
                    source: source.clone(),
                    recipe,
                    target: Target::Any,
                    size,
                    woven_bytes: 0.into(),
                });
            }
        }
        orders.sort_by_cached_key(|order| (!order.recipe.is_launched.load(Relaxed), order.size));
        let mut room = self.workers() * MAX_QUICK_SIZE;
        let mut has_ordered = false;
        for order in orders {
            let is_quick = order.size <= MAX_QUICK_SIZE.min(room);
            if is_quick || order.recipe.is_launched.load(Relaxed) {
                room = room.saturating_sub(order.size);
                has_ordered = true;
                self.place(order);
            }
        }
        has_ordered
    }
}
