//! Samples the GPUs' clocks, power and use through NVML, while the program runs.
//!
//! That takes a process of its own. NVML keeps one state for a whole process, which the program may
//! be using too, and a call of it can hang along with a GPU.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::Result;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::enums::gpm::GpmMetricId;
use nvml_wrapper::gpm::{GpmSample, gpm_metrics_get};
use nvml_wrapper::{Device, Nvml};
use warplens_record::{HealthSample, HealthWriter, Throttle, now_ns};

/// Starting NVML holds up a program that is starting or ending CUDA, by up to a tenth of a second.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// The time between samples at first, and in a long run. GPM needs more than 100 ms.
const INTERVAL: [Duration; 2] = [Duration::from_millis(110), Duration::from_secs(10)];
/// The interval grows so that the run so far would have this many samples.
const SAMPLES_PER_RUN: u32 = 1000;

const THROTTLES: [(ThrottleReasons, Throttle); 4] = [
    (ThrottleReasons::SW_POWER_CAP, Throttle::Power),
    (
        ThrottleReasons::SW_THERMAL_SLOWDOWN.union(ThrottleReasons::HW_THERMAL_SLOWDOWN),
        Throttle::Heat,
    ),
    (
        ThrottleReasons::HW_SLOWDOWN.union(ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN),
        Throttle::Hardware,
    ),
    (ThrottleReasons::APPLICATIONS_CLOCKS_SETTING, Throttle::Setting),
];

#[derive(clap::Args)]
pub struct Arguments {
    directory: PathBuf,
}

/// The sampling process, which ends when this is dropped, or when this process dies.
pub struct Watcher(Child);

impl Watcher {
    /// The program runs without one if it cannot be started.
    pub fn start(directory: &Path) -> Option<Self> {
        let mut command = Command::new(std::env::current_exe().ok()?);
        command.args(["watch-gpus", "--"]).arg(directory).process_group(0);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()
            .map(Self)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // Waiting for it could take as long as a hung GPU does.
        let _ = self.0.kill();
    }
}

pub fn watch(arguments: Arguments) -> Result<ExitCode> {
    std::thread::spawn(|| {
        let _ = std::io::stdin().read(&mut [0]);
        std::process::exit(0);
    });
    std::thread::sleep(FIRST_PAUSE);
    let (nvml, start) = (Nvml::init()?, Instant::now());
    let mut writer = HealthWriter::create(&arguments.directory)?;
    let devices = (0..nvml.device_count()?).filter_map(|index| nvml.device_by_index(index).ok());
    let mut gpus: Vec<_> = devices.filter_map(|device| Gpu::new(&nvml, device)).collect();
    loop {
        gpus.iter_mut().try_for_each(|gpu| writer.add(&gpu.sample()))?;
        std::thread::sleep((start.elapsed() / SAMPLES_PER_RUN).clamp(INTERVAL[0], INTERVAL[1]));
    }
}

struct Gpu<'a> {
    nvml: &'a Nvml,
    device: Device<'a>,
    /// What does not change.
    constants: HealthSample,
    /// GPM's counters as last read; absent where it is not offered.
    counters: Option<GpmSample<'a>>,
}

impl<'a> Gpu<'a> {
    fn new(nvml: &'a Nvml, device: Device<'a>) -> Option<Self> {
        let constants = HealthSample {
            uuid: device.uuid().ok()?,
            max_clock_mhz: device.max_clock_info(Clock::SM).ok(),
            max_watts: device.enforced_power_limit().ok().map(watts),
            ..HealthSample::default()
        };
        let counters =
            device.gpm_support().is_ok_and(|it| it).then(|| device.gpm_sample().ok()).flatten();
        Some(Self { nvml, device, constants, counters })
    }

    fn sample(&mut self) -> HealthSample {
        let [multiprocessor_use, tensor_use, bandwidth_use] = self.uses().unwrap_or_default();
        let device = &self.device;
        let throttles = |reasons: ThrottleReasons| {
            THROTTLES.iter().filter(|(bits, _)| reasons.intersects(*bits)).map(|it| it.1).collect()
        };
        HealthSample {
            time_ns: now_ns(),
            clock_mhz: device.clock_info(Clock::SM).ok(),
            memory_clock_mhz: device.clock_info(Clock::Memory).ok(),
            throttled_by: device.current_throttle_reasons().ok().map(throttles),
            watts: device.power_usage().ok().map(watts),
            celsius: device.temperature(TemperatureSensor::Gpu).ok(),
            processes: device.running_compute_processes_count().ok(),
            busy: device.utilization_rates().ok().map(|rates| f64::from(rates.gpu) / 100.0),
            multiprocessor_use,
            tensor_use,
            bandwidth_use,
            ..self.constants.clone()
        }
    }

    fn uses(&mut self) -> Option<[Option<f64>; 3]> {
        let before = self.counters.take()?;
        let now = self.counters.insert(self.device.gpm_sample().ok()?);
        let wanted = [GpmMetricId::SmUtil, GpmMetricId::AnyTensorUtil, GpmMetricId::DramBwUtil];
        let found = gpm_metrics_get(self.nvml, &before, now, &wanted).ok()?;
        let share = |at: usize| {
            Some(found.get(at)?.as_ref().ok()?.value / 100.0).filter(|it| it.is_finite())
        };
        Some([0, 1, 2].map(share))
    }
}

fn watts(milliwatts: u32) -> f64 {
    f64::from(milliwatts) / 1e3
}
