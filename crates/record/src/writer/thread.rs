//! The chunk that the current thread is filling.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;

use super::Writer;
use crate::spool::Chunk;

type Held = Cell<Option<(&'static Writer, Chunk<'static>)>>;

thread_local! {
    // Has no destructor, so it still works in exit handlers.
    static HELD: Held = const { Cell::new(None) };
}

/// Leads to the thread's chunk without another search for its variables. It cannot leave the thread.
#[derive(Clone, Copy)]
pub struct Hand(*const Held);

impl Hand {
    #[inline(always)]
    pub fn of_this_thread() -> Self {
        Self(HELD.with(std::ptr::from_ref))
    }

    #[inline(always)]
    pub fn chunk_of(self, writer: &Writer) -> Option<Chunk<'static>> {
        // SAFETY: the variable is this thread's, and lasts as long as it does.
        let held = unsafe { &*self.0 }.get();
        held.filter(|(owner, _)| std::ptr::eq(*owner, writer)).map(|(_, chunk)| chunk)
    }
}

#[inline(always)]
pub fn chunk_of(writer: &Writer) -> Option<Chunk<'static>> {
    Hand::of_this_thread().chunk_of(writer)
}

pub fn hold(writer: &'static Writer, chunk: Chunk<'static>) {
    HELD.set(Some((writer, chunk)));
    if let Some(key) = exit_key() {
        // SAFETY: the key exists; the value only has to be non-null for its destructor to run.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
    }
}

/// Queues the thread's chunk to be written, unless it came through `fork` and is the parent's.
pub fn hand_back() {
    if let Some((writer, chunk)) = HELD.take()
        && writer.is_ours()
    {
        super::lock(&writer.pool).full.push_back(chunk);
    }
}

/// Unlike a Rust destructor, a key's runs again when a later destructor records.
fn exit_key() -> Option<libc::pthread_key_t> {
    extern "C" fn at_thread_exit(_: *mut c_void) {
        hand_back();
    }
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    *KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: `key` is valid for writing, and the destructor ignores its argument.
        (unsafe { libc::pthread_key_create(&mut key, Some(at_thread_exit)) } == 0).then_some(key)
    })
}

pub fn tid() -> u32 {
    // SAFETY: takes no arguments and cannot fail. The wrapper function needs glibc 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}
