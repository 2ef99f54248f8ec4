//! Chooses *checkpoints*: single launches that are timed between a storm's timed rounds.
//!
//! A launch that is far slower than its like delays the kernels behind it, until the GPU has caught
//! up with the host. That can take less than 2,000 launches after a stall of 5 ms, so the next timed
//! round may show nothing. A checkpoint shows how far behind the GPU is.
//!
//! Each costs two turns of CUPTI's switch. That cost is measured, and checkpoints are left out
//! whenever they have used up their budget.

/// The launches between checkpoints. It is a prime, so that it shares no period with a program.
pub const STRIDE: u64 = 509;
/// The cost of a checkpoint shows in when the launch this many later arrives.
const SETTLING: u64 = 2;
/// The budget is this fraction of the time, and no more than timing 16 launches costs in each stride.
const TIME_PER_BUDGET: u64 = 160;
const MAX_BUDGET_NS: u64 = 16_000;
const MAX_CREDIT_NS: i64 = 4 * MAX_BUDGET_NS as i64;
/// A checkpoint that is slow enough to look like a pause has a whole round timed, which costs this.
const ROUND_COST_NS: i64 = 500_000;
/// A longer delay is the program's own.
const MAX_COST_NS: i64 = 1_000_000;

#[derive(Default)]
pub struct Checkpoints {
    /// The number of the next launch that needs attention.
    due: u64,
    /// When the latest stride began, and the mean time of a launch in the one before it.
    stride_start_ns: u64,
    launch_ns: u64,
    is_settling: bool,
    credit_ns: i64,
}

impl Checkpoints {
    /// Whether this launch is one. It must be asked about every launch, in order.
    #[inline]
    pub fn include(&mut self, launch: u64, time_ns: u64, is_timed: bool) -> bool {
        launch >= self.due && self.attend(launch, time_ns, is_timed)
    }

    #[cold]
    fn attend(&mut self, launch: u64, time_ns: u64, is_timed: bool) -> bool {
        let elapsed_ns = time_ns.saturating_sub(self.stride_start_ns);
        if std::mem::take(&mut self.is_settling) {
            let cost_ns = elapsed_ns as i64 - (SETTLING * self.launch_ns) as i64;
            let cost_ns = cost_ns.clamp(-MAX_CREDIT_NS, MAX_COST_NS);
            self.credit_ns -= cost_ns + if is_timed { ROUND_COST_NS } else { 0 };
            self.due = launch + STRIDE - SETTLING;
            return false;
        }
        (self.stride_start_ns, self.launch_ns) = (time_ns, elapsed_ns / STRIDE);
        let budget_ns = MAX_BUDGET_NS.min(elapsed_ns / TIME_PER_BUDGET);
        self.credit_ns = MAX_CREDIT_NS.min(self.credit_ns + budget_ns as i64);
        self.is_settling = !is_timed && self.credit_ns >= 0;
        self.due = launch + if self.is_settling { SETTLING } else { STRIDE };
        self.is_settling
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STRIDES: u64 = 2000;

    /// How many there are among launches 5 µs apart, if each costs that much.
    fn count(cost_ns: u64) -> u64 {
        let (mut checkpoints, mut time_ns, mut count) = (Checkpoints::default(), 0, 0);
        for launch in 0..STRIDES * STRIDE {
            let is_one = u64::from(checkpoints.include(launch, time_ns, false));
            (time_ns, count) = (time_ns + 5000 + is_one * cost_ns, count + is_one);
        }
        count
    }

    #[test]
    fn cheap_ones_come_in_every_stride_and_dear_ones_keep_to_the_budget() {
        assert!(count(10_000) >= STRIDES - 1);
        for cost_ns in [30_000, 90_000, 800_000] {
            let share = (count(cost_ns) * cost_ns) as f64 / (STRIDES * MAX_BUDGET_NS) as f64;
            assert!((0.9..1.05).contains(&share), "{share}");
        }
    }
}
