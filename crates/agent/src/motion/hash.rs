//! Hashes the program's memory, and gives up at a deadline: some memory is very slow to read.

use std::hash::Hasher;

use twox_hash::XxHash3_64;
use warplens_record::now_ns;

const CHUNK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Buffer {
    pub address: usize,
    pub bytes: usize,
}

impl Buffer {
    /// # Safety
    /// The buffer is readable.
    pub unsafe fn hash(self, deadline_ns: u64) -> Option<u64> {
        self.hash_chunks(deadline_ns, |chunk, hasher| {
            // SAFETY: the caller's promise.
            hasher.write(unsafe { std::slice::from_raw_parts(chunk.address as _, chunk.bytes) });
            true
        })
    }

    /// For memory that may have been freed: the kernel reads it, and fails where we would crash.
    pub fn hash_if_mapped(self, deadline_ns: u64) -> Option<u64> {
        let mut copy = vec![0u8; self.bytes.min(CHUNK_BYTES)];
        self.hash_chunks(deadline_ns, |chunk, hasher| {
            let local = libc::iovec { iov_base: copy.as_mut_ptr().cast(), iov_len: chunk.bytes };
            let remote = libc::iovec { iov_base: chunk.address as _, iov_len: chunk.bytes };
            // SAFETY: writes only to `copy`, which is at least as long as the chunk.
            let read = unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) };
            hasher.write(&copy[..chunk.bytes]);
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
