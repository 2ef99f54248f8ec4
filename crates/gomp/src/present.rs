//! OpenACC's rules for what is on a device, for the host device, which keeps no such table.

use std::collections::BTreeMap;

use crate::Map;

#[derive(Default)]
pub struct PresentTable {
    /// By host address; no two overlap.
    ranges: BTreeMap<usize, Range>,
}

struct Range {
    end: usize,
    /// References by regions and compute constructs.
    structured: u64,
    /// References by `enter data` and routines.
    dynamic: u64,
}

impl PresentTable {
    fn find(&mut self, map: &Map) -> Option<(usize, &mut Range)> {
        let (&start, range) = self.ranges.range_mut(..map.end()).next_back()?;
        (range.end > map.host).then_some((start, range))
    }

    pub fn contains(&mut self, map: &Map) -> bool {
        self.find(map).is_some()
    }

    /// Adds a reference; true if that creates the device's copy.
    pub fn enter(&mut self, map: &Map, is_structured: bool) -> bool {
        let creates = map.kind.allocates() && !self.contains(map);
        if creates {
            self.ranges.insert(map.host, Range { end: map.end(), structured: 0, dynamic: 0 });
        }
        if let Some((_, range)) = self.find(map) {
            *if is_structured { &mut range.structured } else { &mut range.dynamic } += 1;
        }
        creates
    }

    /// Drops a reference; true if that deletes the device's copy.
    pub fn leave(&mut self, map: &Map, is_structured: bool) -> bool {
        let Some((start, range)) = self.find(map) else { return false };
        match is_structured {
            true => range.structured = range.structured.saturating_sub(1),
            false if map.kind.is_forced() => range.dynamic = 0,
            false => range.dynamic = range.dynamic.saturating_sub(1),
        }
        range.structured + range.dynamic == 0 && self.ranges.remove(&start).is_some()
    }
}
