//! Brings a context's counters back to the host.
//!
//! A twin adds to shards on the device. A small kernel after it sums and clears them, and writes the
//! totals to host memory, where they are found later. So no launch waits, and reading them takes no
//! driver call. The probes' buffers, if they have any, are copied out just before.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use warplens_probe::{LaunchParameter, collect};
use warplens_record::LossKind;

use super::Prober;
use super::launch::Part;
use super::load::DURING_CAPTURE;
use super::pool::{BUFFER_BYTES, Demand, DeviceBuffer, HostSlice, LastUse, Pool};
use super::{ContextState, Reason, report};
use crate::cuda::Context;
use crate::driver::{self, Function, Module, Stream, StreamSerial};
use crate::guest::OrLog;
use crate::session::Sink;

const SHARDS: std::ops::RangeInclusive<usize> = 16..=512;
/// Marks a total that has not arrived: an arbitrary value, unlike any count or likely maximum.
const AWAITED: u64 = 0x8d3f_61c5_b7a2_e49b;
/// How long a launch waits for earlier ones to give memory back, once no more can be had.
const MEMORY_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Counters {
    collector: OnceLock<Result<Function, Reason>>,
    pool: Mutex<Pool>,
    pending: Mutex<Vec<Pending>>,
}

struct Pending {
    parts: Vec<Part>,
    piece: HostSlice,
    used: LastUse,
}

/// The memory for one launch: each part's shards, then its probes' buffers. No lock is held
/// meanwhile, as a launch can block.
pub struct Lease<'a> {
    counters: &'a Counters,
    parts: &'a [Part],
    stream: Stream,
    stream_id: StreamSerial,
    memory: Option<(DeviceBuffer, HostSlice)>,
    pub parameters: Vec<LaunchParameter>,
}

/// How many words a part's totals take, and its probes' buffers.
fn host_words(part: &Part) -> (usize, usize) {
    (part.twin.layout.total_words(), part.twin.layout.memory_words(part.blocks))
}

/// Each part with its totals and its probes' buffers.
fn share_out<'a>(
    parts: &'a [Part],
    piece: &'a HostSlice,
) -> impl Iterator<Item = (&'a Part, &'a [AtomicU64], &'a [AtomicU64])> {
    parts.iter().scan(piece.words(), |rest, part| {
        let (totals, memory) = host_words(part);
        Some((part, rest.split_off(..totals)?, rest.split_off(..memory)?))
    })
}

impl Counters {
    pub fn of(context: &Context) -> &Self {
        &ContextState::of(context).counters
    }

    /// Loads the collecting kernel, which waits for the device.
    pub fn prepare(&self, collector: &[u8]) -> Result<(), Reason> {
        let load = || Module::load(collector).and_then(|module| module.function(collect::KERNEL));
        self.collector.get_or_init(|| load().map_err(|it| it.to_string())).clone().map(drop)
    }

    /// Allocates what the first probed launches will need, as that takes milliseconds.
    pub fn reserve(&self) {
        self.pool.lock().reserve().or_log("reserve memory for counters");
    }

    pub fn lease<'a>(
        &'a self,
        prober: &Prober,
        parts: &'a [Part],
        stream: Stream,
        stream_id: StreamSerial,
    ) -> Result<Lease<'a>, Reason> {
        let mut need = Demand { device_bytes: 0, host_words: 0, stream: stream_id };
        let place = |part: &Part| {
            let shard_bytes = (8 * part.twin.layout.slots).next_multiple_of(32);
            let fitting = BUFFER_BYTES / parts.len() / shard_bytes;
            let shards = 1 << fitting.clamp(*SHARDS.start(), *SHARDS.end()).ilog2();
            let (start, (total_words, memory_words)) = (need.device_bytes, host_words(part));
            need.device_bytes += shards * shard_bytes + (8 * memory_words).next_multiple_of(32);
            need.host_words += total_words + memory_words;
            LaunchParameter {
                counters: start as u64,
                shard_mask: shards as u32 - 1,
                shard_bytes: shard_bytes as u32,
                sample_share: part.sample.unwrap_or(u32::MAX),
                sample_seed: twox_hash::XxHash3_64::oneshot(&part.id.0.to_le_bytes()) as u32,
                memory: (start + shards * shard_bytes) as u64,
            }
        };
        let mut parameters: Vec<_> = parts.iter().map(place).collect();
        let (buffer, piece) = self.take(prober, need, stream)?;
        for parameter in &mut parameters {
            parameter.counters += buffer.address;
            parameter.memory += buffer.address;
        }
        Ok(Lease {
            counters: self,
            parts,
            stream,
            stream_id,
            memory: Some((buffer, piece)),
            parameters,
        })
    }

    fn take(
        &self,
        prober: &Prober,
        need: Demand,
        stream: Stream,
    ) -> Result<(DeviceBuffer, HostSlice), Reason> {
        let take = || self.pool.lock().take(need);
        let grow = || {
            let mut pool = self.pool.lock();
            pool.grow(need, stream).map(|()| pool.take(need))
        };
        let after_harvest = || {
            self.harvest(prober);
            take()
        };
        if let Some(memory) = take().or_else(after_harvest) {
            return Ok(memory);
        }
        match prober.cuda.captures.outside(grow).ok_or(DURING_CAPTURE)? {
            Ok(memory) => memory.ok_or_else(|| "there was no memory for its counters".into()),
            Err(reason) => {
                prober.sink.record_overhead(|| self.wait(prober, MEMORY_TIMEOUT));
                take().ok_or(reason)
            }
        }
    }

    /// Records the totals that have arrived, and returns how many have not.
    pub fn harvest(&self, prober: &Prober) -> usize {
        let has_arrived = |pending: &mut Pending| {
            let mut totals =
                share_out(&pending.parts, &pending.piece).flat_map(|(_, totals, _)| totals);
            totals.all(|word| word.load(Ordering::Acquire) != AWAITED)
        };
        let read = |words: &[AtomicU64]| -> Vec<_> {
            words.iter().map(|word| word.load(Ordering::Relaxed)).collect()
        };
        let mut pending = self.pending.lock();
        for Pending { parts, piece, used } in pending.extract_if(.., has_arrived) {
            used.end();
            for (part, totals, memory) in share_out(&parts, &piece) {
                report::launch(prober, part, &read(totals), &read(memory));
            }
            self.pool.lock().return_piece(piece);
        }
        pending.len()
    }

    /// Records the totals as they arrive, and gives up once none has for that long.
    pub fn wait(&self, prober: &Prober, timeout: Duration) {
        let (mut left, mut progress) = (self.harvest(prober), Instant::now());
        while left > 0 && progress.elapsed() < timeout {
            std::thread::sleep(Duration::from_micros(200));
            let before = std::mem::replace(&mut left, self.harvest(prober));
            progress = if left < before { Instant::now() } else { progress };
        }
    }

    /// Records as lost the totals that are still awaited.
    pub fn abandon(&self, sink: &Sink) {
        let pending = std::mem::take(&mut *self.pending.lock());
        let count = pending.iter().map(|pending| pending.parts.len() as u64).sum();
        // The device may yet write to them.
        std::mem::forget(pending);
        sink.lose(LossKind::Other, "counts of probed launches that never finished", count);
    }
}

impl Lease<'_> {
    /// Queues the collection of a launch that has been made.
    pub fn collect(mut self) -> LastUse {
        let used = LastUse::new(self.stream_id);
        let (Some((mut buffer, piece)), Some(Ok(collector))) =
            (self.memory.take(), self.counters.collector.get())
        else {
            return used;
        };
        let mut is_queued = true;
        for ((part, totals, memory), parameter) in
            share_out(self.parts, &piece).zip(&self.parameters)
        {
            totals.iter().for_each(|word| word.store(AWAITED, Ordering::Release));
            let (slots, address) = (part.twin.layout.slots as u32, piece.device_address(totals));
            let parameters = [
                std::ptr::from_ref(parameter).cast(),
                (&raw const slots).cast(),
                (&raw const address).cast(),
            ];
            // SAFETY: the piece stays pending until the collector has run, and those are its parameters.
            let queued = unsafe {
                driver::download_and_clear(memory, parameter.memory, self.stream).and_then(|()| {
                    collector.launch(
                        collect::blocks(slots),
                        collect::THREADS_PER_BLOCK,
                        self.stream,
                        &parameters,
                    )
                })
            };
            is_queued &= queued.or_log("collect the counters of a launch").is_some();
        }
        // Memory that was not cleared is never used again; the totals will be counted as lost.
        if is_queued {
            buffer.last = used.clone();
            self.counters.pool.lock().return_buffer(buffer);
        }
        self.counters.pending.lock().push(Pending {
            parts: self.parts.to_vec(),
            piece,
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
