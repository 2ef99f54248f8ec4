//! The command's allocator, which ends with a message where the standard one would abort.

use std::alloc::{GlobalAlloc, Layout, System};

/// The status of any error, which `diff` does not use for a regression.
const STATUS: i32 = 2;
const MESSAGE: &str = "warplens: out of memory; the recording is unharmed. Raise `ulimit -d`, or \
                       read it on a machine with more\n";

#[global_allocator]
static HEAP: Heap = Heap;

struct Heap;

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        // SAFETY: the message is that long, and neither call allocates.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(STATUS);
        }
    }
    block
}

// SAFETY: every request goes to the system's allocator unchanged, under the caller's promises.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { System.realloc(block, layout, bytes) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}
