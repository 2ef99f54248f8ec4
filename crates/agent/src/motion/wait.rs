//! Hashes asynchronous copies once the program has waited for them.
//!
//! After any wait the program may know, by ways that we do not follow, that a copy is done, and
//! change its buffer. So a copy is hashed at the very next wait, if that covers it, or never.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplens_record::data::CopyId;

use super::contents;
use super::hash::Buffer;
use crate::cuda::driver::{ContextHandle, Stream, StreamId};
use crate::interpose::Call;
use crate::openacc;

const MAX_UNFINISHED: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub struct Queue {
    context: usize,
    stream: Option<StreamId>,
}

impl Queue {
    pub fn new(context: usize, stream: Stream) -> Self {
        Self { context, stream: stream.id().ok() }
    }

    fn of(call: &Call, stream: usize) -> Self {
        Self::new(current_context(), Stream::of(call, call.word(stream)))
    }

    fn is(self, other: Self) -> bool {
        self.stream.is_some() && self == other
    }
}

fn current_context() -> usize {
    ContextHandle::current().map_or(0, |context| context.0)
}

pub struct Unfinished {
    pub id: CopyId,
    pub buffer: Buffer,
    pub queue: Queue,
    pub is_upload: bool,
    /// The buffer's hash when the copy was asked for.
    pub before: Option<u64>,
}

#[derive(Default)]
pub struct Pending {
    any: AtomicBool,
    copies: Mutex<Vec<Unfinished>>,
    /// The queue that each event was last recorded on, and the last copy by then.
    events: Mutex<FxHashMap<usize, (Queue, CopyId)>>,
}

impl Pending {
    pub fn add(&self, copy: Unfinished) {
        let mut copies = self.copies.lock();
        if copies.len() < MAX_UNFINISHED {
            copies.push(copy);
            self.any.store(true, Ordering::Relaxed);
        }
    }

    fn any(&self) -> bool {
        self.any.load(Ordering::Relaxed)
    }

    pub fn forget(&self, is_stale: impl Fn(&Unfinished) -> bool) {
        if self.any() {
            self.copies.lock().retain(|copy| !is_stale(copy));
        }
    }

    fn take(&self) -> Vec<Unfinished> {
        let mut copies = self.copies.lock();
        self.any.store(false, Ordering::Relaxed);
        self.events.lock().clear();
        std::mem::take(&mut copies)
    }
}

/// `scope` gives the queue that the call waited for, or none for all, and the last copy there.
fn wait(call: &Call, scope: impl FnOnce(&Pending, CopyId) -> (Option<Queue>, CopyId)) {
    let (session, contents) = (call.session, &call.session.motion.contents);
    let last = contents.last_copy();
    openacc::around_wait(call);
    if call.status() != Some(0) || !contents.pending.any() {
        return;
    }
    let ((queue, last), context) = (scope(&contents.pending, last), current_context());
    let is_done = |copy: &Unfinished| {
        copy.id <= last && queue.map_or(copy.queue.context == context, |q| q.is(copy.queue))
    };
    for copy in contents.pending.take().into_iter().filter(is_done) {
        let hash = contents.hash(session, |deadline_ns| copy.buffer.hash_if_mapped(deadline_ns));
        match copy.is_upload {
            // What the device got is known only if the buffer held it all along.
            true => contents::record(session, copy.id, hash.filter(|_| hash == copy.before), None),
            false => contents::record(session, copy.id, hash, copy.before),
        }
    }
}

pub fn for_context(call: &Call) {
    wait(call, |_, last| (None, last));
}

/// The context is an argument, and may not be the current one.
pub fn for_given_context(call: &Call) {
    let is_current = [0, current_context()].contains(&call.word(0));
    wait(call, |_, last| (None, if is_current { last } else { CopyId(0) }));
}

pub fn for_stream(call: &Call) {
    wait(call, |_, last| (Some(Queue::of(call, 0)), last));
}

pub fn for_event(call: &Call) {
    wait(call, |pending, _| {
        let recorded = pending.events.lock().get(&call.word(0)).copied();
        recorded.map_or((None, CopyId(0)), |(queue, last)| (Some(queue), last))
    });
}

pub fn record_event(call: &Call, then: fn(&Call)) {
    let contents = &call.session.motion.contents;
    if contents.pending.any() && !call.session.cuda.captures.any() {
        let state = (Queue::of(call, 1), contents.last_copy());
        contents.pending.events.lock().insert(call.word(0), state);
    }
    then(call);
}

/// The program's host functions may change a buffer between its copy and the wait.
pub fn host_function(call: &Call, then: fn(&Call)) {
    if openacc::current_caller().is_none() {
        call.session.motion.contents.pending.forget(|_| true);
    }
    then(call);
}
