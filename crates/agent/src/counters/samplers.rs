//! The two samplers of one context, of which at most one runs. Whoever calls a method that takes a
//! [`Closed`] gate has kept the program out of the driver.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use warplens_record::{Event, now_ns};

use super::access::{BUSY, DeviceLock};
use super::api::{Api, Failure};
use super::cubins::Cubins;
use super::gate::Closed;
use super::metrics::Metrics;
use super::pc_sampling::PcSampling;
use super::pm_sampling::PmSampling;
use super::schedule::Mode;
use super::totals::Totals;
use crate::cuda::{Context, IdleWatch};
use crate::guest::OrLog;
use crate::session::Sink;

const READ_INTERVAL_NS: u64 = 500_000_000;
/// Totals are recorded at intervals that double up to this, which is what a crash can lose.
const MAX_RECORD_INTERVAL_NS: u64 = 60_000_000_000;

pub struct Samplers {
    api: Api,
    sink: &'static Sink,
    pub context: Arc<Context>,
    /// CUPTI writes to a running sampler's memory, so only stopping it may free that.
    stalls: Option<ManuallyDrop<PcSampling>>,
    caches: Option<(PmSampling, Arc<Metrics>)>,
    metrics: Option<Arc<Metrics>>,
    totals: Totals,
    started_ns: u64,
    next_read_ns: u64,
    next_record_ns: u64,
    /// A wait for the device that timed out, and may still be going on.
    idle: IdleWatch,
    _lock: DeviceLock,
}

impl Samplers {
    pub fn new(api: Api, sink: &'static Sink, context: Arc<Context>) -> Result<Self, String> {
        Ok(Self {
            _lock: DeviceLock::take(context.device.uuid).ok_or(BUSY)?,
            api,
            sink,
            context,
            stalls: None,
            caches: None,
            metrics: None,
            totals: Totals::default(),
            started_ns: now_ns(),
            next_read_ns: 0,
            next_record_ns: 0,
            idle: IdleWatch::default(),
        })
    }

    pub fn mode(&self) -> Mode {
        match (&self.stalls, &self.caches) {
            (Some(_), _) => Mode::Stalls,
            (_, Some(_)) => Mode::Caches,
            _ => Mode::Off,
        }
    }

    /// When the caches' turn will have used up its samples.
    pub fn turn_end_ns(&self) -> u64 {
        self.caches.as_ref().map_or(0, |(sampling, _)| sampling.end_ns)
    }

    /// Whether the context's work has finished in time.
    pub fn wait_until_idle(&mut self, _: &Closed, timeout: Duration) -> bool {
        self.idle.wait(self.context.handle, timeout)
    }

    /// Fails if the hardware is busy or forbidden. PM sampling is tried for that, because CUPTI shuts
    /// down when PC sampling is refused. The device must be idle.
    pub fn check_access(&mut self, closed: &Closed) -> Result<(), Failure> {
        match self.start_caches(closed, 0) {
            Err(failure) if failure.is_refusal() => return Err(failure),
            outcome => outcome.and_then(|()| self.stop(closed)).or_log("try PM sampling"),
        };
        Ok(())
    }

    /// The device must be idle.
    pub fn start_stalls(&mut self, _: &Closed) -> Result<(), Failure> {
        let sampling = PcSampling::start(self.api, self.context.handle, self.sink)?;
        self.sink.record(Event::StallSampling { dropped: 0 });
        self.stalls = Some(ManuallyDrop::new(sampling));
        self.put_off_tending();
        Ok(())
    }

    /// The device must be idle. The turn is expected to last `duration_ns`.
    pub fn start_caches(&mut self, _: &Closed, duration_ns: u64) -> Result<(), Failure> {
        let device = self.context.device.ordinal;
        let metrics = match &self.metrics {
            Some(metrics) => metrics.clone(),
            None => self.metrics.insert(Metrics::choose(self.api, device)?.into()).clone(),
        };
        self.caches = Some((PmSampling::start(self.api, &metrics, device, duration_ns)?, metrics));
        self.next_read_ns = 0;
        Ok(())
    }

    /// The device must be idle.
    pub fn stop(&mut self, _: &Closed) -> Result<(), Failure> {
        if let Some(sampling) = self.stalls.take() {
            ManuallyDrop::into_inner(sampling).stop(&mut self.totals, self.sink)?;
        }
        self.caches.take().map_or(Ok(()), |(sampling, metrics)| sampling.stop(&metrics, self.sink))
    }

    /// Whether [`Self::tend`] is due.
    pub fn need_tending(&self) -> bool {
        let is_overdue = self.caches.as_ref().is_some_and(|(sampling, _)| sampling.is_overdue());
        (self.stalls.is_some() || is_overdue) && now_ns() > self.next_read_ns
    }

    pub fn put_off_tending(&mut self) {
        self.next_read_ns = now_ns() + READ_INTERVAL_NS;
    }

    /// Keeps CUPTI's buffers from overflowing. The device may be busy.
    pub fn tend(&mut self, _: &Closed) -> Result<(), Failure> {
        if let Some(sampling) = &mut self.stalls {
            sampling.read(&mut self.totals, self.sink)?;
        }
        self.caches.as_mut().map_or(Ok(()), |(sampling, _)| sampling.pause())
    }

    pub fn record_if_due(&mut self, cubins: &Cubins) {
        if now_ns() > self.next_record_ns {
            self.record(cubins);
        }
    }

    pub fn record(&mut self, cubins: &Cubins) {
        self.totals.record(self.sink, cubins);
        self.next_record_ns = now_ns() + (now_ns() - self.started_ns).min(MAX_RECORD_INTERVAL_NS);
    }
}
