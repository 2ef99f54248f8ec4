//! The agent's heap, which is not the program's.
//!
//! The program may call us from inside `malloc`: from a signal handler, or from a wrapper of its own.
//! Its leak checks and memory statistics should not count our memory either.
//!
//! A forked child starts a new heap, as the old one may be halfway through a change. Holding its
//! lock across the fork would deadlock with the locks that the program's own fork handlers take.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Mutex, PoisonError};

use dlmalloc::Dlmalloc;

use super::Presence;

type Heap = Mutex<Dlmalloc>;

/// Each block starts with the address of its heap, padded to the block's alignment.
pub struct Allocator;

/// Null before a process's first allocation.
static CURRENT: AtomicPtr<Heap> = AtomicPtr::new(null_mut());

/// A signal handler must be turned away while its thread holds the heap's lock.
#[inline(always)]
fn with_heap<T>(work: impl FnOnce(&mut Dlmalloc, *const Heap) -> T) -> Option<T> {
    let presence = Presence::of_this_thread();
    let was_inside = presence.set_inside(true);
    let result = current()
        .or_else(start_heap)
        .map(|heap| work(&mut heap.lock().unwrap_or_else(PoisonError::into_inner), heap));
    presence.set_inside(was_inside);
    result
}

#[inline(always)]
fn current() -> Option<&'static Heap> {
    // SAFETY: the pointer is null or leads to a heap that is never freed.
    unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
}

#[cold]
fn start_heap() -> Option<&'static Heap> {
    static IS_READY_FOR_FORKS: AtomicBool = AtomicBool::new(false);
    extern "C" fn leave_to_parent() {
        CURRENT.store(null_mut(), Ordering::Release);
    }
    let mut blocks = Dlmalloc::new();
    // SAFETY: the heap is put in a block of its own, and the handler is a plain function.
    unsafe {
        let heap = blocks.malloc(size_of::<Heap>(), align_of::<Heap>()).cast::<Heap>();
        (!heap.is_null()).then(|| heap.write(Mutex::new(blocks)))?;
        let _ = CURRENT.compare_exchange(null_mut(), heap, Ordering::AcqRel, Ordering::Acquire);
        if !IS_READY_FOR_FORKS.swap(true, Ordering::Relaxed) {
            libc::pthread_atfork(None, None, Some(leave_to_parent));
        }
    }
    current()
}

fn header_bytes(layout: Layout) -> usize {
    layout.align().max(size_of::<*const Heap>())
}

/// The part after the header, of the block that `allocate` gives for a size and an alignment.
///
/// # Safety
/// `allocate` returns null or such a block.
#[inline(always)]
unsafe fn new_block(
    layout: Layout,
    allocate: unsafe fn(&mut Dlmalloc, usize, usize) -> *mut u8,
) -> *mut u8 {
    let header = header_bytes(layout);
    // SAFETY: the block has room for the header, and is aligned for it.
    let block = with_heap(|blocks, heap| unsafe {
        let block = allocate(blocks, header + layout.size(), header);
        (!block.is_null()).then(|| {
            block.cast::<*const Heap>().write(heap);
            block.add(header)
        })
    });
    block.flatten().unwrap_or(null_mut())
}

// SAFETY: a block goes back only to the heap that gave it, with the size and alignment that it had.
// One from before a fork is left as it is.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        unsafe { new_block(layout, Dlmalloc::malloc) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        unsafe { new_block(layout, Dlmalloc::calloc) }
    }

    unsafe fn dealloc(&self, old: *mut u8, layout: Layout) {
        let header = header_bytes(layout);
        // SAFETY: see above.
        with_heap(|blocks, heap| unsafe {
            let block = old.sub(header);
            if block.cast::<*const Heap>().read() == heap {
                blocks.free(block, header + layout.size(), header);
            }
        });
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        let header = header_bytes(layout);
        // SAFETY: see above. The header moves with the contents.
        unsafe {
            let block = old.sub(header);
            let resized = with_heap(|blocks, heap| {
                (block.cast::<*const Heap>().read() == heap)
                    .then(|| blocks.realloc(block, header + layout.size(), header, header + bytes))
            });
            match resized.flatten() {
                Some(new) if new.is_null() => new,
                Some(new) => new.add(header),
                None => {
                    let new = self.alloc(Layout::from_size_align_unchecked(bytes, layout.align()));
                    if !new.is_null() {
                        new.copy_from_nonoverlapping(old, bytes.min(layout.size()));
                    }
                    new
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_alignment_and_contents_as_it_grows() {
        let layout = Layout::from_size_align(100, 256).unwrap();
        // SAFETY: each block is used within its size, and is given back with its layout.
        unsafe {
            let block = Allocator.alloc_zeroed(layout);
            assert_eq!((block.addr() % 256, block.add(99).read()), (0, 0));
            block.add(99).write(7);
            let grown = Allocator.realloc(block, layout, 1 << 20);
            assert_eq!((grown.addr() % 256, grown.add(99).read()), (0, 7));
            Allocator.dealloc(grown, Layout::from_size_align(1 << 20, 256).unwrap());
        }
    }
}
