//! The operators and library calls that a thread is in.
//!
//! Most operators give the device nothing to do. So their arguments are only copied as words, and
//! become a record when a launch needs one that is new.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use warplens_record::{Argument, Element, LibraryWork, Operator, OperatorId, StackId, Tensor};

use super::{Table, make_room, mix};

// The word that each argument starts with.
const OTHER: i64 = 0;
const TENSOR: i64 = 1;
const INTEGER: i64 = 2;
const FLAG: i64 = 3;
const INTEGERS: i64 = 4;
const TENSORS: i64 = 5;

/// What is known of the forward operator that a gradient belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Forward(StackId),
    /// There is none, as where gradients are added up.
    Absent,
    /// It ran while operators were not being observed.
    Unobserved,
}

#[derive(Clone, Copy, Default)]
pub struct OpenOperator {
    /// Tells it from the others that are open.
    pub token: usize,
    /// Absent for a framework's operator.
    pub library: Option<LibraryWork>,
    /// The stretch of observing in which it began.
    pub epoch: u32,
    /// For one that computes gradients.
    pub link: Option<Link>,
}

struct Entry {
    open: OpenOperator,
    /// Where its name and its arguments start.
    name: usize,
    words: usize,
    id: Option<OperatorId>,
    has_worked: bool,
}

#[derive(Default)]
pub struct OpenOperators {
    /// Outermost first.
    entries: Vec<Entry>,
    names: Vec<u8>,
    words: Vec<i64>,
    /// By a hash of the name and the arguments.
    known: FxHashMap<u64, OperatorId>,
}

pub struct TensorView<'a> {
    pub element: Element,
    pub sizes: &'a [i64],
    /// Empty if they are not known.
    pub strides: &'a [i64],
    pub is_on_device: bool,
    pub is_repeat: bool,
}

/// Takes an operator's arguments, in order.
pub struct Arguments<'a>(&'a mut Vec<i64>);

impl Arguments<'_> {
    #[inline]
    pub fn other(&mut self) {
        self.0.push(OTHER);
    }

    #[inline]
    pub fn integer(&mut self, value: i64) {
        self.0.extend([INTEGER, value]);
    }

    #[inline]
    pub fn flag(&mut self, value: bool) {
        self.0.extend([FLAG, value.into()]);
    }

    #[inline]
    pub fn integers(&mut self, values: impl ExactSizeIterator<Item = i64>) {
        self.0.extend([INTEGERS, values.len() as i64]);
        self.0.extend(values);
    }

    /// The next `count` arguments are the members of one list.
    #[inline]
    pub fn list_of_tensors(&mut self, count: usize) {
        self.0.extend([TENSORS, count as i64]);
    }

    #[inline]
    pub fn tensor(
        &mut self,
        TensorView { element, sizes, strides, is_on_device, is_repeat }: TensorView,
    ) {
        let traits = element as i64 | i64::from(is_on_device) << 8 | i64::from(is_repeat) << 9;
        self.0.extend([TENSOR, traits, sizes.len() as i64]);
        self.0.extend_from_slice(sizes);
        self.0.push(strides.len() as i64);
        self.0.extend_from_slice(strides);
    }
}

fn decode(words: &mut std::slice::Iter<i64>) -> Option<Argument> {
    let list = |words: &mut std::slice::Iter<i64>| {
        let count = *words.next()? as usize;
        Some(words.take(count).copied().collect::<Vec<_>>())
    };
    Some(match *words.next()? {
        TENSOR => {
            let traits = *words.next()?;
            Argument::Tensor(Tensor {
                element: Element::ALL[traits as u8 as usize],
                sizes: list(words)?,
                strides: list(words)?,
                is_on_device: traits >> 8 & 1 == 1,
                is_repeat: traits >> 9 & 1 == 1,
            })
        }
        INTEGER => Argument::Integer(*words.next()?),
        FLAG => Argument::Flag(*words.next()? != 0),
        INTEGERS => Argument::Integers(list(words)?),
        TENSORS => {
            let members = (0..*words.next()?).filter_map(|_| match decode(words)? {
                Argument::Tensor(tensor) => Some(tensor),
                _ => None,
            });
            Argument::Tensors(members.collect())
        }
        _ => Argument::Other,
    })
}

impl OpenOperators {
    /// Opens an operator, whose arguments are then to be given.
    #[inline]
    pub fn begin(&mut self, name: &[u8], open: OpenOperator) -> Arguments<'_> {
        let (name_at, words) = (self.names.len(), self.words.len());
        self.entries.push(Entry { open, name: name_at, words, id: None, has_worked: false });
        self.names.extend_from_slice(name);
        Arguments(&mut self.words)
    }

    /// Closes that operator if it is open, and any within it.
    #[inline]
    pub fn end(&mut self, token: usize) {
        if let Some(position) = self.entries.iter().rposition(|entry| entry.open.token == token) {
            self.names.truncate(self.entries[position].name);
            self.words.truncate(self.entries[position].words);
            self.entries.truncate(position);
        }
    }

    /// Outermost first.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &OpenOperator> {
        self.entries.iter().map(|entry| &entry.open)
    }

    #[inline]
    pub fn depth(&self) -> usize {
        self.entries.len()
    }

    pub fn innermost(&mut self) -> Option<&mut OpenOperator> {
        self.entries.last_mut().map(|entry| &mut entry.open)
    }

    /// The id of the open operator at this position. With `is_work`, also whether that is its first.
    pub(super) fn identify(
        &mut self,
        position: usize,
        is_work: bool,
        table: &Table,
    ) -> (OperatorId, bool) {
        let ends = self.entries.get(position + 1).map(|next| (next.name, next.words));
        let (name_end, words_end) = ends.unwrap_or((self.names.len(), self.words.len()));
        let entry = &mut self.entries[position];
        let (name, words) =
            (&self.names[entry.name..name_end], &self.words[entry.words..words_end]);
        let library = entry.open.library;
        let describe = |id| {
            let mut words = words.iter();
            let arguments = std::iter::from_fn(|| decode(&mut words)).collect();
            Operator {
                id,
                name: table.sink.writer.intern(&String::from_utf8_lossy(name)),
                arguments,
                library,
            }
        };
        let id = *entry.id.get_or_insert_with(|| {
            let hash = words.iter().fold(FxBuildHasher.hash_one((name, library)), |hash, &word| {
                mix(hash, word as u64)
            });
            *make_room(&mut self.known)
                .entry(hash)
                .or_insert_with(|| table.operator(hash, describe))
        });
        (id, is_work && !std::mem::replace(&mut entry.has_worked, true))
    }
}

#[cfg(test)]
mod tests {
    use warplens_record::Event;

    use super::*;
    use crate::session::TestSink;

    #[test]
    fn an_operator_is_recorded_once_with_its_arguments_and_only_its_first_work_is_marked() {
        let test = TestSink::new(|_| {});
        let (table, mut operators) = (Table::new(test.sink), OpenOperators::default());
        let (element, sizes, strides) = (Element::Bf16, vec![2, 3], vec![1, 2]);
        let mut marks = Vec::new();
        for _ in 0..2 {
            let mut arguments =
                operators.begin(b"outer", OpenOperator { token: 1, ..Default::default() });
            arguments.list_of_tensors(2);
            arguments.other();
            arguments.tensor(TensorView {
                element,
                sizes: &sizes,
                strides: &strides,
                is_on_device: true,
                is_repeat: false,
            });
            arguments.integers([4, 5].into_iter());
            arguments.flag(true);
            operators.begin(b"inner", OpenOperator { token: 2, ..Default::default() }).integer(6);
            marks.extend(
                [false, true, true].map(|is_work| operators.identify(0, is_work, &table).1),
            );
            operators.end(1);
        }
        assert_eq!(marks, [false, true, false].repeat(2));
        assert_eq!((operators.depth(), operators.words.len()), (0, 0));
        let tensor = Tensor { element, sizes, strides, is_on_device: true, is_repeat: false };
        let expected =
            [Argument::Tensors(vec![tensor]), Argument::Integers(vec![4, 5]), Argument::Flag(true)];
        assert!(matches!(&test.events()[..], [Event::Operator(it)] if it.arguments == expected));
    }
}
