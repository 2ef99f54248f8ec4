//! Reads memory that may be another thread's or another process's.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

/// The kernel copies this much at a time, which never crosses into another page.
const BLOCK_BYTES: usize = 512;

pub trait Memory {
    fn read_into(&self, address: usize, bytes: &mut [u8]) -> Option<()>;

    #[inline(always)]
    fn array<const BYTES: usize>(&self, address: usize) -> Option<[u8; BYTES]> {
        let mut bytes = [0; BYTES];
        self.read_into(address, &mut bytes).map(|()| bytes)
    }

    #[inline(always)]
    fn word(&self, address: usize) -> Option<usize> {
        self.array(address).map(usize::from_ne_bytes)
    }

    /// Absent if it is null.
    #[inline(always)]
    fn pointer(&self, address: usize) -> Option<usize> {
        self.word(address).filter(|&pointer| pointer != 0)
    }

    #[inline(always)]
    fn int(&self, address: usize) -> Option<i32> {
        self.array(address).map(i32::from_ne_bytes)
    }

    fn bytes(&self, address: usize, count: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.read_into(address, &mut bytes).map(|()| bytes)
    }

    /// A C string, cut short at 200 bytes.
    fn text(&self, address: usize) -> Option<String> {
        let bytes = (0..200).map(|at| self.array(address.wrapping_add(at)).map(|[byte]| byte));
        let bytes: Option<Vec<_>> = bytes.take_while(|&byte| byte != Some(0)).collect();
        Some(String::from_utf8_lossy(&bytes?).into())
    }
}

/// Plain loads.
pub struct Direct(());

impl Direct {
    /// # Safety
    /// Every address that is read through it is that of live memory.
    pub unsafe fn new() -> Self {
        Self(())
    }
}

impl Memory for Direct {
    #[inline(always)]
    fn read_into(&self, address: usize, bytes: &mut [u8]) -> Option<()> {
        // SAFETY: the promise made to `new`.
        unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(address as *const u8, bytes.len()) };
        Some(())
    }
}

/// A process's memory, copied by the kernel, which fails where a load would crash. It keeps what it
/// has read, so it serves for one moment.
pub struct Snapshot {
    pid: u32,
    blocks: RefCell<FxHashMap<usize, [u8; BLOCK_BYTES]>>,
}

impl Snapshot {
    pub fn of(pid: u32) -> Self {
        Self { pid, blocks: RefCell::default() }
    }

    fn block(&self, start: usize) -> Option<[u8; BLOCK_BYTES]> {
        let mut block = [0; BLOCK_BYTES];
        let local = libc::iovec { iov_base: block.as_mut_ptr().cast(), iov_len: BLOCK_BYTES };
        let remote = libc::iovec { iov_base: start as _, iov_len: BLOCK_BYTES };
        // SAFETY: writes only to the block.
        let read = unsafe { libc::process_vm_readv(self.pid as i32, &local, 1, &remote, 1, 0) };
        (read == BLOCK_BYTES as isize).then_some(block)
    }
}

impl Memory for Snapshot {
    fn read_into(&self, mut address: usize, mut bytes: &mut [u8]) -> Option<()> {
        let mut blocks = self.blocks.borrow_mut();
        while !bytes.is_empty() {
            let (start, within) = (address - address % BLOCK_BYTES, address % BLOCK_BYTES);
            let block = match blocks.entry(start) {
                std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
                std::collections::hash_map::Entry::Vacant(new) => new.insert(self.block(start)?),
            };
            let part = bytes.split_off_mut(..bytes.len().min(BLOCK_BYTES - within))?;
            part.copy_from_slice(&block[within..within + part.len()]);
            address += part.len();
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_reads_across_blocks_and_fails_where_nothing_is_mapped() {
        let data: Vec<u8> = (0..2000).map(|at| (at % 251) as u8).collect();
        let memory = Snapshot::of(std::process::id());
        assert_eq!(memory.bytes(data.as_ptr().addr(), data.len()), Some(data));
        assert_eq!(memory.text(c"name".as_ptr().addr()).as_deref(), Some("name"));
        assert_eq!([memory.word(8), memory.word(usize::MAX - 3)], [None; 2]);
    }
}
