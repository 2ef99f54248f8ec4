//! A stable sort in bounded memory, which is quick for rows that are nearly in order, as most are.

use itertools::Itertools;

use super::Column;

/// The standard sort takes heap in proportion to what it is given.
const PIECE_BYTES: usize = 4 << 20;

impl<T: Copy + Sync> Column<T> {
    pub fn sort_by_key<Key: Ord>(&mut self, key: impl Fn(&T) -> Key + Sync) {
        let (piece, half) = (PIECE_BYTES / size_of::<T>(), self.len() / 2);
        let is_sorted = |rows: &[T]| rows.is_sorted_by_key(&key);
        let is_sorted = if half < piece {
            is_sorted(self)
        } else {
            crate::parallel::join(|| is_sorted(&self[..=half]), || is_sorted(&self[half..]))
                == (true, true)
        };
        if !is_sorted {
            self.sort_in_pieces(piece, &key);
        }
    }

    /// Sorts each piece, and then the rows around its start that overlap with the earlier ones.
    fn sort_in_pieces<Key: Ord>(&mut self, piece: usize, key: &impl Fn(&T) -> Key) {
        self.chunks_mut(piece).for_each(|rows| rows.sort_by_key(key));
        for start in (piece..self.len()).step_by(piece) {
            let (sorted, rest) = self.split_at(start);
            let next = &rest[..piece.min(rest.len())];
            let (highest, lowest) = (key(&sorted[start - 1]), key(&next[0]));
            let from = sorted.partition_point(|row| key(row) <= lowest);
            let until = start + next.partition_point(|row| key(row) < highest);
            if until - from > 2 * piece {
                *self = merged([sorted].into_iter().chain(rest.chunks(piece)), key);
                return;
            }
            self[from..until].sort_by_key(key);
        }
    }
}

/// Of equal rows, those of an earlier run come first.
fn merged<'a, T: Copy + 'a, Key: Ord>(
    runs: impl Iterator<Item = &'a [T]>,
    key: &impl Fn(&T) -> Key,
) -> Column<T> {
    let keyed = |(run, rows): (usize, &'a [T])| rows.iter().map(move |row| ((key(row), run), row));
    runs.enumerate().map(keyed).kmerge_by(|a, b| a.0 < b.0).map(|(_, row)| *row).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn it_agrees_with_the_standard_stable_sort() {
        let cases = (prop::collection::vec(0..12usize, 0..80), 0..3usize, 1..20usize);
        let check = |(jitter, slope, piece): (Vec<usize>, usize, usize)| {
            let rows = jitter.iter().enumerate().map(|(at, jitter)| (at * slope + jitter, at));
            let (mut column, mut vector) = (Column::from_iter(rows.clone()), Vec::from_iter(rows));
            column.sort_in_pieces(piece, &|row| row.0);
            vector.sort_by_key(|row| row.0);
            prop_assert_eq!(&*column, &*vector);
            Ok(())
        };
        TestRunner::deterministic().run(&cases, check).unwrap();
    }
}
