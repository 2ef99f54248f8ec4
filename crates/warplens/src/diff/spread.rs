//! How much the repeats of a kernel or a range vary within one run.

use std::collections::BTreeMap;

use anyhow::Result;
use warplens_analysis::{Profile, Value};

/// The standard deviation that is assumed, as a share, for what ran only once.
const LONE_DEVIATION: f64 = 0.03;

/// The variance of each name's total time.
#[derive(Default)]
pub struct Variances(BTreeMap<String, f64>);

impl Variances {
    /// Launches are alike if their shapes are. Probed ones count only where all are probed.
    pub fn of_kernels(profile: &Profile) -> Result<Self> {
        let shape = "process, grid_x, grid_y, grid_z, block_x, block_y, block_z";
        let variances = |probed: u8| {
            let rows = format!("kernels WHERE probed = {probed}");
            Self::query(profile, "name", "end_ns - start_ns", &rows, shape)
        };
        let (mut all, unprobed) = (variances(1)?, variances(0)?);
        all.0.extend(unprobed.0);
        Ok(all)
    }

    /// On the host, and on the GPU.
    pub fn of_ranges(profile: &Profile) -> Result<[Self; 2]> {
        let name = "coalesce(name, '(unnamed)') || coalesce('@' || domain, '')";
        let variances = |time| Self::query(profile, name, time, "ranges", "process");
        Ok([variances("end_ns - start_ns")?, variances("gpu_ns")?])
    }

    fn query(profile: &Profile, name: &str, time: &str, rows: &str, alike: &str) -> Result<Self> {
        let table = profile.query(&format!(
            "SELECT label, total(iif(n > 1, (squares - whole * whole / n) * n / (n - 1), \
                                            squares * {LONE_DEVIATION} * {LONE_DEVIATION})) \
             FROM (SELECT {name} AS label, count({time}) AS n, total({time}) AS whole, \
                          total(1.0 * ({time}) * ({time})) AS squares \
                   FROM {rows} GROUP BY label, {alike}) \
             WHERE n > 0 GROUP BY label"
        ))?;
        let entry = |row: &Vec<Value>| match &row[..] {
            [Value::Text(name), Value::Real(variance)] => Some((name.clone(), variance.max(0.0))),
            _ => None,
        };
        Ok(Self(table.rows.iter().filter_map(entry).collect()))
    }

    pub fn get(&self, name: &str) -> f64 {
        self.0.get(name).copied().unwrap_or(0.0)
    }

    /// Only the first call gets it, as a name's variance covers all processes.
    pub fn take(&mut self, name: &str) -> f64 {
        self.0.remove(name).unwrap_or(0.0)
    }
}
