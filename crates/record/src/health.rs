//! The state of a host's GPUs over time, which the command samples beside the program.
//!
//! Each host has a file of its own, with a line of JSON for each sample.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::host_name;

const PREFIX: &str = "warplens-health-";
const SUFFIX: &str = ".jsonl";

/// Why a GPU's clock is below its highest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Throttle {
    Power,
    Heat,
    /// The board has asked for it, as its supply or its cooling is at the limit.
    Hardware,
    /// An administrator has set the clock.
    Setting,
}

/// What a GPU does not tell is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HealthSample {
    /// As `nvidia-smi -L` prints it.
    pub uuid: String,
    /// On the clock of the host's events.
    pub time_ns: u64,
    pub clock_mhz: Option<u32>,
    pub max_clock_mhz: Option<u32>,
    pub memory_clock_mhz: Option<u32>,
    pub throttled_by: Option<Vec<Throttle>>,
    pub watts: Option<f64>,
    pub max_watts: Option<f64>,
    pub celsius: Option<u32>,
    /// Those that have a context on it.
    pub processes: Option<u32>,
    /// The share of the last moments in which any process's kernel ran.
    pub busy: Option<f64>,
    /// The shares of the multiprocessors, the tensor cores and the memory's bandwidth that were in use
    /// since the sample before.
    pub multiprocessor_use: Option<f64>,
    pub tensor_use: Option<f64>,
    pub bandwidth_use: Option<f64>,
}

pub struct HealthWriter(File);

impl HealthWriter {
    /// Fails if another command on this host is already sampling into the recording.
    pub fn create(directory: &Path) -> io::Result<Self> {
        File::create_new(directory.join(file_name(&host_name()))).map(Self)
    }

    pub fn add(&mut self, sample: &HealthSample) -> io::Result<()> {
        self.0.write_all((serde_json::to_string(sample)? + "\n").as_bytes())
    }
}

fn file_name(host: &str) -> String {
    format!("{PREFIX}{}{SUFFIX}", host.replace('/', "_"))
}

pub fn is_health_file(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str());
    name.is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX))
}

/// In order of time. A line that is not whole, as the last may be, is passed over.
pub fn health_of(directory: &Path, host: &str) -> Vec<HealthSample> {
    let path = directory.join(file_name(host));
    let file =
        fs::metadata(&path).ok().filter(|it| it.is_file()).and_then(|_| File::open(&path).ok());
    let lines =
        file.into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    let mut samples: Vec<HealthSample> =
        lines.filter_map(|line| serde_json::from_slice(&line).ok()).collect();
    samples.sort_by_key(|sample| sample.time_ns);
    samples
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_cut_anywhere_gives_its_whole_samples() {
        let directory = tempfile::tempdir().unwrap();
        let mut writer = HealthWriter::create(directory.path()).unwrap();
        assert!(HealthWriter::create(directory.path()).is_err());
        let sample = |time_ns| HealthSample {
            time_ns,
            throttled_by: Some(vec![Throttle::Heat]),
            ..Default::default()
        };
        (0..3).for_each(|time_ns| writer.add(&sample(time_ns)).unwrap());

        let path = directory.path().join(file_name(&host_name()));
        assert!(is_health_file(&path));
        let whole = fs::read(&path).unwrap();
        for length in 0..=whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            let expected: Vec<_> =
                (0..(length as u64 + 1) / (whole.len() as u64 / 3)).map(sample).collect();
            assert_eq!(health_of(directory.path(), &host_name()), expected, "{length}");
        }
    }
}
