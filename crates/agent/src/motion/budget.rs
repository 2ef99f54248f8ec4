//! Holds optional work to an allowance plus a share of the time that has passed.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use warplens_record::{Event, now_ns};

use crate::session::Session;

/// Shorter work is not worth a record of its own.
const MIN_RECORDED_NS: u64 = 50_000;

thread_local! {
    static SPENT_NS: Cell<u64> = const { Cell::new(0) };
}

/// Under all budgets, since the thread began.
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
    /// Negative for a debt. `--exact` has no limit.
    pub fn credit_ns(&self, session: &Session) -> i64 {
        if session.settings.exact {
            return i64::MAX / 2;
        }
        let earned_ns = ALLOWANCE_MS * 1_000_000 + (now_ns() - self.start_ns) * PERCENT / 100;
        earned_ns as i64 - self.spent_ns.load(Ordering::Relaxed) as i64
    }

    pub fn spend<T>(&self, session: &Session, work: impl FnOnce() -> T) -> T {
        let start_ns = now_ns();
        let result = work();
        let end_ns = now_ns();
        self.spent_ns.fetch_add(end_ns - start_ns, Ordering::Relaxed);
        SPENT_NS.set(SPENT_NS.get() + end_ns - start_ns);
        if end_ns - start_ns >= MIN_RECORDED_NS {
            session.record(Event::Overhead { start_ns, end_ns });
        }
        result
    }
}
