//! A file of the writing thread, which has a descriptor table of its own.
//!
//! Its number may also be that of one of the program's files. So it never goes through the C
//! library, where sanitizers and I/O profilers keep one table of descriptors for the whole process.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::{pwrite, retry_on_intr};
use rustix::process::{Resource, getrlimit};

pub struct PrivateFile(ManuallyDrop<OwnedFd>);

impl PrivateFile {
    /// Fails if the file exists.
    pub fn create(path: &Path, mode: u32) -> io::Result<Self> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(Self(ManuallyDrop::new(rustix::fs::open(path, flags, Mode::from_raw_mode(mode))?)))
    }

    pub fn write_all_at(&self, mut bytes: &[u8], mut offset: u64) -> io::Result<()> {
        while !bytes.is_empty() {
            match retry_on_intr(|| pwrite(self, bytes, offset))? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => (bytes, offset) = (&bytes[written..], offset + written as u64),
            }
        }
        Ok(())
    }
}

impl AsFd for PrivateFile {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsRawFd for PrivateFile {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

impl Drop for PrivateFile {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours, and is not used again.
        unsafe { rustix::io::close(self.as_raw_fd()) };
    }
}

/// The size to which `ulimit -f` lets a file grow.
pub fn size_limit() -> u64 {
    getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}

/// Growing a file past the limit would raise `SIGXFSZ`.
pub fn check_size_limit(size: u64) -> io::Result<()> {
    if size > size_limit() { Err(io::Error::from_raw_os_error(libc::EFBIG)) } else { Ok(()) }
}
