//! Holds optional work to an allowance plus a share of the time that has passed.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use warplens_record::{Timed, now_ns};

use super::Sink;

/// Shorter work is not worth a record of its own.
const MIN_RECORDED_NS: u64 = 50_000;

thread_local! {
    static SPENT_NS: Cell<u64> = const { Cell::new(0) };
}

/// The time that this thread has spent under all budgets since it began.
pub fn spent_by_thread_ns() -> u64 {
    SPENT_NS.get()
}

pub struct Budget<const ALLOWANCE_MS: u64, const PERCENT: u64> {
    start_ns: u64,
    spent_ns: AtomicU64,
}

impl<const ALLOWANCE_MS: u64, const PERCENT: u64> Default for Budget<ALLOWANCE_MS, PERCENT> {
    fn default() -> Self {
        Self { start_ns: now_ns(), spent_ns: AtomicU64::new(0) }
    }
}

impl<const ALLOWANCE_MS: u64, const PERCENT: u64> Budget<ALLOWANCE_MS, PERCENT> {
    /// The time that may still be spent, which is negative for a debt. `--exact` has no limit.
    pub fn credit_ns(&self, sink: &Sink) -> i64 {
        if sink.settings.exact {
            return i64::MAX / 2;
        }
        let earned_ns = ALLOWANCE_MS * 1_000_000 + (now_ns() - self.start_ns) * PERCENT / 100;
        earned_ns as i64 - self.spent_ns.load(Ordering::Relaxed) as i64
    }

    pub fn spend<T>(&self, sink: &Sink, work: impl FnOnce() -> T) -> T {
        let start_ns = now_ns();
        let result = work();
        let end_ns = now_ns();
        self.spent_ns.fetch_add(end_ns - start_ns, Ordering::Relaxed);
        SPENT_NS.set(SPENT_NS.get() + end_ns - start_ns);
        if end_ns - start_ns >= MIN_RECORDED_NS {
            sink.record(Timed::Overhead.lasting(start_ns, end_ns - start_ns));
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::session::TestSink;

    #[test]
    fn work_uses_up_the_allowance_and_is_recorded_as_overhead() {
        let (test, exact) = (TestSink::new(|_| {}), TestSink::new(|it| it.exact = true));
        let budget = Budget::<1, 0>::default();
        assert_eq!(budget.credit_ns(test.sink), 1_000_000);
        budget.spend(test.sink, || std::thread::sleep(Duration::from_millis(2)));
        assert!(budget.credit_ns(test.sink) < 0 && budget.credit_ns(exact.sink) > 0);
        assert!(spent_by_thread_ns() >= 2_000_000);
        assert_eq!([test.events().len(), exact.events().len()], [1, 0]);
    }
}
