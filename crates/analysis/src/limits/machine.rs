//! How fast a GPU's parts are. Times are in cycles of its multiprocessors.

use warplens_record::{Device, DeviceLimits};

use crate::trace::{Launch, Trace};

/// An H100, which stands in where a recording has no limits, or the device is the emulator.
const USUAL_LIMITS: DeviceLimits = DeviceLimits {
    clock_khz: 1_980_000,
    memory_clock_khz: 2_619_000,
    memory_bus_bits: 5120,
    l2_bytes: 50 << 20,
    fp32_per_fp64: 2,
    registers: 65_536,
    shared_bytes: 228 << 10,
    blocks: 32,
};
const USUAL_MULTIPROCESSORS: u32 = 132;

#[derive(Clone, Copy)]
pub struct Machine {
    /// Its own limits are known.
    pub is_real: bool,
    pub limits: DeviceLimits,
    architecture: u32,
    /// Those that the kernel could use.
    pub multiprocessors: f64,
    pub warp_slots: f64,
}

impl Machine {
    pub fn of(trace: &Trace, launch: &Launch) -> Self {
        let device =
            launch.device().and_then(|it| trace.devices.get(&it)).filter(|_| !trace.emulated);
        let is_whole = |it: &DeviceLimits| {
            ![it.clock_khz, it.memory_clock_khz, it.memory_bus_bits, it.fp32_per_fp64, it.blocks]
                .contains(&0)
        };
        let limits = device.and_then(|it| it.limits).filter(is_whole);
        let multiprocessors = device.and_then(|_| trace.multiprocessors(launch));
        let threads = device.map_or(2048, |it: &Device| it.threads_per_multiprocessor.max(32));
        Self {
            is_real: limits.is_some() && multiprocessors.is_some(),
            limits: limits.unwrap_or(USUAL_LIMITS),
            architecture: device.map_or(90, |it| it.architecture),
            multiprocessors: multiprocessors.unwrap_or(USUAL_MULTIPROCESSORS).into(),
            warp_slots: f64::from(threads / 32),
        }
    }

    pub fn cycles_per_ns(&self) -> f64 {
        f64::from(self.limits.clock_khz) / 1e6
    }

    /// Memory moves data twice in each of its own cycles.
    pub fn memory_bytes_per_cycle(&self) -> f64 {
        let DeviceLimits { clock_khz, memory_clock_khz, memory_bus_bits, .. } = self.limits;
        2.0 * f64::from(memory_clock_khz) * f64::from(memory_bus_bits) / 8.0 / f64::from(clock_khz)
    }

    /// This and the next are in warps' instructions for each multiprocessor and cycle.
    pub fn fp32_rate(&self) -> f64 {
        if self.architecture <= 80 { 2.0 } else { 4.0 }
    }

    pub fn fp64_rate(&self) -> f64 {
        self.fp32_rate() / f64::from(self.limits.fp32_per_fp64)
    }

    /// Conversions to and from double precision are never faster than its arithmetic.
    pub fn conversion_rate(&self) -> f64 {
        self.fp64_rate().min(0.5)
    }

    /// Operations for each multiprocessor and cycle, with factors of this many bits.
    pub fn tensor_rate(&self, bits: u32) -> f64 {
        let of_halves = match self.architecture {
            80 | 87 => 2048.0,
            90 => 4096.0,
            100..120 => 8192.0,
            _ => 1024.0,
        };
        match bits {
            64 if matches!(self.architecture, 80 | 90) => 128.0 * self.fp64_rate(),
            64 => 64.0 * self.fp64_rate(),
            _ => of_halves * 16.0 / f64::from(bits),
        }
    }
}
