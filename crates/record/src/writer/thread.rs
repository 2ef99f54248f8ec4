//! What the current thread holds of the spool: the chunk that it is filling, and its open call.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;

use super::Writer;
use crate::spool::{Chunk, OpenCall};
use crate::without_signals;

type Held = Cell<Option<(&'static Writer, Chunk<'static>)>>;
type Claimed = Cell<Option<(&'static Writer, Option<&'static OpenCall>)>>;

thread_local! {
    // They have no destructors, so they still work in exit handlers.
    static HELD: Held = const { Cell::new(None) };
    static CLAIMED: Claimed = const { Cell::new(None) };
}

/// Leads to the thread's chunk without another search for its variables. It cannot leave the thread.
#[derive(Clone, Copy)]
pub struct ChunkHolder(*const Held);

impl ChunkHolder {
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
    ChunkHolder::of_this_thread().chunk_of(writer)
}

pub fn hold(writer: &'static Writer, chunk: Chunk<'static>) {
    HELD.set(Some((writer, chunk)));
    release_at_exit();
}

#[inline]
pub fn open_call(writer: &'static Writer) -> Option<&'static OpenCall> {
    match CLAIMED.get() {
        Some((owner, slot)) if std::ptr::eq(owner, writer) => slot,
        _ => claim_open_call(writer),
    }
}

#[cold]
fn claim_open_call(writer: &'static Writer) -> Option<&'static OpenCall> {
    let (tid, slots) = (tid(), &writer.spool.header().open_calls);
    let slot = slots.iter().filter(|_| writer.is_ours()).find(|slot| slot.try_claim(tid));
    CLAIMED.set(Some((writer, slot)));
    release_at_exit();
    slot
}

fn release_at_exit() {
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
        // A signal handler that recorded now would wait for a lock that its own thread holds.
        without_signals(hand_back);
        if let Some((writer, Some(slot))) = CLAIMED.take()
            && writer.is_ours()
        {
            slot.release();
        }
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
