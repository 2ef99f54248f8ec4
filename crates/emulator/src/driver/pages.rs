//! The host's pages behind virtual memory management.

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED, c_int};

use super::{Error, Status};

/// A range of the host's addresses, which is unmapped when this is dropped.
pub struct Pages {
    start: u64,
    bytes: u64,
}

impl Pages {
    /// Zeroed memory that [`Self::alias`] can show at other addresses.
    pub fn shared(bytes: u64) -> Result<Self, Error> {
        Self::new(0, bytes, libc::PROT_READ | libc::PROT_WRITE, MAP_SHARED)
    }

    /// Addresses with no memory behind them, at `hint` if that range is free.
    pub fn reserve(hint: u64, bytes: u64, alignment: u64) -> Result<Self, Error> {
        let exact = Self::new(hint, bytes, libc::PROT_NONE, MAP_PRIVATE)?;
        if exact.start.is_multiple_of(alignment) {
            return Ok(exact);
        }
        drop(exact);
        let padded = bytes.checked_add(alignment).ok_or(Error::OUT_OF_MEMORY)?;
        let mut pages = Self::new(0, padded, libc::PROT_NONE, MAP_PRIVATE)?;
        let start = pages.start.next_multiple_of(alignment);
        let before = Self { start: pages.start, bytes: start - pages.start };
        let after = Self { start: start + bytes, bytes: alignment - before.bytes };
        (pages.start, pages.bytes) = (start, bytes);
        drop((before, after));
        Ok(pages)
    }

    fn new(hint: u64, bytes: u64, protection: c_int, sharing: c_int) -> Result<Self, Error> {
        let flags = sharing | MAP_ANONYMOUS | MAP_NORESERVE;
        // SAFETY: without `MAP_FIXED`, the kernel picks addresses that nothing uses.
        let start = unsafe { libc::mmap(hint as *mut _, bytes as usize, protection, flags, -1, 0) };
        Error::OUT_OF_MEMORY.unless(start != MAP_FAILED)?;
        Ok(Self { start: start as u64, bytes })
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn holds(&self, address: u64, bytes: u64) -> bool {
        bytes <= self.bytes && address.wrapping_sub(self.start) <= self.bytes - bytes
    }

    /// Shows the first `bytes` of some [shared](Self::shared) memory at `address` in these pages.
    pub fn alias(&self, address: u64, bytes: u64, memory: &Self) -> Status {
        Error::INVALID_VALUE.unless(self.holds(address, bytes) && bytes <= memory.bytes)?;
        let (from, to) = (memory.start as *mut _, address as *mut libc::c_void);
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: the target lies in these pages, and an old size of 0 leaves the source mapped.
        let result = unsafe { libc::mremap(from, 0, bytes as usize, flags, to) };
        Error::OUT_OF_MEMORY.unless(result != MAP_FAILED)
    }

    /// Takes the memory away from a part of these pages, and keeps the addresses reserved.
    pub fn clear(&self, address: u64, bytes: u64) -> Status {
        Error::INVALID_VALUE.unless(self.holds(address, bytes))?;
        let flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        // SAFETY: the range lies in these pages, to which no Rust reference points.
        let result =
            unsafe { libc::mmap(address as *mut _, bytes as usize, libc::PROT_NONE, flags, -1, 0) };
        Error::OUT_OF_MEMORY.unless(result != MAP_FAILED)
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if self.bytes > 0 {
            // SAFETY: this value owns the range.
            unsafe { libc::munmap(self.start as *mut _, self.bytes as usize) };
        }
    }
}
