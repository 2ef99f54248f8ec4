//! Reads the arguments that may change how much work a launch does: its whole numbers.
//!
//! Floating-point arguments are left out, as a time or a learning rate differs at every launch. Of a
//! pointer only the alignment counts, as buffers are swapped and reallocated all the time.

use std::ffi::c_void;
use std::ops::Range;

use warplens_ptx::Type;

use crate::stacks::mix;

const MAX_WORDS: usize = 32;
/// The values that are taken for pointers. In a structure, a lower one is likelier two 32-bit numbers.
const POINTERS: Range<u64> = 1 << 32..1 << 56;
const POINTERS_IN_STRUCTURES: Range<u64> = 1 << 40..1 << 48;
const SECTOR_BYTES: u64 = 32;

pub struct Scalars {
    /// Where each parameter lies when a launch passes them all in one buffer.
    pub layout: Vec<Range<usize>>,
    words: Vec<Word>,
}

/// Up to 8 bytes of one parameter.
struct Word {
    parameter: usize,
    bytes: Range<usize>,
    pointers: Range<u64>,
}

impl Scalars {
    /// A parameter without a type is a structure.
    pub fn new(layout: &[Range<usize>], types: &[Option<Type>]) -> Self {
        let parameters = layout.iter().zip(types).enumerate();
        let whole = parameters.filter(|(_, (_, element))| !element.is_some_and(Type::is_float));
        let words = whole.flat_map(|(parameter, (place, element))| {
            let pointers = if element.is_some() { POINTERS } else { POINTERS_IN_STRUCTURES };
            (0..place.len()).step_by(8).map(move |start| Word {
                parameter,
                bytes: start..place.len().min(start + 8),
                pointers: pointers.clone(),
            })
        });
        Self { layout: layout.to_vec(), words: words.take(MAX_WORDS).collect() }
    }

    /// # Safety
    /// Each of `values` is null, or points to its parameter's bytes.
    #[inline]
    pub unsafe fn hash(&self, values: &[*const c_void]) -> u64 {
        self.words.iter().fold(0, |hash, Word { parameter, bytes, pointers }| {
            let Some(start) = values.get(*parameter).filter(|it| !it.is_null()) else {
                return hash;
            };
            // SAFETY: the caller's promise, and the word lies within its parameter.
            let value = unsafe {
                let start = start.cast::<u8>().add(bytes.start);
                match bytes.len() {
                    8 => start.cast::<u64>().read_unaligned(),
                    4 => start.cast::<u32>().read_unaligned().into(),
                    length => (0..length).fold(0, |all, at| all << 8 | u64::from(*start.add(at))),
                }
            };
            mix(hash, if pointers.contains(&value) { value % SECTOR_BYTES } else { value })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_and_alignments_tell_launches_apart_and_nothing_else() {
        let types = [Some(Type::U64), Some(Type::U32), Some(Type::F32), None];
        let scalars = Scalars::new(&[0..8, 8..12, 12..16, 16..26], &types);
        let hash = |pointer: u64, count: u32, rate: f32, structure: [u16; 5]| {
            let values = [
                (&raw const pointer).cast(),
                (&raw const count).cast(),
                (&raw const rate).cast(),
                (&raw const structure).cast(),
            ];
            // SAFETY: they are those of the layout.
            unsafe { scalars.hash(&values) }
        };
        let (buffer, structure) = (0x7f00_0000_0000, [1, 0, 2, 0, 3]);
        let usual = hash(buffer, 8, 0.5, structure);
        assert_eq!(hash(buffer + 4096, 8, 0.25, structure), usual);
        for other in [
            hash(buffer + 4, 8, 0.5, structure),
            hash(buffer, 9, 0.5, structure),
            hash(buffer, 8, 0.5, [1, 0, 5, 0, 3]),
            hash(buffer, 8, 0.5, [1, 0, 2, 0, 4]),
        ] {
            assert_ne!(other, usual);
        }
    }
}
