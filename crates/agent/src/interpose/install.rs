//! Notices that libraries have been loaded, and hooks their functions.
//!
//! The start-up code of nearly every object calls `__gmon_start__`, if anything defines that, once
//! the object is relocated and before its constructors run. The agent defines it. Wrapping `dlopen`
//! would come too late for constructors, and would change where `dlopen` searches.

use std::ffi::CStr;
use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::{FxBuildHasher, FxHashMap};
use warplens_symbols::live::{self, LoadedObject};

use super::elf::Elf;
use super::{Hook, HookedLibrary, Library, stub};
use crate::guest::{OrLog, debug};

/// The stubs that have just replaced functions, by each function's address, with its symbol.
type Replaced = FxHashMap<usize, Vec<(Box<CStr>, usize)>>;

pub struct Interposer {
    libraries: &'static [HookedLibrary],
    /// Is shown each object once, whether or not it is hooked.
    on_load: fn(LoadedObject),
    seen_loads: AtomicU64,
    /// A bit for each of `libraries` that has been loaded.
    found: AtomicU64,
}

impl Interposer {
    pub const fn new(libraries: &'static [HookedLibrary], on_load: fn(LoadedObject)) -> Self {
        assert!(libraries.len() <= u64::BITS as usize);
        Self { libraries, on_load, seen_loads: AtomicU64::new(0), found: AtomicU64::new(0) }
    }

    /// Hooks the libraries that have been loaded since the last call.
    pub fn hook_new_libraries(&self) {
        let loads = live::find_object(|program| Some(program.loads_so_far)).unwrap_or(0);
        if loads == self.seen_loads.load(Ordering::Relaxed) {
            return;
        }
        edit_objects(|objects, replaced| {
            let loads = objects.first().map_or(0, |program| program.object.loads_so_far);
            let new = loads.saturating_sub(self.seen_loads.swap(loads, Ordering::Relaxed));
            for elf in &objects[objects.len().saturating_sub(new as usize)..] {
                (self.on_load)(elf.object);
                for (index, library) in self.libraries.iter().enumerate() {
                    if elf.own_names().any(|name| name.starts_with(library.name.as_bytes())) {
                        self.found.fetch_or(1 << index, Ordering::Relaxed);
                        // A library may be a thin layer, with most functions in one that it needs.
                        let is_needed =
                            |it: &&Elf| it.own_names().any(|own| elf.needed().any(|it| it == own));
                        for part in [elf].into_iter().chain(objects.iter().filter(is_needed)) {
                            hook_exports(part, library.hook_for, replaced);
                        }
                    }
                }
            }
        });
    }

    /// Whether a lookup of this symbol may be the first sign of a library without start-up code.
    pub fn may_have_missed(&self, symbol: &CStr) -> bool {
        let found = self.found.load(Ordering::Relaxed);
        let mut missing =
            self.libraries.iter().zip(0..).filter(|(_, index)| found >> index & 1 == 0);
        missing.any(|(library, _)| (library.hook_for)(symbol).is_some())
    }

    /// A program that is built with `-pg` has its own `__gmon_start__`, which hides the agent's.
    /// That one is then hooked in turn, with a hook that must call [`Self::hook_new_libraries`].
    pub fn hook_hiding_definition(hook: &'static Hook) {
        let Some(first) = Library::DEFAULT.symbol(hook.symbol) else { return };
        edit_objects(|objects, replaced| {
            let is_agent = |elf: &Elf| elf.object.contains(rebind_imports as *const () as usize);
            for elf in objects.iter().filter(|elf| elf.object.contains(first) && !is_agent(elf)) {
                hook_exports(elf, |symbol| (symbol == hook.symbol).then_some(hook), replaced);
            }
        });
    }
}

/// Lets `hook` replace functions, and then corrects the imports that are already bound to them.
fn edit_objects(hook: impl FnOnce(&[Elf], &mut Replaced)) {
    live::with_objects(|objects| {
        catch_unwind(AssertUnwindSafe(|| {
            let objects: Vec<_> = objects.iter().copied().filter_map(Elf::of).collect();
            let mut replaced = Replaced::default();
            hook(&objects, &mut replaced);
            if !replaced.is_empty() {
                objects.iter().for_each(|elf| rebind_imports(elf, &replaced));
            }
        }))
    });
}

fn hook_exports(
    elf: &Elf,
    hook_for: impl Fn(&CStr) -> Option<&'static Hook>,
    replaced: &mut Replaced,
) {
    let (path, bias) = (elf.object.loader_path(), elf.object.bias);
    let mut words = Vec::new();
    // A function that is hooked already has its address outside the object.
    for export in elf.exports().filter(|export| elf.object.contains(export.address)) {
        let Some(hook) = hook_for(export.name()) else { continue };
        let key = FxBuildHasher.hash_one((path, export.word.wrapping_sub(bias)));
        let Some(stub) = stub::bind(key, hook, export.name(), export.address) else {
            debug!("cannot hook {:?}: every stub is taken", export.name());
            continue;
        };
        words.push((export.word, stub.wrapping_sub(bias)));
        replaced.entry(export.address).or_default().push((export.name().into(), stub));
    }
    if !words.is_empty() && elf.write(&words).or_log(&format!("hook {path:?}")).is_some() {
        debug!("hooked {} functions of {path:?}", words.len());
    }
}

fn rebind_imports(elf: &Elf, replaced: &Replaced) {
    let rebound = elf.imports().filter_map(|import| {
        let mut aliases = replaced.get(&import.address)?.iter();
        Some((import.word, aliases.find(|(symbol, _)| **symbol == *import.name())?.1))
    });
    let written = elf.write(&rebound.collect::<Vec<_>>());
    written.or_log("redirect the imports of a library");
}
