//! Finds the rows of a view that have given values, which joins need.
//!
//! SQLite builds such an index by itself for an ordinary table, but not for a virtual one.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use rusqlite::types::ValueRef;
use rustc_hash::FxHasher;

use super::view::{Field, Row};
use crate::store::Column;

pub struct Index {
    fields: Vec<Field>,
    /// The hash of each row's values, and its position; in that order.
    entries: Column<(u64, usize)>,
}

impl Index {
    pub fn new<'a>(fields: Vec<Field>, rows: impl Iterator<Item = (usize, Row<'a>)>) -> Self {
        let entry = |(position, row)| (hash(fields.iter().map(|(_, value)| value(row))), position);
        let mut entries: Column<_> = rows.map(entry).collect();
        entries.sort_unstable();
        Self { fields, entries }
    }

    /// The entries of all rows that may have these values. Absent if SQLite would convert between
    /// text and numbers to compare them, as rows with other hashes may then be equal too.
    pub fn entries(&self, values: &[ValueRef]) -> Option<Range<usize>> {
        let is_converted = |((declaration, _), value): (&Field, &ValueRef)| match value {
            ValueRef::Integer(_) | ValueRef::Real(_) => declaration.ends_with(" TEXT"),
            ValueRef::Text(_) => !declaration.ends_with(" TEXT"),
            ValueRef::Null | ValueRef::Blob(_) => false,
        };
        (!self.fields.iter().zip(values).any(is_converted)).then(|| {
            let wanted = hash(values.iter().copied());
            let start = self.entries.partition_point(|entry| entry.0 < wanted);
            start
                ..start + self.entries[start..].iter().take_while(|entry| entry.0 == wanted).count()
        })
    }

    pub fn position(&self, entry: usize) -> usize {
        self.entries[entry].1
    }
}

/// A real that equals an integer hashes as that does. SQLite turns NaN into null.
fn hash<'a>(values: impl Iterator<Item = ValueRef<'a>>) -> u64 {
    let mut hasher = FxHasher::default();
    for value in values {
        match value {
            ValueRef::Integer(integer) => integer.hash(&mut hasher),
            ValueRef::Real(real) if real.fract() == 0.0 => (real as i64).hash(&mut hasher),
            ValueRef::Real(real) if !real.is_nan() => real.to_bits().hash(&mut hasher),
            ValueRef::Real(_) | ValueRef::Null => i64::MIN.hash(&mut hasher),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.hash(&mut hasher),
        }
    }
    hasher.finish()
}
