//! What has been built from one kernel's PTX, for all contexts of an architecture.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use warplens_probe::Layout;
use warplens_probe::twin::Bindings;

use super::blueprint::Blueprint;
use super::variant::{Footing, Variant};
use crate::cuda::{PtxSource, Reason};

pub type Built = Result<Arc<Compiled>, Reason>;

pub struct Compiled {
    pub image: Vec<u8>,
    /// The machine code of the kernel that collects its counters.
    pub collector: Arc<[u8]>,
    pub layout: Arc<Layout>,
    pub bindings: Bindings,
}

#[derive(Default)]
pub struct Recipe {
    pub name: String,
    /// The optimisation level with which the program loaded the module.
    pub level: Option<u32>,
    pub architecture: u32,
    pub blueprint: OnceLock<Result<Blueprint, Reason>>,
    pub(super) builds: Mutex<Vec<(Variant, Built)>>,
    /// The launches that builds were ordered for, so that none is ordered twice.
    pub(super) ordered: Mutex<FxHashSet<Footing>>,
    /// This run or an earlier one has launched it.
    pub(super) is_launched: AtomicBool,
    /// This run has.
    pub(super) is_in_use: AtomicBool,
}

/// What is kept with a module's PTX.
#[derive(Default)]
pub struct Recipes {
    by_name: Mutex<FxHashMap<String, Arc<Recipe>>>,
    /// Its kernels were looked at before any was launched.
    pub is_surveyed: AtomicBool,
}

impl Recipes {
    pub fn of(source: &PtxSource) -> &Self {
        source.attachment.get()
    }

    pub fn get(&self, name: &str, level: Option<u32>, architecture: u32) -> Arc<Recipe> {
        let new = || Recipe { name: name.into(), level, architecture, ..Recipe::default() };
        self.by_name.lock().entry(name.into()).or_insert_with(|| new().into()).clone()
    }
}

impl Recipe {
    /// The very variant, or else one that will do as well. One that knows the warp width is quicker.
    pub fn find(&self, wanted: Variant) -> Option<Built> {
        let builds = self.builds.lock();
        let serves = |(own, built): &&(Variant, Built)| built.is_ok() && own.serves(wanted);
        let is_slow = |(own, _): &&(Variant, Built)| own.options.warp_width.is_none();
        let quickest = || builds.iter().filter(serves).min_by_key(is_slow);
        let found = builds.iter().find(|it| it.0 == wanted).or_else(quickest);
        found.map(|(_, built)| built.clone())
    }
}
