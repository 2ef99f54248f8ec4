//! A map for keys that are mostly small and consecutive, as the agent's numbers are.

use rustc_hash::FxHashMap;

use crate::store::Column;

/// Threads write side by side, so a number may come this much too early.
const MAX_LEAD: usize = 1 << 16;

/// It is an array, in which a run's millionth label costs what its first did. Only a stray key,
/// which would make that array huge, is hashed.
pub struct IdMap<T: Copy> {
    dense: Column<Option<T>>,
    stray: FxHashMap<u32, T>,
    inserted: usize,
}

impl<T: Copy> Default for IdMap<T> {
    fn default() -> Self {
        Self { dense: Column::new(), stray: FxHashMap::default(), inserted: 0 }
    }
}

impl<T: Copy> IdMap<T> {
    #[inline(always)]
    pub fn get_mut(&mut self, id: u32) -> Option<&mut T> {
        match self.dense.get_mut(id as usize) {
            Some(Some(value)) => Some(value),
            _ => self.stray.get_mut(&id),
        }
    }

    /// The key is not in the map yet.
    pub fn insert(&mut self, id: u32, value: T) {
        self.inserted += 1;
        if id as usize > 2 * self.inserted + MAX_LEAD {
            self.stray.insert(id, value);
        } else {
            let missing = (id as usize + 1).saturating_sub(self.dense.len());
            self.dense.extend(std::iter::repeat_n(None, missing));
            self.dense[id as usize] = Some(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stray_key_is_still_found_after_the_array_has_grown_past_it() {
        let mut map = IdMap::default();
        let ids = || [u32::MAX, 100_001].into_iter().chain((0..200_000).step_by(2));
        ids().for_each(|id| map.insert(id, !id));
        assert!(ids().all(|id| map.get_mut(id).copied() == Some(!id)));
        assert_eq!((map.get_mut(3).copied(), map.stray.len()), (None, 2));
    }
}
