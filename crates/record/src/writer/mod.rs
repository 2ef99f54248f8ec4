//! Records events from any thread of the profiled program. Never panics and never prints.

mod edge;
mod launch;
mod output;
mod pool;
mod thread;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, compiler_fence};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

pub use self::edge::{Blank, Edge, Edges};
pub use self::launch::LaunchTail;
use self::output::Output;
use self::pool::Pool;
pub use self::thread::tid;
use crate::frame::{self, Origin};
use crate::header::Header;
use crate::spool::{Chunk, Spool};
use crate::{Event, NameId, Process, now_ns};

/// One process's stream. A forked child must create its own.
pub struct Writer {
    pid: u32,
    /// Without one, every record is written at once.
    spool: Option<Spool>,
    finished: AtomicBool,
    lost_without_spool: AtomicU64,
    // Locks are taken in this order. `pool` is never held while the stream is written.
    names: Mutex<HashMap<Box<str>, NameId>>,
    output: Mutex<Output>,
    pool: Mutex<Pool>,
}

/// What becomes of a full chunk that cannot be written.
#[derive(Clone, Copy, PartialEq)]
enum OnFailure {
    KeepForLater,
    DropOldest,
}

impl Writer {
    /// Starts a stream in `directory`. The writer is leaked, as threads record until the very end.
    pub fn create(directory: &Path, process: &Process) -> io::Result<&'static Writer> {
        let directory = std::path::absolute(directory)?;
        let pid = std::process::id();
        let token = RandomState::new().hash_one((pid, now_ns()));
        let spool = Spool::create(token);
        let spool_path = spool.as_ref().map_or(Path::new(""), |spool| &spool.path);
        let header = Header {
            process: process.clone(),
            token,
            spool: spool_path.as_os_str().as_bytes().into(),
        };
        let output = header
            .encode()
            .and_then(|bytes| Output::create(directory.join(header.file_name()), &bytes))
            .inspect_err(|_| drop(fs::remove_file(spool_path)))?;
        Ok(Box::leak(Box::new(Writer {
            pid,
            spool,
            finished: AtomicBool::new(false),
            lost_without_spool: AtomicU64::new(0),
            names: Mutex::default(),
            output: Mutex::new(output),
            pool: Mutex::default(),
        })))
    }

    /// Takes no lock and makes no allocation or system call, except when a chunk fills up.
    #[inline]
    pub fn record(&'static self, event: &Event) {
        if !thread::chunk_of(self).is_some_and(|chunk| chunk.append(event)) {
            self.record_in_new_chunk(event);
        }
        // Checked after the append, so that a record that `finish` just missed is still written.
        compiler_fence(SeqCst);
        if self.finished.load(Relaxed) {
            self.write_through();
        }
    }

    /// The id of `text`, which is recorded the first time.
    pub fn intern(&'static self, text: &str) -> NameId {
        let mut names = lock(&self.names);
        if let Some(&id) = names.get(text) {
            return id;
        }
        let id = NameId(names.len() as u32);
        self.record(&Event::Name { id, text: text.into() });
        names.insert(text.into(), id);
        id
    }

    /// Writes the full chunks, and returns how many that were.
    pub fn drain(&self) -> usize {
        let mut full = 0;
        self.with_output(|output| {
            let waiting = lock(&self.pool).full.len();
            self.write_full(output, OnFailure::KeepForLater).map(|()| full = waiting)
        });
        full
    }

    /// Writes everything and ends the stream. Later records are written one by one.
    pub fn finish(&self) {
        self.with_output(|output| {
            if self.finished.swap(true, SeqCst) {
                return Ok(());
            }
            // After a failure the spool stays, for `salvage`.
            self.write_full(output, OnFailure::KeepForLater)?;
            let partly_filled = lock(&self.pool).in_use();
            partly_filled.into_iter().try_for_each(|chunk| output.write_chunk(chunk))?;
            let end = frame::encode(&Event::End { time_ns: now_ns() }).unwrap_or_default();
            output.write_frame(Origin::direct(thread::tid()), &end)?;
            self.spool.as_ref().map_or(Ok(()), |spool| fs::remove_file(&spool.path))
        });
    }

    #[cold]
    fn record_in_new_chunk(&'static self, event: &Event) {
        thread::hand_back();
        if !self.is_ours() {
            return;
        }
        if let Some(chunk) = self.take_chunk() {
            thread::hold(self, chunk);
            if chunk.append(event) {
                return;
            }
        }
        // The record is larger than a chunk, or other threads hold them all.
        let written = self.with_output(|output| {
            let record = frame::encode(event).ok_or(io::ErrorKind::InvalidData)?;
            self.write_full(output, OnFailure::KeepForLater)?;
            output.write_frame(Origin::direct(thread::tid()), &record)
        });
        if !written {
            self.lost().fetch_add(1, Relaxed);
        }
    }

    fn take_chunk(&'static self) -> Option<Chunk<'static>> {
        let take = || lock(&self.pool).take(self.spool.as_ref(), thread::tid());
        take().or_else(|| {
            self.with_output(|output| self.write_full(output, OnFailure::DropOldest));
            take()
        })
    }

    /// Writes this thread's records at once.
    #[cold]
    pub fn write_through(&self) {
        self.with_output(|output| {
            self.write_full(output, OnFailure::KeepForLater)?;
            thread::chunk_of(self).map_or(Ok(()), |chunk| output.write_chunk(chunk))
        });
    }

    fn write_full(&self, output: &mut Output, on_failure: OnFailure) -> io::Result<()> {
        // Counted first, so that busy threads cannot keep one drain going for ever.
        let waiting = lock(&self.pool).full.len();
        for _ in 0..waiting {
            let Some(chunk) = lock(&self.pool).full.front().copied() else { break };
            let written = output.write_chunk(chunk);
            if written.is_ok() || on_failure == OnFailure::DropOldest {
                self.lost().fetch_add(output.forget(chunk), Relaxed);
                let mut pool = lock(&self.pool);
                pool.full.pop_front();
                pool.release(chunk);
            }
            written?;
        }
        let lost = self.lost().load(Relaxed);
        if lost > 0 {
            output.write_frame(Origin::direct(thread::tid()), &frame::lost_record(lost))?;
            self.lost().fetch_sub(lost, Relaxed);
        }
        Ok(())
    }

    /// Whether `write` ran and succeeded.
    fn with_output(&self, write: impl FnOnce(&mut Output) -> io::Result<()>) -> bool {
        if !self.is_ours() {
            return false;
        }
        let mut output = lock(&self.output);
        let result = write(&mut output);
        output.close();
        result.is_ok()
    }

    fn lost(&self) -> &AtomicU64 {
        self.spool.as_ref().map_or(&self.lost_without_spool, Spool::lost)
    }

    /// False in a forked child, where the locks may be held by threads that no longer exist.
    fn is_ours(&self) -> bool {
        self.pid == std::process::id()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
