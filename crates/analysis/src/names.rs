//! A process's interned strings, and readable kernel names.

use std::sync::Arc;

use cpp_demangle::{DemangleOptions, Symbol};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use warplens_record::NameId;

/// Shown for a name whose record was lost.
pub const UNKNOWN: &str = "(unknown)";

#[derive(Default, Serialize, Deserialize)]
pub struct Names(FxHashMap<NameId, Arc<str>>);

impl Names {
    pub fn define(&mut self, id: NameId, text: String) {
        self.0.insert(id, text.into());
    }

    pub fn text(&self, id: NameId) -> &str {
        self.0.get(&id).map_or(UNKNOWN, |text| text)
    }

    pub fn shared(&self, id: NameId) -> Arc<str> {
        self.0.get(&id).map_or_else(|| UNKNOWN.into(), Arc::clone)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct KernelName {
    pub mangled: String,
    pub demangled: String,
    /// Without return type and parameters.
    pub short: String,
}

impl KernelName {
    pub fn new(mangled: &str) -> Self {
        // Without the prefix, an `extern "C"` kernel named `f` would be read as the type `float`.
        let symbol = mangled.starts_with("_Z").then(|| Symbol::new(mangled).ok()).flatten();
        let spell = |options| {
            let text =
                symbol.as_ref().and_then(|symbol| symbol.demangle_with_options(&options).ok());
            text.unwrap_or_else(|| mangled.into())
        };
        Self {
            mangled: mangled.into(),
            demangled: spell(DemangleOptions::new()),
            short: without_abi_tags(&spell(DemangleOptions::new().no_params().no_return_type())),
        }
    }

    /// Whether the agent launched this kernel for its own purposes.
    pub fn is_the_agents(&self) -> bool {
        self.short.starts_with("__warplens_")
    }
}

/// Numba puts a hash of its options in one.
fn without_abi_tags(name: &str) -> String {
    let mut parts = name.split("[abi:");
    let first = parts.next().unwrap_or_default();
    [first]
        .into_iter()
        .chain(parts.map(|part| part.split_once(']').map_or(part, |(_, rest)| rest)))
        .collect()
}
