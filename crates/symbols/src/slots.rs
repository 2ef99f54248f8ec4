//! Names the slots of one of GCC's directives.
//!
//! DWARF names most slots of a compute construct. The others follow the directive's clauses: in
//! order in Fortran, in reverse in C and C++, and before those that the compiler adds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use warplens_gomp::MapKind;

use crate::Language;
use crate::clauses::{Effect, Item};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub name: Option<String>,
    /// A compute construct moves it although no clause of its own says so.
    pub is_implicit: bool,
}

/// `members` is present for a compute construct, though it may be empty.
pub fn name(
    kinds: &[MapKind],
    members: Option<&BTreeMap<usize, String>>,
    mut items: Vec<Item>,
    language: Language,
) -> Vec<Variable> {
    let from_dwarf = |slot: usize| {
        let companions = kinds[slot + 1..].iter().take_while(|kind| kind.describes_previous());
        (slot..=slot + companions.count()).find_map(|slot| members?.get(&slot).cloned())
    };
    let variable = |slot: usize| {
        let name = kinds[slot].is_data().then(|| from_dwarf(slot)).flatten();
        let is_listed = items.iter().any(|item| Some(&item.name) == name.as_ref());
        Variable { name, is_implicit: members.is_some() && !is_listed }
    };
    let mut variables: Vec<_> = (0..kinds.len()).map(variable).collect();

    if language != Language::Fortran {
        items.reverse();
    }
    items.retain(|item| {
        let is_named = variables.iter().any(|variable| variable.name.as_ref() == Some(&item.name));
        // A whole variable that the body does not use gets no slot.
        let is_dropped = item.is_whole && members.is_some() && language != Language::Fortran;
        !is_named && !is_dropped
    });
    for effect in Effect::ALL {
        let listed: Vec<_> = items.iter().filter(|item| item.effect == effect).collect();
        let mut unnamed: Vec<_> = (variables.iter_mut().zip(kinds))
            .filter(|(variable, _)| variable.name.is_none())
            .filter(|&(_, &kind)| kind.is_data() && Effect::of_slot(kind) == effect)
            .collect();
        if members.is_some() {
            unnamed.truncate(listed.len());
        }
        // Otherwise any pairing would be a guess.
        if unnamed.len() == listed.len() {
            for ((variable, _), item) in unnamed.into_iter().zip(listed) {
                *variable = Variable { name: Some(item.name.clone()), is_implicit: false };
            }
        }
    }
    variables
}
