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

    /// At most a page, valid until the NVTX call returns.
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

    /// The same for a string of `wchar_t`.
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
