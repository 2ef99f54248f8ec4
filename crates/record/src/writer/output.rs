//! Appends frames to the stream file.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::frame::{self, Origin};
use crate::spool::{Chunk, check_size_limit};

pub struct Output {
    path: PathBuf,
    length: u64,
    /// Open only within one drain, as the program may close or reuse any descriptor.
    file: Option<File>,
    /// By chunk index: how many of its bytes the stream has.
    written: Vec<u32>,
    buffer: Vec<u8>,
}

impl Output {
    pub fn create(path: PathBuf, header: &[u8]) -> io::Result<Self> {
        check_size_limit(header.len() as u64)?;
        File::create_new(&path)?
            .write_all_at(header, 0)
            .inspect_err(|_| drop(std::fs::remove_file(&path)))?;
        let length = header.len() as u64;
        Ok(Self { path, length, file: None, written: Vec::new(), buffer: Vec::new() })
    }

    /// Writes the whole frame or nothing.
    pub fn write_frame(&mut self, origin: Origin, records: &[u8]) -> io::Result<()> {
        self.buffer.clear();
        frame::push_frame(&mut self.buffer, origin, records);
        let length = self.length + self.buffer.len() as u64;
        check_size_limit(length)?;
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(OpenOptions::new().write(true).open(&self.path)?),
        };
        file.write_all_at(&self.buffer, self.length)
            .inspect_err(|_| drop(file.set_len(self.length)))?;
        self.length = length;
        Ok(())
    }

    /// Writes what the stream lacks of the chunk.
    pub fn write_chunk(&mut self, chunk: Chunk) -> io::Result<()> {
        let (origin, records) = chunk.records_from(*self.written(chunk));
        if !records.is_empty() {
            self.write_frame(origin, records)?;
            *self.written(chunk) += records.len() as u32;
        }
        Ok(())
    }

    /// Forgets a chunk that is about to be reused, and counts its unwritten records.
    pub fn forget(&mut self, chunk: Chunk) -> u64 {
        let written = std::mem::take(self.written(chunk));
        frame::records(chunk.records_from(written).1).count() as u64
    }

    pub fn close(&mut self) {
        self.file = None;
    }

    fn written(&mut self, chunk: Chunk) -> &mut u32 {
        if self.written.len() <= chunk.index {
            self.written.resize(chunk.index + 1, 0);
        }
        &mut self.written[chunk.index]
    }
}
