//! Which chunks are free, being filled, or waiting to be written.

use std::collections::VecDeque;

use crate::spool::{Chunk, Spool};

#[derive(Default)]
pub struct Pool {
    all: Vec<Chunk<'static>>,
    free: Vec<Chunk<'static>>,
    /// Oldest first, which keeps each thread's records in order.
    pub full: VecDeque<Chunk<'static>>,
    last_sequence: u64,
}

impl Pool {
    /// An empty chunk for the thread, from a new segment of `spool` if none is free.
    pub fn take(&mut self, spool: Option<&'static Spool>, tid: u32) -> Option<Chunk<'static>> {
        if self.free.is_empty() {
            self.free.extend(spool?.grow(self.all.len())?);
            self.all.extend(&self.free);
        }
        let chunk = self.free.pop()?;
        self.last_sequence += 1;
        chunk.begin(tid, self.last_sequence);
        Some(chunk)
    }

    pub fn release(&mut self, chunk: Chunk<'static>) {
        chunk.clear();
        self.free.push(chunk);
    }

    /// Full and partly filled chunks, oldest first.
    pub fn in_use(&self) -> Vec<Chunk<'static>> {
        let mut chunks = self.all.clone();
        chunks.retain(|chunk| chunk.sequence() != 0);
        chunks.sort_by_key(Chunk::sequence);
        chunks
    }
}
