//! A process's stacks, and the modules that their addresses are in.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use warplens_record::{Module, ModuleId, Stack, StackFrame, StackId};

/// Only a damaged stack, which may lead in a circle, is deeper.
const MAX_DEPTH: usize = 1024;

#[derive(Default, Serialize, Deserialize)]
pub struct Stacks {
    pub stacks: BTreeMap<StackId, Stack>,
    pub modules: FxHashMap<ModuleId, Module>,
}

impl Stacks {
    /// Innermost first.
    pub fn frames(&self, id: StackId) -> impl Iterator<Item = &StackFrame> {
        let stacks = std::iter::successors(self.stacks.get(&id), |it| self.stacks.get(&it.caller?));
        stacks.take(MAX_DEPTH).map(|stack| &stack.frame)
    }
}
