//! A part of the spool that one thread fills with records.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::Event;
use crate::frame::{self, Origin};

pub const CHUNK_BYTES: usize = 32 << 10;
const RECORD_BYTES: usize = CHUNK_BYTES - size_of::<ChunkHeader>();
const PREFETCH_BYTES: usize = 512;

#[repr(C)]
struct ChunkHeader {
    /// 0 while the chunk is free.
    sequence: AtomicU64,
    tid: AtomicU32,
    /// Bytes of whole records.
    committed: AtomicU32,
}

/// One thread appends to a chunk; any may read what it has committed.
#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    header: &'a ChunkHeader,
    records: *mut u8,
    /// Counts from 0, in the order in which the spool handed the chunks out.
    pub index: usize,
}

// SAFETY: the pointer is into the spool's mapping, and `committed` orders all access through it.
unsafe impl Send for Chunk<'_> {}

impl Chunk<'_> {
    /// # Safety
    /// `start` is aligned, and leads to [`CHUNK_BYTES`] of a mapping that outlives the chunk.
    pub(super) unsafe fn at(start: *mut u8, index: usize) -> Self {
        // SAFETY: see above; the fields are atomic.
        let header = unsafe { &*start.cast() };
        Self { header, records: start.wrapping_add(size_of::<ChunkHeader>()), index }
    }

    pub fn begin(&self, tid: u32, sequence: u64) {
        self.header.committed.store(0, Relaxed);
        self.header.tid.store(tid, Relaxed);
        self.header.sequence.store(sequence, Release);
    }

    /// Tells a later salvage that nothing here is wanted.
    pub fn clear(&self) {
        self.header.sequence.store(0, Release);
    }

    /// Whether the record fitted. Only the thread that began the chunk calls this.
    #[inline]
    pub fn append(&self, event: &Event) -> bool {
        self.append_with(|space| frame::encode_into(event, space))
    }

    /// The same for whole records that `encode` puts at the start of the space, and measures.
    #[inline(always)]
    pub fn append_with(&self, encode: impl FnOnce(&mut [u8]) -> Option<usize>) -> bool {
        let used = (self.header.committed.load(Relaxed) as usize).min(RECORD_BYTES);
        // SAFETY: the range is inside the chunk, and others read only below `committed`.
        let space =
            unsafe { std::slice::from_raw_parts_mut(self.records.add(used), RECORD_BYTES - used) };
        let Some(size) = encode(space) else { return false };
        self.commit(used + size);
        true
    }

    #[inline(always)]
    fn commit(&self, used: usize) {
        // The thread that drained the chunk still has it in its cache.
        warplens_arch::prepare_to_write(self.records.addr() + used + PREFETCH_BYTES);
        self.header.committed.store(used as u32, Release);
    }

    /// The same for a record that is already encoded, in the low bytes of a number.
    #[inline(always)]
    pub fn append_short(&self, record: u128) -> bool {
        let used = self.header.committed.load(Relaxed);
        let fits = used as usize <= RECORD_BYTES - size_of::<u128>();
        if fits {
            // SAFETY: the bytes are inside the chunk, and others read only below `committed`.
            unsafe {
                self.records.add(used as usize).cast::<u128>().write_unaligned(record.to_le())
            };
            self.commit(used as usize + 1 + usize::from(record as u8));
        }
        fits
    }

    /// 0 for a free chunk.
    pub fn sequence(&self) -> u64 {
        self.header.sequence.load(Acquire)
    }

    /// The committed records after the first `offset` bytes. The chunk must not be begun anew
    /// while they are in use.
    pub fn records_from(&self, offset: u32) -> (Origin, &[u8]) {
        let sequence = self.sequence();
        let used = (self.header.committed.load(Acquire) as usize).min(RECORD_BYTES);
        // SAFETY: the range is inside the chunk, and committed bytes do not change.
        let records = unsafe { std::slice::from_raw_parts(self.records, used) };
        let origin = Origin { tid: self.header.tid.load(Relaxed), sequence, offset };
        (origin, records.get(offset as usize..).unwrap_or_default())
    }
}
