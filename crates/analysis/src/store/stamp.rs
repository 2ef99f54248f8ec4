//! Tells without reading a file whether anything has happened to it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    bytes: u64,
    modified: (i64, i64),
    /// No program can set this time back.
    changed: (i64, i64),
    inode: u64,
    /// A crash of the machine may lose a file's contents and keep its times.
    boot: String,
}

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        let file = fs::metadata(path)?;
        Ok(Self {
            bytes: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
            inode: file.ino(),
            boot: fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default(),
        })
    }

    /// The part that is the same on every host that shares the file.
    pub fn contents(&self) -> (u64, (i64, i64)) {
        (self.bytes, self.modified)
    }
}
