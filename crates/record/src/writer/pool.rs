//! Which chunks are free, being filled, or waiting to be written, and what recording threads have
//! asked of the writing thread.

use std::collections::VecDeque;

use crate::spool::{Chunk, MAX_CHUNKS, Spool};

pub struct Pool {
    all: Vec<Chunk<'static>>,
    free: Vec<Chunk<'static>>,
    /// Oldest first, which keeps each thread's records in order.
    pub full: VecDeque<Chunk<'static>>,
    last_sequence: u64,
    /// For the writing thread's next pass.
    pub request: Request,
    /// How many passes it has begun, and how many it has completed.
    pub passes_begun: u64,
    pub passes_done: u64,
}

#[derive(Default)]
pub struct Request {
    pub is_awaited: bool,
    /// A thread has found no free chunk, so a full one is to be dropped if it cannot be written.
    pub needs_chunk: bool,
    /// Chunks that are partly filled are to be written too.
    pub wants_all: bool,
    pub wants_sweep: bool,
    /// Records that are in no chunk, each with its thread.
    pub records: Vec<(u32, Vec<u8>)>,
}

impl Pool {
    pub fn new() -> Self {
        Self {
            all: Vec::new(),
            free: Vec::new(),
            // A thread hands its chunk back as it exits, when it should not allocate.
            full: VecDeque::with_capacity(MAX_CHUNKS),
            last_sequence: 0,
            request: Request::default(),
            passes_begun: 0,
            passes_done: 0,
        }
    }

    /// An empty chunk for the thread, from a new segment of `spool` if none is free.
    pub fn take(&mut self, spool: &'static Spool, tid: u32) -> Option<Chunk<'static>> {
        if self.free.is_empty() {
            self.free.extend(spool.grow(self.all.len())?);
            self.all.extend(&self.free);
        }
        let chunk = self.free.pop()?;
        self.last_sequence += 1;
        chunk.begin(tid, self.last_sequence);
        Some(chunk)
    }

    /// Frees the oldest full chunk.
    pub fn release_oldest(&mut self) {
        self.free.extend(self.full.pop_front().inspect(Chunk::clear));
    }

    /// Full and partly filled chunks, oldest first.
    pub fn in_use(&self) -> Vec<Chunk<'static>> {
        let mut chunks = self.all.clone();
        chunks.retain(|chunk| chunk.sequence() != 0);
        chunks.sort_by_key(Chunk::sequence);
        chunks
    }
}
