//! `CLOCK_MONOTONIC` for one thread, at a fraction of its cost when events come thick and fast.
//!
//! For 50 µs after each true reading, time is extrapolated from the processor's
//! counter. That is also the most by which a counter that jumps or changes pace can mislead.

use warplens_arch::ticks;
use warplens_record::now_ns;

const MAX_AGE_TICKS: u64 = 1 << 18;
const MAX_AGE_NS: u64 = 50_000;
/// A reading that took longer was interrupted, so it is not known which tick it belongs to.
const MAX_READING_TICKS: u64 = 500;
const CALIBRATION_NS: u64 = 1_000_000;
const RATE_BITS: u32 = 24;

#[derive(Clone, Copy)]
struct Reading {
    ticks: u64,
    ns: u64,
}

pub struct Clock {
    latest: Reading,
    calibrated: Reading,
    /// Nanoseconds per tick, in fixed point; 0 while unknown.
    rate: u32,
    max_age_ticks: u64,
    last_ns: u64,
}

impl Clock {
    pub const fn new() -> Self {
        const NEVER: Reading = Reading { ticks: 0, ns: 0 };
        Self { latest: NEVER, calibrated: NEVER, rate: 0, max_age_ticks: 0, last_ns: 0 }
    }

    /// The time, which never goes back.
    #[inline(always)]
    pub fn now_ns(&mut self) -> u64 {
        let now = ticks();
        self.extrapolate(now).unwrap_or_else(|| {
            self.last_ns = self.read(now).max(self.last_ns);
            self.last_ns
        })
    }

    /// The time, if it can be extrapolated without asking the system.
    #[inline(always)]
    pub fn try_now_ns(&mut self) -> Option<u64> {
        self.extrapolate(ticks())
    }

    #[inline(always)]
    fn extrapolate(&mut self, now: u64) -> Option<u64> {
        let age =
            Some(now.wrapping_sub(self.latest.ticks)).filter(|&age| age < self.max_age_ticks)?;
        self.last_ns =
            self.last_ns.max(self.latest.ns + ((age * u64::from(self.rate)) >> RATE_BITS));
        Some(self.last_ns)
    }

    #[cold]
    fn read(&mut self, before: u64) -> u64 {
        let ns = now_ns();
        let taken = ticks().wrapping_sub(before);
        if (1..MAX_READING_TICKS).contains(&taken) {
            self.latest = Reading { ticks: before.wrapping_add(taken / 2), ns };
            let elapsed_ns = ns.saturating_sub(self.calibrated.ns);
            if elapsed_ns >= CALIBRATION_NS {
                let elapsed_ticks = self.latest.ticks.wrapping_sub(self.calibrated.ticks).max(1);
                let rate = (u128::from(elapsed_ns) << RATE_BITS) / u128::from(elapsed_ticks);
                self.rate = if self.calibrated.ns == 0 { 0 } else { rate.try_into().unwrap_or(0) };
                let ticks = (MAX_AGE_NS << RATE_BITS).checked_div(self.rate.into()).unwrap_or(0);
                self.max_age_ticks = ticks.min(MAX_AGE_TICKS);
                self.calibrated = self.latest;
            }
        }
        ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_never_goes_back_and_stays_near_the_systems() {
        let (mut clock, mut last_ns, start_ns) = (Clock::new(), 0, now_ns());
        while last_ns < start_ns + 5 * CALIBRATION_NS {
            let (before_ns, time_ns, after_ns) = (now_ns(), clock.now_ns(), now_ns());
            assert!(time_ns >= last_ns);
            assert!((before_ns - MAX_AGE_NS..after_ns + MAX_AGE_NS).contains(&time_ns));
            last_ns = time_ns;
        }
    }
}
