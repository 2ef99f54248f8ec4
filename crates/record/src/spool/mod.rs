//! The node-local file whose shared mapping holds the chunks, so that they outlive a kill.
//!
//! The file has its whole size from the start, as holes. Its process fills those in as it needs
//! chunks, which takes no descriptor, and holds a lock on it for as long as it lives.

mod chunk;
mod open_call;

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU32, AtomicU64};
use std::time::UNIX_EPOCH;

use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::fs::FlockOperation;
use rustix::process::{Flock, FlockType};

use self::chunk::CHUNK_BYTES;
pub use self::chunk::Chunk;
pub use self::open_call::OpenCall;
use crate::Event;
use crate::private_file::{PrivateFile, size_limit};

const MAGIC: u64 = u64::from_le_bytes(*b"WLSPOOL1");
const SEGMENT_BYTES: usize = 8 * CHUNK_BYTES;
pub const MAX_BYTES: usize = 32 << 20;
pub const MAX_CHUNKS: usize = MAX_BYTES / CHUNK_BYTES;
/// No machine's pages are smaller.
const PAGE_BYTES: usize = 4096;

/// Takes the place of the first chunk. A field that is 0 is unknown.
#[repr(C)]
pub struct SpoolHeader {
    magic: AtomicU64,
    token: AtomicU64,
    /// Dropped records that the stream does not mention yet.
    pub lost: AtomicU64,
    /// Why they were dropped, as an `errno`.
    pub loss_error: AtomicI32,
    /// The bytes at the start of the file that are no holes.
    allocated: AtomicU32,
    /// When the process was last known to be alive, and when it exited.
    pub alive_ns: AtomicU64,
    pub end_ns: AtomicU64,
    /// The path of the stream up to a NUL, and the container in which it has that meaning.
    container: AtomicU64,
    stream: [AtomicU8; libc::PATH_MAX as usize],
    pub open_calls: [OpenCall; 440],
}

const _: () = assert!(size_of::<SpoolHeader>() <= CHUNK_BYTES);

pub struct Spool {
    /// Absent if it is plain memory, which ends with the process.
    pub path: Option<PathBuf>,
    map: MmapRaw,
}

pub fn file_name(token: u64) -> String {
    format!("warplens-{token:016x}.spool")
}

pub fn token_of(path: &Path) -> Option<u64> {
    let digits = path.file_name()?.to_str()?.strip_prefix("warplens-")?.strip_suffix(".spool")?;
    u64::from_str_radix(digits, 16).ok()
}

/// Where spools are kept, best first.
pub fn directories() -> [PathBuf; 2] {
    ["/dev/shm".into(), std::env::temp_dir()]
}

/// Where a sweep puts a spool whose stream is gone.
pub fn aside(token: u64) -> PathBuf {
    std::env::temp_dir().join(file_name(token))
}

/// The number of a mount namespace alone would not do, as the next container gets it again.
fn container() -> u64 {
    let namespace = fs::metadata("/proc/self/ns/mnt").map_or(0, |namespace| namespace.ino());
    let birth = fs::metadata("/").ok().and_then(|root| root.created().ok());
    namespace
        ^ birth
            .and_then(|it| it.duration_since(UNIX_EPOCH).ok())
            .map_or(0, |it| it.as_nanos() as u64)
}

impl Spool {
    /// A new spool: in a file if there is room for one, and else in plain memory.
    pub fn create(token: u64) -> io::Result<Self> {
        let in_file = directories().iter().find_map(|place| Self::create_in(place, token).ok());
        in_file.map_or_else(|| Self::new(None, MmapOptions::new().len(MAX_BYTES).map_anon()?), Ok)
    }

    fn create_in(directory: &Path, token: u64) -> io::Result<Self> {
        let bytes = size_limit().min(MAX_BYTES as u64) as usize / SEGMENT_BYTES * SEGMENT_BYTES;
        let path = std::path::absolute(directory.join(file_name(token)))?;
        let file = PrivateFile::create(&path, 0o600)?;
        let prepare = || {
            rustix::fs::fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive)?;
            rustix::fs::ftruncate(&file, bytes as u64)?;
            let map = MmapOptions::new().len(bytes).map_raw(file.as_raw_fd())?;
            Self::new(Some(path.clone()), map)
        };
        let spool = prepare().inspect_err(|_| drop(fs::remove_file(&path)))?;
        spool.header().token.store(token, Relaxed);
        spool.header().magic.store(MAGIC, Release);
        // Closing the file would give up its lock.
        std::mem::forget(file);
        Ok(spool)
    }

    fn new(path: Option<PathBuf>, map: impl Into<MmapRaw>) -> io::Result<Self> {
        let spool = Self { path, map: map.into() };
        spool.allocate(SEGMENT_BYTES).ok_or(io::ErrorKind::StorageFull)?;
        Ok(spool)
    }

    /// The spool at `path` and its file, if it is the one that a writer made for this token.
    pub fn open(path: &Path, token: u64) -> Option<(Self, File)> {
        if !path.ends_with(file_name(token)) {
            return None;
        }
        let mut options = OpenOptions::new();
        let file = options.read(true).write(true).custom_flags(libc::O_NOFOLLOW).open(path).ok()?;
        // Mapping the header of a spool that never got its first segment could raise `SIGBUS`.
        file.metadata().ok().filter(|file| file.blocks() > 0)?;
        let map = MmapRaw::map_raw(&file).ok().filter(|map| map.len() >= SEGMENT_BYTES)?;
        let spool = Self { path: Some(path.into()), map };
        let header = spool.header();
        (header.magic.load(Acquire) == MAGIC && header.token.load(Relaxed) == token)
            .then_some((spool, file))
    }

    /// Whether the process that created the spool in this file still writes to it. The lock sees
    /// through `exec`, the reuse of pids and the pid namespaces of containers.
    pub fn is_in_use(file: &File) -> bool {
        !matches!(rustix::process::fcntl_getlk(file, &Flock::from(FlockType::WriteLock)), Ok(None))
    }

    pub fn header(&self) -> &SpoolHeader {
        // SAFETY: the mapping is page-aligned, its first segment exists, and the fields are atomic.
        unsafe { &*self.map.as_ptr().cast() }
    }

    /// Lets a sweep find the stream, should the process be killed and its recording never read.
    pub fn set_stream(&self, path: &Path) {
        let header = self.header();
        let bytes = header.stream.iter().zip(path.as_os_str().as_bytes());
        bytes.for_each(|(place, &byte)| place.store(byte, Relaxed));
        header.container.store(container(), Release);
    }

    /// Empty if it is not known.
    pub fn stream(&self) -> PathBuf {
        let bytes = self.header().stream.iter().map(|byte| byte.load(Relaxed));
        OsString::from_vec(bytes.take_while(|&byte| byte != 0).collect()).into()
    }

    /// Whether the stream's path means the same to this process as to the one that wrote it.
    pub fn is_from_this_container(&self) -> bool {
        self.header().container.load(Acquire) == container().max(1)
    }

    /// For each call that is open, and has lasted `least_ns`: its thread and its event.
    pub fn unfinished_calls(&self, least_ns: u64) -> impl Iterator<Item = (u32, Event)> {
        let now_ns = self.header().alive_ns.load(Relaxed);
        self.header().open_calls.iter().filter_map(move |call| call.read(now_ns, least_ns))
    }

    /// The next segment's chunks, for a writer that has `held` so far.
    pub fn grow(&self, held: usize) -> Option<impl Iterator<Item = Chunk<'_>>> {
        let first = held + 1;
        let size = (first * CHUNK_BYTES + 1).next_multiple_of(SEGMENT_BYTES);
        if size > SEGMENT_BYTES {
            self.allocate(size)?;
        }
        Some((first..size / CHUNK_BYTES).map(|index| self.chunk(index)))
    }

    /// Has the kernel fill in the segment that ends at `size`. Where the file system is full, that
    /// fails, whereas touching a hole ourselves would raise `SIGBUS`.
    fn allocate(&self, size: usize) -> Option<()> {
        let start = (size <= self.map.len()).then_some(size - SEGMENT_BYTES)?;
        // Before Linux 5.14 there is no such advice, and any system call that writes will do.
        let touch = |page: usize| {
            let last_word = self.map.as_mut_ptr().wrapping_add(page + PAGE_BYTES - 8);
            // SAFETY: both write to a part of the mapping that nothing uses yet.
            unsafe {
                let is_there = libc::syscall(libc::SYS_rt_sigpending, last_word, 8usize) == 0;
                is_there.then(|| last_word.write_bytes(0, 8)).is_some()
            }
        };
        let is_filled = self.map.advise_range(Advice::PopulateWrite, start, SEGMENT_BYTES).is_ok()
            || (start..size).step_by(PAGE_BYTES).all(touch);
        is_filled.then(|| self.header().allocated.store(size as u32, Release))
    }

    pub fn allocated_bytes(&self) -> usize {
        match self.header().allocated.load(Acquire) {
            0 => self.map.len(),
            allocated => self.map.len().min(allocated as usize),
        }
    }

    /// Every chunk of a spool from [`Spool::open`].
    pub fn chunks(&self) -> impl Iterator<Item = Chunk<'_>> {
        let bytes = self.allocated_bytes();
        (1..bytes / CHUNK_BYTES).map(|index| self.chunk(index))
    }

    fn chunk(&self, index: usize) -> Chunk<'_> {
        // SAFETY: both callers keep within the allocated part of the mapping.
        unsafe { Chunk::at(self.map.as_mut_ptr().add(index * CHUNK_BYTES), index - 1) }
    }
}
