//! The *hush*: a storm's first untimed stretch, in which all of CUPTI's records are off.
//!
//! CUPTI 13.0 gets out of a launch's way only the first time that all its records are switched off.
//! So nothing is timed in a hush, not even a checkpoint, and it lasts for as long as it can. In
//! place of a checkpoint, the agent waits a few microseconds for the stream to finish. That shows two
//! things: the GPU has kept up, so no launch has stalled; and by the `gauge`, the kernels take as long
//! as they did. Once either fails the hush ends, and the next launch is timed and shows any stall.

use std::mem::ManuallyDrop;

use warplens_record::{CallId, Event, now_ns};

use super::checkpoints::STRIDE;
use super::gauge::Gauge;
use super::pace::Beat;
use crate::cuda::{Arrival, Cuda};
use crate::driver::{Marker, Stream};
use crate::guest::{OrLog, debug};

/// A GPU that needs longer than this to finish has not kept up.
const MAX_WAIT_NS: u64 = 200_000;

pub struct Hush {
    stream: Stream,
    /// It is never destroyed, as its context may have ended by the time that the hush does.
    marker: ManuallyDrop<Marker>,
    launches: u64,
    gauge: Gauge,
    has_failed: bool,
}

impl Hush {
    pub fn new(cuda: &Cuda, first: Arrival) -> Option<Self> {
        let marker = cuda.captures.outside(Marker::new)?.or_log("make an event for a storm")?;
        let (stream, gauge) = (first.stream?, Gauge::default());
        Some(Self {
            stream,
            marker: ManuallyDrop::new(marker),
            launches: 0,
            gauge,
            has_failed: false,
        })
    }

    /// Whether a launch that is about to be made may belong to it.
    #[inline]
    pub fn admits(&mut self, cuda: &Cuda, launch: Arrival, beat: Beat) -> bool {
        match beat {
            _ if self.has_failed || launch.stream != Some(self.stream) => false,
            Beat::Regular => true,
            // The analysis then sees that the GPU was idle in the pause.
            Beat::Late => self.wait(cuda, CallId(launch.call.0 - 1)).is_some(),
            Beat::Broken => false,
        }
    }

    /// Comes straight after each of its launches.
    #[inline]
    pub fn follow(&mut self, cuda: &Cuda, launch: CallId) {
        self.launches += 1;
        if self.launches.is_multiple_of(STRIDE) {
            self.has_failed = !self.wait(cuda, launch).is_some_and(|ns| self.gauge.accepts(ns));
        }
    }

    /// How long the stream took to finish the launches up to `after`. Absent if it did not keep up.
    #[cold]
    fn wait(&self, cuda: &Cuda, after: CallId) -> Option<u64> {
        let start_ns = now_ns();
        let poll = || {
            self.marker.place(self.stream).or_log("mark a storm's stream")?;
            while !self.marker.is_reached() {
                if now_ns() - start_ns > MAX_WAIT_NS {
                    debug!("the GPU has not kept up with {after:?}");
                    return None;
                }
            }
            Some(now_ns() - start_ns)
        };
        let waited_ns = cuda.captures.outside(poll)??;
        cuda.sink.record(Event::KeptUp { after });
        Some(waited_ns)
    }
}
