//! CUPTI's PM sampling. The whole device's performance counters are read at a fixed interval, and
//! the analysis gives each sample to the kernel that ran in it.

use std::ffi::CStr;
use std::mem::offset_of;

use memmap2::MmapMut;
use warplens_record::{Timed, now_ns};

use super::api::{Api, Failure, OUT_OF_MEMORY};
use super::metrics::Metrics;
use crate::guest::{OrLog, debug};
use crate::session::Sink;

const MIN_INTERVAL_NS: u64 = 20_000;
/// A turn has no more than these. CUPTI decodes all its samples at once, into an image that takes
/// 28 KB for each, and discards those that do not fit.
const MAX_SAMPLES: u64 = 4096;
const HARDWARE_BUFFER_BYTES: usize = 128 << 20;
const DISABLE: &CStr = c"cuptiPmSamplingDisable";
const OVERFLOWED: &str =
    "Some samples of hit rates and occupancy are missing, as CUPTI's buffer was full";

pub struct PmSampling {
    api: Api,
    sampler: usize,
    device: u32,
    /// Unlike a vector, a mapping that is refused does not abort the program.
    image: MmapMut,
    is_running: bool,
    /// When it will have taken all the samples that are wanted.
    pub end_ns: u64,
}

/// The fields of `CUpti_PmSampling_SetConfig_Params`.
#[repr(C)]
struct Configuration {
    sampler: usize,
    bytes: usize,
    image: *const u8,
    hardware_buffer_bytes: usize,
    interval_ns: u64,
    trigger: u32,
    append_mode: u32,
}

/// The fields of `CUpti_PmSampling_DecodeData_Params`.
#[repr(C)]
struct Decode {
    sampler: usize,
    image: *mut u8,
    bytes: usize,
    stop_reason: u32,
    has_overflowed: u8,
}

impl PmSampling {
    /// The interval is long enough for the samples to cover `duration_ns`.
    pub fn start(
        api: Api,
        metrics: &Metrics,
        device: u32,
        duration_ns: u64,
    ) -> Result<Self, Failure> {
        // SAFETY: the fields are a device and a place for the handle.
        let [_, sampler] = unsafe { api.call(c"cuptiPmSamplingEnable", [device as usize, 0]) }?;
        let interval_ns = (duration_ns / MAX_SAMPLES).max(MIN_INTERVAL_NS);
        debug!("counters are read every {interval_ns} ns");
        let image = configure(api, sampler, metrics, interval_ns)
            .and_then(|image| control(api, sampler, c"cuptiPmSamplingStart").map(|()| image))
            .inspect_err(|_| _ = control(api, sampler, DISABLE).or_log("end sampling"))?;
        let end_ns = now_ns() + interval_ns * MAX_SAMPLES;
        Ok(Self { api, sampler, device, image, is_running: true, end_ns })
    }

    pub fn is_overdue(&self) -> bool {
        self.is_running && now_ns() > self.end_ns
    }

    /// Takes no more samples.
    pub fn pause(&mut self) -> Result<(), Failure> {
        let was_running = std::mem::take(&mut self.is_running);
        if was_running { control(self.api, self.sampler, c"cuptiPmSamplingStop") } else { Ok(()) }
    }

    /// Records the samples, and frees the hardware.
    pub fn stop(mut self, metrics: &Metrics, sink: &Sink) -> Result<(), Failure> {
        let recorded = match self.pause().and_then(|()| self.record(metrics, sink)) {
            Err(Failure { status: OUT_OF_MEMORY, .. }) => {
                sink.notice(OVERFLOWED);
                Ok(())
            }
            outcome => outcome,
        };
        control(self.api, self.sampler, DISABLE).and(recorded)
    }

    fn record(&mut self, metrics: &Metrics, sink: &Sink) -> Result<(), Failure> {
        let Self { api, sampler, device, .. } = *self;
        let (image, bytes) = (self.image.as_mut_ptr(), self.image.len());
        let decode = Decode { sampler, image, bytes, stop_reason: 0, has_overflowed: 0 };
        let (image, unpadded) = (image.expose_provenance(), offset_of!(Decode, has_overflowed) + 1);
        // SAFETY: those are the fields of each function's struct, with zeros for results.
        let (decoded, [.., count]) = unsafe {
            (
                api.call_unpadded(c"cuptiPmSamplingDecodeData", decode, unpadded)?,
                api.call(c"cuptiPmSamplingGetCounterDataInfo", [image, bytes, 0, 0, 0])?,
            )
        };
        if decoded.has_overflowed != 0 {
            sink.notice(OVERFLOWED);
        }
        for index in 0..count {
            let Some(counters) = metrics.evaluate(&self.image, index, device)? else { continue };
            let fields = [sampler, image, bytes, index, 0, 0];
            // SAFETY: as above. The times are on the clock that CUPTI's records have.
            let [.., start_ns, end_ns] =
                unsafe { api.call(c"cuptiPmSamplingCounterDataGetSampleInfo", fields) }?;
            let duration_ns = end_ns.saturating_sub(start_ns) as u64;
            sink.record(Timed::DeviceCounters(counters).lasting(start_ns as u64, duration_ns));
        }
        Ok(())
    }
}

/// Returns an empty image for the samples.
fn configure(
    api: Api,
    sampler: usize,
    metrics: &Metrics,
    interval_ns: u64,
) -> Result<MmapMut, Failure> {
    const BY_TIME: u32 = 1;
    const KEEP_OLDEST: u32 = 0;
    const INITIALISE: &CStr = c"cuptiPmSamplingCounterDataImageInitialize";
    let configuration = Configuration {
        sampler,
        bytes: metrics.configuration.len(),
        image: metrics.configuration.as_ptr(),
        hardware_buffer_bytes: HARDWARE_BUFFER_BYTES,
        interval_ns,
        trigger: BY_TIME,
        append_mode: KEEP_OLDEST,
    };
    let names = metrics.names.as_ptr().expose_provenance();
    let sizing = [sampler, names, metrics.names.len(), MAX_SAMPLES as usize, 0];
    // SAFETY: those are the fields of each function's struct, with a zero for the result.
    unsafe {
        api.call(c"cuptiPmSamplingSetConfig", configuration)?;
        let [.., bytes] = api.call(c"cuptiPmSamplingGetCounterDataSize", sizing)?;
        let mut image = MmapMut::map_anon(bytes).map_err(|_| Failure::out_of_memory(INITIALISE))?;
        api.call(INITIALISE, [sampler, bytes, image.as_mut_ptr().expose_provenance()])?;
        Ok(image)
    }
}

/// Calls one of the functions that start, stop or disable sampling.
fn control(api: Api, sampler: usize, function: &'static CStr) -> Result<(), Failure> {
    // SAFETY: the only field of each is the sampler.
    unsafe { api.call(function, sampler) }.map(drop)
}
