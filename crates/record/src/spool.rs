//! The node-local file whose shared mapping holds the chunks, so that they outlive a kill.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use memmap2::{Advice, MmapOptions, MmapRaw};

use crate::Event;
use crate::frame::{self, Origin};

const MAGIC: u64 = u64::from_le_bytes(*b"WLSPOOL1");
const CHUNK_BYTES: usize = 32 << 10;
const RECORD_BYTES: usize = CHUNK_BYTES - size_of::<ChunkHeader>();
const SEGMENT_BYTES: usize = 8 * CHUNK_BYTES;
const PREFETCH_BYTES: usize = 512;
const MAX_BYTES: usize = 32 << 20;

/// Takes the place of the first chunk.
#[repr(C)]
struct SpoolHeader {
    magic: AtomicU64,
    token: AtomicU64,
    /// Dropped records that the stream does not mention yet.
    lost: AtomicU64,
}

#[repr(C)]
struct ChunkHeader {
    /// 0 while the chunk is free.
    sequence: AtomicU64,
    tid: AtomicU32,
    /// Bytes of whole records.
    committed: AtomicU32,
}

pub struct Spool {
    pub path: PathBuf,
    /// Covers the largest size from the start; only allocated chunks are ever touched.
    map: MmapRaw,
}

pub fn file_name(token: u64) -> String {
    format!("warplens-{token:016x}.spool")
}

impl Spool {
    /// A new spool in shared memory, or else in the temporary directory.
    pub fn create(token: u64) -> Option<Self> {
        [PathBuf::from("/dev/shm"), std::env::temp_dir()]
            .iter()
            .find_map(|directory| Self::create_in(directory, token).ok())
    }

    fn create_in(directory: &Path, token: u64) -> io::Result<Self> {
        let path = std::path::absolute(directory.join(file_name(token)))?;
        let file = options().create_new(true).mode(0o600).open(&path)?;
        let map = allocate(&file, SEGMENT_BYTES)
            .and_then(|()| MmapOptions::new().len(MAX_BYTES).map_raw(&file))
            .inspect_err(|_| drop(fs::remove_file(&path)))?;
        let spool = Self { path, map };
        spool.header().token.store(token, Relaxed);
        spool.header().magic.store(MAGIC, Relaxed);
        Ok(spool)
    }

    /// The spool at `path` and its file, if it is the one that a writer made for this token.
    pub fn open(path: &Path, token: u64) -> Option<(Self, File)> {
        if !path.ends_with(file_name(token)) {
            return None;
        }
        let file = options().open(path).ok()?;
        let map = MmapRaw::map_raw(&file).ok().filter(|map| map.len() >= SEGMENT_BYTES)?;
        let spool = Self { path: path.into(), map };
        let header = spool.header();
        (header.magic.load(Relaxed) == MAGIC && header.token.load(Relaxed) == token)
            .then_some((spool, file))
    }

    fn header(&self) -> &SpoolHeader {
        // SAFETY: the mapping is page-aligned, its first segment exists, and the fields are atomic.
        unsafe { &*self.map.as_ptr().cast() }
    }

    pub fn lost(&self) -> &AtomicU64 {
        &self.header().lost
    }

    /// The next segment's chunks, for a writer that has `held` so far.
    pub fn grow(&self, held: usize) -> Option<impl Iterator<Item = Chunk<'_>>> {
        let first = held + 1;
        let size = (first * CHUNK_BYTES + 1).next_multiple_of(SEGMENT_BYTES);
        if size > self.map.len() {
            return None;
        }
        if size > SEGMENT_BYTES {
            allocate(&options().open(&self.path).ok()?, size).ok()?;
        }
        // One call costs far less than a page fault for each page; an old kernel just refuses it.
        let _ = self.map.advise_range(Advice::PopulateWrite, size - SEGMENT_BYTES, SEGMENT_BYTES);
        Some((first..size / CHUNK_BYTES).map(|index| self.chunk(index)))
    }

    /// Every chunk of a spool from [`Spool::open`].
    pub fn chunks(&self) -> impl Iterator<Item = Chunk<'_>> {
        (1..self.map.len() / CHUNK_BYTES).map(|index| self.chunk(index))
    }

    fn chunk(&self, index: usize) -> Chunk<'_> {
        let start = self.map.as_mut_ptr().wrapping_add(index * CHUNK_BYTES);
        // SAFETY: both callers keep within the mapping and the file; the fields are atomic.
        let header = unsafe { &*start.cast() };
        Chunk { header, records: start.wrapping_add(size_of::<ChunkHeader>()), index: index - 1 }
    }
}

fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).custom_flags(libc::O_NOFOLLOW);
    options
}

/// Reserves the pages now: touching a hole on a full file system would raise `SIGBUS`.
fn allocate(file: &File, size: usize) -> io::Result<()> {
    check_size_limit(size as u64)?;
    let start = (size - SEGMENT_BYTES) as libc::off_t;
    // SAFETY: the descriptor is open.
    match unsafe { libc::posix_fallocate(file.as_raw_fd(), start, SEGMENT_BYTES as libc::off_t) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

/// Growing a file past `ulimit -f` would kill the program with `SIGXFSZ`.
pub fn check_size_limit(size: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if size > limit.rlim_cur { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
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
