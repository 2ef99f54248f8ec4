//! Stores each distinct value once, so that millions of launches stay small.

use std::hash::Hash;
use std::ops::Index;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub struct Interner<T> {
    values: Vec<T>,
    ids: FxHashMap<T, u32>,
    /// By id: the one that was last asked for after it.
    successors: Vec<u32>,
    last: u32,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), ids: FxHashMap::default(), successors: Vec::new(), last: 0 }
    }
}

impl<T: Copy + Eq + Hash> Interner<T> {
    /// By id.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    #[inline(always)]
    pub fn intern(&mut self, value: T) -> u32 {
        // A loop's values come in the same order each time, and comparing costs less than hashing.
        self.last = match self.successors.get(self.last as usize) {
            Some(&guess) if self.values[guess as usize] == value => guess,
            _ => self.look_up(value),
        };
        self.last
    }

    #[inline(never)]
    fn look_up(&mut self, value: T) -> u32 {
        let id = *self.ids.entry(value).or_insert_with(|| {
            self.values.push(value);
            self.successors.push(0);
            self.values.len() as u32 - 1
        });
        self.successors[self.last as usize] = id;
        id
    }
}

impl<T> Index<u32> for Interner<T> {
    type Output = T;

    fn index(&self, id: u32) -> &T {
        &self.values[id as usize]
    }
}

impl<T: Serialize> Serialize for Interner<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.values.serialize(serializer)
    }
}

impl<'de, T: Copy + Eq + Hash + Deserialize<'de>> Deserialize<'de> for Interner<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut interner = Self::default();
        Vec::deserialize(deserializer)?.into_iter().for_each(|value| _ = interner.intern(value));
        Ok(interner)
    }
}
