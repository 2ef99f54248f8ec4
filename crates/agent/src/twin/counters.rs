//! Brings a context's counters back to the host.
//!
//! A twin adds to shards on the device. A small kernel after it sums and clears them, and writes the
//! totals to host memory, where they are found later. So no launch waits, and reading them takes no
//! driver call. The probes' buffers, if they have any, are copied out just before.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use warplens_probe::{LaunchParameter, collect};
use warplens_record::CallId;

use super::build::{DURING_CAPTURE, Twin};
use super::pool::{BUFFER_BYTES, Buffer, Need, Piece, Pool, Use};
use super::{Reason, cache, report};
use crate::cuda::context::Context;
use crate::cuda::driver::{self, Function, Module, StreamId};
use crate::cuda::launch::Launch;
use crate::session::Session;

const SHARDS: std::ops::RangeInclusive<usize> = 16..=512;
/// Marks a total that has not arrived: an arbitrary value, unlike any count or likely maximum.
const AWAITED: u64 = 0x8d3f_61c5_b7a2_e49b;
/// How long a launch waits for earlier ones to give memory back, once no more can be had.
const MEMORY_PATIENCE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Counters {
    collector: OnceLock<Result<Function, Reason>>,
    pool: Mutex<Pool>,
    pending: Mutex<Vec<Pending>>,
}

struct Pending {
    call: CallId,
    twin: Arc<Twin>,
    /// Absent if the twin counts them.
    blocks: Option<u64>,
    /// The totals, then this many words of the probes' buffers.
    piece: Piece,
    memory_words: usize,
    used: Use,
}

/// The memory for one launch: shards, then the probes' buffers. No lock is held meanwhile, as a
/// launch can block.
pub struct Lease<'a> {
    counters: &'a Counters,
    twin: &'a Arc<Twin>,
    launch: &'a Launch<'a>,
    stream: StreamId,
    memory: Option<(Buffer, Piece)>,
    pub parameter: LaunchParameter,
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

    /// `sample` is the share of blocks to probe.
    pub fn lease<'a>(
        &'a self,
        twin: &'a Arc<Twin>,
        launch: &'a Launch,
        stream: StreamId,
        sample: Option<u32>,
    ) -> Result<Lease<'a>, Reason> {
        let (layout, call) = (&twin.layout, launch.call);
        let shard_bytes = (8 * layout.slots).next_multiple_of(32);
        let shards =
            1 << (BUFFER_BYTES / shard_bytes).clamp(*SHARDS.start(), *SHARDS.end()).ilog2();
        let memory_words = layout.memory_words(launch.shape.blocks());
        let need = Need {
            device_bytes: shards * shard_bytes + 8 * memory_words,
            host_words: layout.total_words() + memory_words,
            stream,
        };
        let (buffer, piece) = self.take(need, launch)?;
        let parameter = LaunchParameter {
            counters: buffer.address,
            shard_mask: shards as u32 - 1,
            shard_bytes: shard_bytes as u32,
            sample_share: sample.unwrap_or(u32::MAX),
            sample_seed: twox_hash::XxHash3_64::oneshot(&call.id.0.to_le_bytes()) as u32,
            memory: buffer.address + (shards * shard_bytes) as u64,
        };
        Ok(Lease { counters: self, twin, launch, stream, memory: Some((buffer, piece)), parameter })
    }

    fn take(&self, need: Need, launch: &Launch) -> Result<(Buffer, Piece), Reason> {
        let session = launch.call.session;
        let take = || self.pool.lock().take(need);
        let grow = || {
            let mut pool = self.pool.lock();
            pool.grow(need, launch.stream).map(|()| pool.take(need))
        };
        let after_harvest = || {
            self.harvest(session);
            take()
        };
        if let Some(memory) = take().or_else(after_harvest) {
            return Ok(memory);
        }
        match session.cuda.captures.outside(grow).ok_or(DURING_CAPTURE)? {
            Ok(memory) => memory.ok_or_else(|| "there was no memory for its counters".into()),
            Err(reason) => {
                session.record_overhead(|| self.wait(session, MEMORY_PATIENCE));
                take().ok_or(reason)
            }
        }
    }

    /// Records the totals that have arrived, and returns how many have not.
    pub fn harvest(&self, session: &Session) -> usize {
        let has_arrived = |pending: &mut Pending| {
            let totals = &pending.piece.words()[..pending.twin.layout.total_words()];
            totals.iter().all(|word| word.load(Ordering::Acquire) != AWAITED)
        };
        let mut pending = self.pending.lock();
        for Pending { call, twin, blocks, piece, memory_words, used } in
            pending.extract_if(.., has_arrived)
        {
            let total_words = twin.layout.total_words();
            let words: Vec<_> = piece.words()[..total_words + memory_words]
                .iter()
                .map(|word| word.load(Ordering::Relaxed))
                .collect();
            used.end();
            self.pool.lock().return_piece(piece);
            report::launch(session, call, &twin, blocks, words.split_at(total_words));
        }
        pending.len()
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
        let pending = std::mem::take(&mut *self.pending.lock());
        let count = pending.len() as u64;
        // The device may yet write to them.
        std::mem::forget(pending);
        count
    }
}

impl Lease<'_> {
    /// Queues the collection of a launch that has been made.
    pub fn collect(mut self, sampled: bool) -> Use {
        let (Self { twin, launch, parameter, .. }, used) = (&self, Use::new(self.stream));
        let (twin, launch, parameter) = (Arc::clone(twin), *launch, *parameter);
        let (Some((mut buffer, piece)), Some(Ok(collector))) =
            (self.memory.take(), self.counters.collector.get())
        else {
            return used;
        };
        let (totals, memory) = piece.words().split_at(twin.layout.total_words());
        let memory = &memory[..twin.layout.memory_words(launch.shape.blocks())];
        totals.iter().for_each(|word| word.store(AWAITED, Ordering::Release));
        let (slots, address) = (twin.layout.slots as u32, piece.device_address());
        let parameters =
            [(&raw const parameter).cast(), (&raw const slots).cast(), (&raw const address).cast()];
        // SAFETY: the piece stays pending until the collector has run, and those are its parameters.
        let queued = unsafe {
            driver::download_and_clear(memory, parameter.memory, launch.stream).and_then(|()| {
                collector.launch(
                    collect::blocks(slots),
                    collect::THREADS_PER_BLOCK,
                    launch.stream,
                    &parameters,
                )
            })
        };
        // Memory that was not cleared is never used again; the totals will be counted as lost.
        if queued.is_ok() {
            buffer.last = used.clone();
            self.counters.pool.lock().return_buffer(buffer);
        }
        let (blocks, memory_words) = ((!sampled).then(|| launch.shape.blocks()), memory.len());
        self.counters.pending.lock().push(Pending {
            call: launch.call.id,
            twin,
            blocks,
            piece,
            memory_words,
            used: used.clone(),
        });
        used
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if let Some((buffer, piece)) = self.memory.take() {
            let mut pool = self.counters.pool.lock();
            pool.return_buffer(buffer);
            pool.return_piece(piece);
        }
    }
}
