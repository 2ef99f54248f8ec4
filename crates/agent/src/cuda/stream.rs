//! Numbers the program's streams, and records each once.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use warplens_record::{DeviceStream, Event, StreamId, StreamKind};

use super::{Call, Cuda};
use crate::driver::{ContextHandle, Stream, StreamSerial};
use crate::guest::OrLog;

pub struct Streams {
    ids: Mutex<FxHashMap<StreamSerial, StreamId>>,
    /// Changes whenever a handle may have come to stand for another stream. It starts from a number
    /// that no parent process has reached.
    generation: AtomicU64,
}

/// The streams that a thread has used, which it finds again without a lock or a driver call.
struct Remembered {
    generation: u64,
    ids: FxHashMap<Key, StreamId>,
}

/// A default stream has the same handle in every context, so its key has the context too.
type Key = (Stream, Option<ContextHandle>);

thread_local! {
    /// The stream of the thread's last call, with the generation at that time.
    static LATEST: Cell<Option<(u64, Key, StreamId)>> = const { Cell::new(None) };
    static REMEMBERED: RefCell<Remembered> =
        const { RefCell::new(Remembered { generation: 0, ids: HashMap::with_hasher(FxBuildHasher) }) };
}

impl Default for Streams {
    fn default() -> Self {
        Self { ids: Mutex::default(), generation: warplens_record::now_ns().into() }
    }
}

impl Streams {
    /// Makes every thread forget which stream each handle stands for.
    pub fn outdate(&self) {
        self.generation.fetch_add(1, Ordering::Relaxed);
    }
}

/// Forgets first: once the driver returns, another thread may be given the same handle.
pub fn destroy(call: &Call) {
    call.cuda.streams.outdate();
}

impl Cuda {
    /// The id of a stream that is not being captured. Absent if the driver does not know it.
    #[inline(always)]
    pub(super) fn stream_id(&self, stream: Stream) -> Option<StreamId> {
        let generation = self.streams.generation.load(Ordering::Relaxed);
        let key = (stream, stream.is_default().then(|| self.contexts.distinguish()).flatten());
        match LATEST.get() {
            Some((then, latest, id)) if (then, latest) == (generation, key) => Some(id),
            _ => {
                self.recall(generation, key).inspect(|&id| LATEST.set(Some((generation, key, id))))
            }
        }
    }

    #[inline(never)]
    fn recall(&self, generation: u64, key @ (stream, _): Key) -> Option<StreamId> {
        let recall = |remembered: &RefCell<Remembered>| {
            let mut remembered = remembered.borrow_mut();
            if std::mem::replace(&mut remembered.generation, generation) != generation {
                remembered.ids.clear();
            }
            if let Some(&id) = remembered.ids.get(&key) {
                return Some(id);
            }
            self.look_up(stream).inspect(|&id| _ = remembered.ids.insert(key, id))
        };
        // The thread's variables are gone by the time its exit handlers run.
        REMEMBERED.try_with(recall).unwrap_or_else(|_| self.look_up(stream))
    }

    #[cold]
    fn look_up(&self, stream: Stream) -> Option<StreamId> {
        let serial = stream.serial().or_log("identify a stream")?;
        let id = match self.streams.ids.lock().entry(serial) {
            Entry::Occupied(known) => return Some(*known.get()),
            Entry::Vacant(new) => *new.insert(StreamId(self.sink.next_id())),
        };
        let context = stream.context().or_log("find a stream's context");
        let device = context.and_then(|context| self.device_of(Some(context)));
        let number = self.tracer().and_then(|tracer| tracer.stream_number(stream.handle()));
        let kind = stream.kind().or_log("read a stream's flags").unwrap_or(StreamKind::Unknown);
        self.sink.record(Event::Stream(DeviceStream { id, device, number, kind }));
        Some(id)
    }
}
