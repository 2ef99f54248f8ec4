//! How much the repeats of a kernel or a range vary within one run.

use bytemuck::{Pod, Zeroable};

/// The standard deviation that is assumed, as a share, for what ran only once.
const LONE_DEVIATION: f64 = 0.03;

/// The number, the sum and the sum of the squares of some durations.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Moments {
    pub count: u64,
    sum: f64,
    squares: f64,
}

impl Moments {
    #[inline]
    pub fn add(&mut self, ns: u64) {
        self.count += 1;
        self.sum += ns as f64;
        self.squares += ns as f64 * ns as f64;
    }

    /// How much their sum would vary from run to run, in square nanoseconds.
    pub fn variance_of_sum(&self) -> f64 {
        let count = self.count as f64;
        match self.count {
            0 | 1 => self.squares * LONE_DEVIATION * LONE_DEVIATION,
            _ => ((self.squares - self.sum * self.sum / count) * count / (count - 1.0)).max(0.0),
        }
    }
}
