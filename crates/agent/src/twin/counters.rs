//! A context's counter memory.
//!
//! A twin adds to shards on the device. A small kernel after it sums and clears them, and writes the
//! totals to host memory, where they are found later. So no launch waits, and reading them takes no
//! driver call.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplens_probe::{LaunchParameter, collect};
use warplens_record::{CallId, Counts, Event};

use super::build::{DURING_CAPTURE, Twin};
use super::{Reason, cache};
use crate::cuda::context::Context;
use crate::cuda::driver::{self, Function, Module, SharedWords, Stream, StreamId};
use crate::cuda::launch::Launch;
use crate::session::Session;

const SHARDS: std::ops::RangeInclusive<usize> = 16..=512;
/// Device memory for each stream that has probed work under way, and the most such streams.
const SHARD_BUFFER_BYTES: usize = 2 << 20;
const MAX_SHARD_BUFFERS: usize = 64;
/// Host memory grows by this many words, up to 64 MiB.
const SLAB_WORDS: usize = 1 << 15;
const MAX_HOST_WORDS: usize = 8 << 20;
/// Marks a total that has not arrived. Counters are far from it, on either side of zero.
const AWAITED: u64 = 1 << 63;

#[derive(Default)]
pub struct Counters {
    collector: OnceLock<Result<Function, Reason>>,
    pool: Mutex<Pool>,
}

#[derive(Default)]
struct Pool {
    shards: Vec<Shards>,
    shard_buffers: usize,
    /// By length, a power of two.
    totals: FxHashMap<usize, Vec<Totals>>,
    host_words: usize,
    pending: Vec<Pending>,
}

struct Shards {
    address: u64,
    bytes: usize,
    last: Use,
}

/// A piece of a slab.
struct Totals {
    slab: Arc<SharedWords>,
    words: std::ops::Range<usize>,
}

struct Pending {
    call: CallId,
    twin: Arc<Twin>,
    /// Absent if the twin counts them.
    blocks: Option<u64>,
    totals: Totals,
    is_done: Arc<AtomicBool>,
}

/// A launch's hold on some memory.
#[derive(Clone)]
pub struct Use {
    stream: StreamId,
    is_done: Arc<AtomicBool>,
}

impl Use {
    /// Work in the same stream comes after it anyway.
    pub fn is_over_for(&self, stream: StreamId) -> bool {
        self.stream == stream || self.is_done.load(Ordering::Relaxed)
    }
}

/// The memory for one launch. No lock is held meanwhile, as a launch can block.
pub struct Lease<'a> {
    counters: &'a Counters,
    slots: usize,
    stream: StreamId,
    memory: Option<(Shards, Totals)>,
}

fn shard_bytes(slots: usize) -> usize {
    (8 * slots).next_multiple_of(32)
}

impl Counters {
    /// Loads the collecting kernel, which waits for the device.
    pub fn prepare(&self, session: &Session, context: &Context) -> Result<(), Reason> {
        let load = || {
            let module = Module::load(&cache::compile(session, context, collect::PTX, None)?);
            module
                .and_then(|module| module.function(collect::KERNEL))
                .map_err(|failure| failure.to_string())
        };
        self.collector.get_or_init(load).clone().map(drop)
    }

    pub fn lease(
        &self,
        session: &Session,
        slots: usize,
        stream: Stream,
        id: StreamId,
    ) -> Result<Lease<'_>, Reason> {
        let mut pool = self.pool.lock();
        let (bytes, length) = (shard_bytes(slots) * SHARDS.start(), slots.next_power_of_two());
        let free = |pool: &Pool| {
            pool.shards
                .iter()
                .position(|shards| shards.bytes >= bytes && shards.last.is_over_for(id))
        };
        let has_totals =
            |pool: &Pool| pool.totals.get(&length).is_some_and(|free| !free.is_empty());
        if free(&pool).is_none() || !has_totals(&pool) {
            pool.harvest(session);
        }
        if free(&pool).is_none() || !has_totals(&pool) {
            // The capture gate comes before the pool in the order of locks.
            drop(pool);
            let grown = session.cuda.captures.outside(|| {
                let mut pool = self.pool.lock();
                if free(&pool).is_none() {
                    pool.add_shards(bytes, stream, id)?;
                }
                if !has_totals(&pool) {
                    pool.add_totals(length)?;
                }
                Ok::<_, Reason>(pool)
            });
            pool = grown.ok_or(DURING_CAPTURE)??;
        }
        let shards = free(&pool).map(|index| pool.shards.swap_remove(index));
        let memory = shards.zip(pool.totals.get_mut(&length).and_then(Vec::pop));
        Ok(Lease { counters: self, slots, stream: id, memory })
    }

    /// Records the totals that have arrived, and returns how many have not.
    pub fn harvest(&self, session: &Session) -> usize {
        self.pool.lock().harvest(session)
    }

    /// Gives up once nothing has arrived for that long.
    pub fn wait(&self, session: &Session, patience: Duration) {
        let (mut left, mut progress) = (self.harvest(session), Instant::now());
        while left > 0 && progress.elapsed() < patience {
            std::thread::sleep(Duration::from_micros(200));
            let before = std::mem::replace(&mut left, self.harvest(session));
            progress = if left < before { Instant::now() } else { progress };
        }
    }

    /// Returns how many launches' totals were still awaited.
    pub fn abandon(&self) -> u64 {
        let pending = std::mem::take(&mut self.pool.lock().pending);
        let count = pending.len() as u64;
        // The device may yet write to them.
        std::mem::forget(pending);
        count
    }
}

fn no_memory(cause: impl std::fmt::Display) -> Reason {
    format!("there was no memory for its counters: {cause}")
}

impl Pool {
    fn add_shards(&mut self, bytes: usize, stream: Stream, id: StreamId) -> Result<(), Reason> {
        if self.shard_buffers == MAX_SHARD_BUFFERS {
            return Err(no_memory("too many streams were busy"));
        }
        let bytes = bytes.next_multiple_of(SHARD_BUFFER_BYTES);
        let address = driver::allocate_zeroed(bytes, stream).map_err(no_memory)?;
        self.shard_buffers += 1;
        self.shards.push(Shards {
            address,
            bytes,
            last: Use { stream: id, is_done: Arc::default() },
        });
        Ok(())
    }

    fn add_totals(&mut self, length: usize) -> Result<(), Reason> {
        let words = length.max(SLAB_WORDS);
        if self.host_words + words > MAX_HOST_WORDS {
            return Err(no_memory("too many launches were queued"));
        }
        let slab = Arc::new(SharedWords::new(words).map_err(no_memory)?);
        self.host_words += words;
        let pieces = (0..words)
            .step_by(length)
            .map(|start| Totals { slab: slab.clone(), words: start..start + length });
        self.totals.entry(length).or_default().extend(pieces);
        Ok(())
    }

    fn release(&mut self, totals: Totals) {
        self.totals.entry(totals.words.len()).or_default().push(totals);
    }

    fn harvest(&mut self, session: &Session) -> usize {
        let has_arrived = |pending: &mut Pending| {
            pending
                .totals
                .first(pending.twin.layout.slots)
                .iter()
                .all(|word| word.load(Ordering::Acquire) != AWAITED)
        };
        for Pending { call, twin, blocks, totals, is_done } in
            self.pending.extract_if(.., has_arrived).collect::<Vec<_>>()
        {
            let sums: Vec<_> = totals
                .first(twin.layout.slots)
                .iter()
                .map(|word| word.load(Ordering::Relaxed))
                .collect();
            let probed_blocks = blocks.unwrap_or_else(|| twin.layout.sampled_blocks(&sums));
            session.record(Event::Counts(Counts {
                call,
                sites: twin.sites,
                probed_blocks,
                values: twin.layout.decode(&sums),
            }));
            is_done.store(true, Ordering::Relaxed);
            self.release(totals);
        }
        self.pending.len()
    }
}

impl Totals {
    fn first(&self, count: usize) -> &[AtomicU64] {
        &self.slab.words()[self.words.start..][..count]
    }
}

impl Lease<'_> {
    pub fn parameter(&self, sample: Option<u32>, call: CallId) -> LaunchParameter {
        let (address, bytes) =
            self.memory.as_ref().map_or((0, 0), |(shards, _)| (shards.address, shards.bytes));
        let shards = (bytes / shard_bytes(self.slots)).clamp(1, *SHARDS.end());
        LaunchParameter {
            counters: address,
            shard_mask: (1 << shards.ilog2()) - 1,
            shard_bytes: shard_bytes(self.slots) as u32,
            sample_share: sample.unwrap_or(u32::MAX),
            sample_seed: twox_hash::XxHash3_64::oneshot(&call.0.to_le_bytes()) as u32,
        }
    }

    /// Queues the collection of a launch that has been made.
    pub fn collect(
        mut self,
        launch: &Launch,
        twin: &Arc<Twin>,
        parameter: &LaunchParameter,
        sampled: bool,
    ) -> Use {
        let used = Use { stream: self.stream, is_done: Arc::default() };
        let (Some((shards, totals)), Some(Ok(collector))) =
            (self.memory.take(), self.counters.collector.get())
        else {
            return used;
        };
        totals.first(self.slots).iter().for_each(|word| word.store(AWAITED, Ordering::Release));
        let (slots, address) =
            (self.slots as u32, totals.slab.device_address + 8 * totals.words.start as u64);
        let parameters = [
            std::ptr::from_ref(parameter).cast(),
            (&raw const slots).cast(),
            (&raw const address).cast(),
        ];
        // SAFETY: those are the collector's three parameters.
        let queued = unsafe {
            collector.launch(
                collect::blocks(slots),
                collect::THREADS_PER_BLOCK,
                launch.stream,
                &parameters,
            )
        };

        let mut pool = self.counters.pool.lock();
        // Shards that were not cleared are never used again; the totals will be counted as lost.
        pool.shards.extend(queued.is_ok().then(|| Shards { last: used.clone(), ..shards }));
        let blocks = (!sampled).then(|| launch.shape.blocks());
        pool.pending.push(Pending {
            call: launch.call.id,
            twin: twin.clone(),
            blocks,
            totals,
            is_done: used.is_done.clone(),
        });
        used
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if let Some((shards, totals)) = self.memory.take() {
            let mut pool = self.counters.pool.lock();
            pool.shards.push(shards);
            pool.release(totals);
        }
    }
}
