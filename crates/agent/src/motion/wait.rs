//! Hashes asynchronous copies once the program has waited for them.
//!
//! After any wait the program may know, by ways that we do not follow, that a copy is done, and
//! change its buffer. So a copy is hashed at the very next wait, if that covers it, or never.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplens_record::data::CopyId;

use super::Motion;
use super::hash::Buffer;
use crate::cuda::{Awaited, Call};
use crate::driver::{ContextHandle, Stream, StreamSerial};
use crate::guest::OrLog;

const MAX_UNFINISHED: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub struct Queue {
    context: usize,
    stream: Option<StreamSerial>,
}

impl Queue {
    pub fn new(context: usize, stream: Stream) -> Self {
        Self { context, stream: stream.serial().or_log("identify a stream") }
    }

    fn is(self, other: Self) -> bool {
        self.stream.is_some() && self == other
    }
}

pub fn current_context() -> usize {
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

impl Motion {
    pub(super) fn wait(&self, call: &Call, target: Awaited, proceed: &dyn Fn()) {
        let (contents, last) = (&self.contents, self.contents.last_copy());
        proceed();
        if !call.succeeded() || !self.pending.any() {
            return;
        }
        // The queue that the call waited for, or none for all, and the last copy that is done there.
        let (context, nothing) = (current_context(), (None, CopyId(0)));
        let (queue, last) = match target {
            Awaited::Context(Some(other)) if other.0 != context => nothing,
            Awaited::Context(_) => (None, last),
            Awaited::Stream(stream) => (Some(Queue::new(context, stream)), last),
            Awaited::Event(event) => {
                let recorded = self.pending.events.lock().get(&event).copied();
                recorded.map_or(nothing, |(queue, last)| (Some(queue), last))
            }
        };
        let is_done = |copy: &Unfinished| {
            copy.id <= last && queue.map_or(copy.queue.context == context, |q| q.is(copy.queue))
        };
        for copy in self.pending.take().into_iter().filter(is_done) {
            let hash = contents.hash(|deadline_ns| copy.buffer.hash_if_mapped(deadline_ns));
            match copy.is_upload {
                // What the device got is known only if the buffer held it all along.
                true => contents.record(copy.id, hash.filter(|_| hash == copy.before), None),
                false => contents.record(copy.id, hash, copy.before),
            }
        }
    }

    /// Remembers which copies a wait for this event will cover.
    pub(super) fn note_event(&self, call: &Call, event: usize) {
        if let Some(stream) =
            call.stream.filter(|_| self.pending.any() && !self.cuda.captures.any())
        {
            let state = (Queue::new(current_context(), stream), self.contents.last_copy());
            self.pending.events.lock().insert(event, state);
        }
    }
}
