//! Reads through the program's pointers without crashing on a wild one.

use std::ffi::c_void;

/// No machine's pages are smaller.
const PAGE_BYTES: usize = 4096;

/// Remembers pages that were readable, as asking the kernel costs more than a whole range.
pub struct Memory([usize; 128]);

impl Memory {
    pub const fn new() -> Self {
        Self([usize::MAX; _])
    }

    #[inline(always)]
    fn is_readable(&mut self, address: usize) -> bool {
        let page = address / PAGE_BYTES;
        let known = &mut self.0[page % self.0.len()];
        if *known != page && kernel_can_read(page * PAGE_BYTES) {
            *known = page;
        }
        *known == page
    }

    /// The bytes, if they lie in one page that is known to be readable. Asks the kernel nothing.
    #[inline(always)]
    pub fn peek<const N: usize>(&self, address: usize) -> Option<[u8; N]> {
        let page = address / PAGE_BYTES;
        (self.0[page % self.0.len()] == page && address % PAGE_BYTES <= PAGE_BYTES - N)
            // SAFETY: the page is readable.
            .then(|| unsafe { (address as *const [u8; N]).read() })
    }

    /// The bytes at an address, at most a page of them, valid until the NVTX call returns.
    #[inline(always)]
    pub fn bytes<'a>(&mut self, address: usize, length: usize) -> Option<&'a [u8]> {
        let last = address.checked_add(length.checked_sub(1).filter(|&n| n < PAGE_BYTES)?)?;
        (self.is_readable(address) && self.is_readable(last))
            // SAFETY: the bytes lie in at most two pages, and both are readable.
            .then(|| unsafe { std::slice::from_raw_parts(address as *const u8, length) })
    }

    /// A C string without its terminator, valid until the NVTX call returns.
    #[inline(always)]
    pub fn narrow<'a>(&mut self, address: usize) -> Option<&'a [u8]> {
        let mut next = address;
        while self.is_readable(next) {
            let rest = PAGE_BYTES - next % PAGE_BYTES;
            // SAFETY: this page is readable, as were those from `address` up to it.
            unsafe {
                let length = libc::strnlen(next as *const _, rest);
                next += length;
                if length < rest {
                    return Some(std::slice::from_raw_parts(address as *const u8, next - address));
                }
            }
        }
        None
    }

    /// A string of `wchar_t` without its terminator, valid until the NVTX call returns.
    pub fn wide<'a>(&mut self, address: usize) -> Option<&'a [u8]> {
        let mut next = address;
        while self.bytes(next, 4)? != [0; 4] {
            next += 4;
        }
        // SAFETY: each character has just been read.
        Some(unsafe { std::slice::from_raw_parts(address as *const u8, next - address) })
    }
}

/// The kernel reads the new signal mask before it finds that the operation is unknown.
#[cold]
fn kernel_can_read(page: usize) -> bool {
    let (operation, old_mask, mask_bytes) = (-1, std::ptr::null_mut::<c_void>(), 8usize);
    // SAFETY: the call always fails, and changes nothing.
    page != 0
        && unsafe { libc::syscall(libc::SYS_rt_sigprocmask, operation, page, old_mask, mask_bytes) }
            != 0
        && std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_read_only_if_it_ends_before_an_unreadable_page() {
        let mut pages = memmap2::MmapMut::map_anon(2 << 16).unwrap();
        let end = pages.as_ptr().addr() + (1 << 16);
        pages[(1 << 16) - 8..][..8].copy_from_slice(b"step\0run");
        // SAFETY: the second half of the mapping is not used again.
        assert_eq!(unsafe { libc::mprotect(end as _, 1 << 16, libc::PROT_NONE) }, 0);
        let mut memory = Memory::new();
        assert_eq!(memory.peek::<4>(end - 8), None, "the page is not known yet");
        assert_eq!(memory.narrow(end - 8), Some(&b"step"[..]));
        assert_eq!(memory.peek(end - 8), Some(*b"step"));
        assert_eq!([end - 3, end, 0, usize::MAX].map(|at| memory.narrow(at)), [None; 4]);
        assert_eq!(memory.bytes(end - 3, 4), None);
    }
}
