//! A vector that moves to a mapped file when it grows large.

use std::fs::File;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use memmap2::Mmap;

use super::scratch::Scratch;

/// A column of at most this size is always on the heap, where it costs no file.
const SMALL_BYTES: usize = 16 << 10;
/// One of at most this size is on the heap while all of them together stay within the budget.
const MEDIUM_BYTES: usize = 1 << 20;
const HEAP_BUDGET_BYTES: usize = 32 << 20;
/// A column doubles up to this size, and then grows by a quarter, as its file takes real blocks.
const DOUBLING_BYTES: usize = 32 << 20;

static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Holds anything whose number grows with the length of a run. The heap stays bounded however many
/// rows there are. If there is no room anywhere, growing unwinds with [`super::OutOfRoom`].
pub struct Column<T: Copy> {
    /// `len` rows are there, in the backing's memory, which has room for `capacity` of them.
    rows: *mut T,
    len: usize,
    capacity: usize,
    backing: Backing<T>,
}

enum Backing<T> {
    /// Only its allocation is used.
    Heap(Vec<T>),
    Scratch(Scratch),
    /// A file of the store. It is read-only, so the column has no capacity and is copied to be changed.
    Stored(#[expect(dead_code, reason = "it keeps the rows mapped")] Mmap),
}

// SAFETY: a column owns its rows as a vector does.
unsafe impl<T: Copy + Send> Send for Column<T> {}
// SAFETY: a shared reference gives only shared references to the rows.
unsafe impl<T: Copy + Sync> Sync for Column<T> {}

impl<T: Copy> Column<T> {
    pub fn new() -> Self {
        Self::with_capacity(0)
    }

    pub fn with_capacity(capacity: usize) -> Self {
        let bytes = capacity * size_of::<T>();
        let is_within_budget = || HEAP_BYTES.load(Relaxed) + bytes <= HEAP_BUDGET_BYTES;
        if bytes <= SMALL_BYTES || bytes <= MEDIUM_BYTES && is_within_budget() {
            HEAP_BYTES.fetch_add(bytes, Relaxed);
            let mut heap = Vec::with_capacity(capacity);
            Self { rows: heap.as_mut_ptr(), len: 0, capacity, backing: Backing::Heap(heap) }
        } else {
            let scratch = Scratch::new(bytes);
            let rows = scratch.map.as_mut_ptr().cast();
            Self { rows, len: 0, capacity, backing: Backing::Scratch(scratch) }
        }
    }

    pub fn filled(row: T, len: usize) -> Self {
        std::iter::repeat_n(row, len).collect()
    }

    #[inline(always)]
    pub fn push(&mut self, row: T) {
        if self.len >= self.capacity {
            self.grow(self.len + 1);
        }
        // SAFETY: there is room for the row.
        unsafe { self.rows.add(self.len).write(row) };
        self.len += 1;
    }

    pub fn extend_from_slice(&mut self, rows: &[T]) {
        self.reserve(rows.len());
        // SAFETY: there is room for them, and they are borrowed from somewhere else.
        unsafe { self.rows.add(self.len).copy_from_nonoverlapping(rows.as_ptr(), rows.len()) };
        self.len += rows.len();
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Writes nothing before the first row that it removes.
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        let Some(mut kept) = self.iter().position(|row| !keep(row)) else { return };
        let rows = &mut **self;
        for index in kept + 1..rows.len() {
            if keep(&rows[index]) {
                rows[kept] = rows[index];
                kept += 1;
            }
        }
        self.truncate(kept);
    }

    pub fn retain_mut(&mut self, mut keep: impl FnMut(&mut T) -> bool) {
        let (rows, mut kept) = (&mut **self, 0);
        for index in 0..rows.len() {
            if keep(&mut rows[index]) {
                rows[kept] = rows[index];
                kept += 1;
            }
        }
        self.truncate(kept);
    }

    #[inline]
    fn reserve(&mut self, added: usize) {
        if self.len + added > self.capacity {
            self.grow(self.len + added);
        }
    }

    #[cold]
    fn grow(&mut self, needed: usize) {
        let step = self.len.min(DOUBLING_BYTES / size_of::<T>()).max(self.len / 4);
        let capacity = needed.max(self.len + step).max(4);
        if let Backing::Scratch(scratch) = &mut self.backing
            && scratch.grow(capacity * size_of::<T>()).is_ok()
        {
            (self.rows, self.capacity) = (scratch.map.as_mut_ptr().cast(), capacity);
        } else {
            let mut moved = Self::with_capacity(capacity);
            moved.extend_from_slice(self);
            *self = moved;
        }
    }

    /// The nameless file that starts with its rows, if it has one.
    pub(super) fn file(&self) -> Option<&File> {
        if let Backing::Scratch(scratch) = &self.backing { scratch.file.as_ref() } else { None }
    }
}

impl<T: Pod> Column<T> {
    /// Most of its time goes on the first touch of each page, so several threads do it.
    pub fn extend_with_zeros(&mut self, added: usize) {
        const PIECE_BYTES: usize = 16 << 20;
        self.reserve(added);
        // SAFETY: there is room for that many more rows, and nothing else refers to it.
        let spare = unsafe {
            let start = self.rows.add(self.len).cast::<MaybeUninit<u8>>();
            std::slice::from_raw_parts_mut(start, added * size_of::<T>())
        };
        let pieces: Vec<_> = spare.chunks_mut(PIECE_BYTES).map(Mutex::new).collect();
        crate::parallel::map(&pieces, |piece| {
            piece.lock().expect("only this thread locks it").fill(MaybeUninit::new(0));
        });
        self.len += added;
    }

    /// Absent if the file does not hold whole rows.
    pub(super) fn stored(map: Mmap) -> Option<Self> {
        let rows = bytemuck::try_cast_slice::<u8, T>(&map).ok()?;
        let (rows, len) = (rows.as_ptr().cast_mut(), rows.len());
        Some(Self { rows, len, capacity: 0, backing: Backing::Stored(map) })
    }
}

impl<T: Copy> Drop for Column<T> {
    fn drop(&mut self) {
        if let Backing::Heap(heap) = &self.backing {
            HEAP_BYTES.fetch_sub(heap.capacity().min(self.capacity) * size_of::<T>(), Relaxed);
        }
    }
}

impl<T: Copy> Deref for Column<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: that many rows have been written there.
        unsafe { std::slice::from_raw_parts(self.rows, self.len) }
    }
}

impl<T: Copy> DerefMut for Column<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        self.reserve(0);
        // SAFETY: the rows are within the capacity, so they are in writable memory.
        unsafe { std::slice::from_raw_parts_mut(self.rows, self.len) }
    }
}

impl<T: Copy> Default for Column<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy> Extend<T> for Column<T> {
    #[inline]
    fn extend<Rows: IntoIterator<Item = T>>(&mut self, rows: Rows) {
        let rows = rows.into_iter();
        self.reserve(rows.size_hint().0);
        rows.for_each(|row| self.push(row));
    }
}

impl<T: Copy> FromIterator<T> for Column<T> {
    #[inline]
    fn from_iter<Rows: IntoIterator<Item = T>>(rows: Rows) -> Self {
        let mut column = Self::new();
        column.extend(rows);
        column
    }
}

impl<'a, T: Copy> IntoIterator for &'a Column<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T: Copy> IntoIterator for &'a mut Column<T> {
    type Item = &'a mut T;
    type IntoIter = std::slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_survive_the_move_from_the_heap_to_a_file() {
        let (mut column, mut vector) = (Column::new(), Vec::new());
        for row in 0..1_000_000u64 {
            column.push(row);
            vector.push(row);
        }
        assert!(matches!(column.backing, Backing::Scratch(_)));
        column.retain(|row| row % 3 != 1);
        vector.retain(|row| row % 3 != 1);
        assert!(*column == *vector);
    }

    #[test]
    fn a_stored_column_is_copied_to_be_changed() {
        let map = memmap2::MmapMut::map_anon(64).unwrap().make_read_only().unwrap();
        let mut column = Column::<u64>::stored(map).unwrap();
        column[1] = 5;
        column.push(6);
        assert_eq!(*column, [0, 5, 0, 0, 0, 0, 0, 0, 6]);
    }
}
