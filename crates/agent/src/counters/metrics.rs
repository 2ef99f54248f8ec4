//! Chooses the hardware's metrics that one pass can count, and evaluates them.

use std::ffi::{CStr, c_char};

use warplens_record::{DeviceCounters, Lookups};

use super::api::{Api, Failure};
use crate::guest::{OrLog, debug};

/// Every chip since Turing can count these together.
const COMMON: [&CStr; 4] = [
    c"sm__cycles_active.sum",
    c"sm__warps_active_realtime.sum",
    c"l1tex__t_sectors_lookup_hit.sum",
    c"l1tex__t_sectors_lookup_miss.sum",
];
const L2_SECTORS: &CStr = c"lts__t_sectors.sum";
/// The exact hit rate of L2 takes two passes. Chips have a coarser one under one of these names.
/// Its `.pct` would be half of the true rate, as that is relative to a highest ratio of 2.
const L2_HIT_RATES: [&CStr; 2] = [
    c"LTS.TriageCompute.lts__average_t_sector_hit_rate_realtime.ratio",
    c"lts__average_t_sector_hit_rate_realtime.ratio",
];

/// CUPTI's evaluator for one chip. It lasts as long as the process.
pub struct Metrics {
    api: Api,
    evaluator: usize,
    /// The addresses of their names.
    pub names: Vec<usize>,
    /// Tells the hardware what to count. CUPTI keeps pointing to it.
    pub configuration: &'static [u8],
}

impl Metrics {
    pub fn choose(api: Api, device: u32) -> Result<Self, Failure> {
        // SAFETY: the fields are a device and a place for its chip's name.
        let [_, chip] = unsafe { api.call(c"cuptiDeviceGetChipName", [device as usize, 0]) }?;
        let with_l2 = L2_HIT_RATES.into_iter().find_map(|rate| {
            let names = [&COMMON[..], &[L2_SECTORS, rate]].concat();
            Self::new(api, chip, &names).or_log("count L2's hits")
        });
        with_l2.map_or_else(|| Self::new(api, chip, &COMMON), Ok)
    }

    fn new(api: Api, chip: usize, names: &[&'static CStr]) -> Result<Self, Failure> {
        const PM_SAMPLING: usize = 1;
        const PASSES: &CStr = c"cuptiProfilerHostGetNumOfPasses";
        let address = |name: &&CStr| name.as_ptr().cast::<c_char>().expose_provenance();
        let names: Vec<_> = names.iter().map(address).collect();
        // SAFETY: each array holds the fields of that function's struct, with zeros for results.
        unsafe {
            let [.., evaluator] =
                api.call(c"cuptiProfilerHostInitialize", [PM_SAMPLING, chip, 0, 0])?;
            let list = [evaluator, names.as_ptr().expose_provenance(), names.len()];
            api.call(c"cuptiProfilerHostConfigAddMetrics", list)?;
            let [_, bytes] = api.call(c"cuptiProfilerHostGetConfigImageSize", [evaluator, 0])?;
            let mut image = vec![0u8; bytes];
            let start = image.as_mut_ptr().expose_provenance();
            api.call(c"cuptiProfilerHostGetConfigImage", [evaluator, bytes, start])?;
            let [.., passes] = api.call(PASSES, [bytes, start, 0])?;
            debug!("{} metrics take {passes} passes", names.len());
            if passes != 1 {
                return Err(Failure::unsupported(PASSES));
            }
            Ok(Self { api, evaluator, names, configuration: image.leak() })
        }
    }

    /// One sample of an image that CUPTI has decoded. Absent if the device was idle.
    pub fn evaluate(
        &self,
        image: &[u8],
        index: usize,
        device: u32,
    ) -> Result<Option<DeviceCounters>, Failure> {
        let mut values = [f64::NAN; COMMON.len() + 2];
        let fields = [
            self.evaluator,
            image.as_ptr().expose_provenance(),
            image.len(),
            index,
            self.names.as_ptr().expose_provenance(),
            self.names.len(),
            values.as_mut_ptr().expose_provenance(),
        ];
        // SAFETY: those are the struct's fields, and there is room for a value for each name.
        unsafe { self.api.call(c"cuptiProfilerHostEvaluateToGpuValues", fields) }?;
        let [active_cycles, warp_cycles, hits, misses, sectors, rate] = values.map(|it| it as f32);
        let l1 = Lookups { sectors: hits + misses, hits };
        let l2 = Some(Lookups { sectors, hits: sectors * rate }).filter(|it| it.hits.is_finite());
        let is_active = active_cycles > 0.0 && (warp_cycles + l1.sectors).is_finite();
        Ok(is_active.then_some(DeviceCounters { device, active_cycles, warp_cycles, l1, l2 }))
    }
}
