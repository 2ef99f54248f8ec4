//! Hashes the program's memory, and gives up at a deadline: some memory is very slow to read.

use std::hash::Hasher;

use twox_hash::XxHash3_64;
use warplens_record::now_ns;

use crate::guest::debug;

const CHUNK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Buffer {
    pub address: usize,
    pub bytes: usize,
}

impl Buffer {
    /// Absent if the deadline passed.
    ///
    /// # Safety
    /// The buffer is readable.
    pub unsafe fn hash(self, deadline_ns: u64) -> Option<u64> {
        self.hash_chunks(deadline_ns, |chunk, hasher| {
            // SAFETY: the caller's promise.
            hasher.write(unsafe { std::slice::from_raw_parts(chunk.address as _, chunk.bytes) });
            true
        })
    }

    /// Hashes memory that may have been freed. The kernel reads it, and fails where a load would crash.
    pub fn hash_if_mapped(self, deadline_ns: u64) -> Option<u64> {
        let mut copy = vec![0u8; self.bytes.min(CHUNK_BYTES)];
        self.hash_chunks(deadline_ns, |chunk, hasher| {
            let local = libc::iovec { iov_base: copy.as_mut_ptr().cast(), iov_len: chunk.bytes };
            let remote = libc::iovec { iov_base: chunk.address as _, iov_len: chunk.bytes };
            // SAFETY: writes only to `copy`, which is at least as long as the chunk.
            let read = unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) };
            hasher.write(&copy[..chunk.bytes]);
            if read < 0 {
                debug!("cannot read a buffer to hash it: {}", std::io::Error::last_os_error());
            }
            read == chunk.bytes as isize
        })
    }

    fn hash_chunks(
        self,
        deadline_ns: u64,
        mut add: impl FnMut(Self, &mut XxHash3_64) -> bool,
    ) -> Option<u64> {
        let mut hasher = XxHash3_64::new();
        let is_whole = (0..self.bytes).step_by(CHUNK_BYTES).all(|offset| {
            let bytes = CHUNK_BYTES.min(self.bytes - offset);
            let chunk = Self { address: self.address.wrapping_add(offset), bytes };
            (offset == 0 || now_ns() < deadline_ns) && add(chunk, &mut hasher)
        });
        is_whole.then(|| hasher.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_agree_and_a_bad_address_or_a_missed_deadline_gives_no_hash() {
        let bytes: Vec<_> = (0..3 * CHUNK_BYTES + 5).map(|index| index as u8).collect();
        let buffer = Buffer { address: bytes.as_ptr().addr(), bytes: bytes.len() };
        let expected = Some(XxHash3_64::oneshot(&bytes));
        // SAFETY: the buffer is that of `bytes`.
        let direct = unsafe { buffer.hash(u64::MAX) };
        assert_eq!([direct, buffer.hash_if_mapped(u64::MAX)], [expected; 2]);
        assert_eq!(buffer.hash_if_mapped(0), None);
        assert_eq!(Buffer { address: 8, bytes: 8 }.hash_if_mapped(u64::MAX), None);
    }
}
