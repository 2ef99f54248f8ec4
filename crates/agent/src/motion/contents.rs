//! Chooses the copies to hash, and keeps those that have to wait.
//!
//! A hash means something only beside that of the buffer's previous copy, so a buffer is hashed for
//! a streak of copies at a time.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplens_record::data::{CopyId, DataEvent};
use warplens_record::{Direction, now_ns};

use super::budget::Budget;
use super::hash::Buffer;
use super::wait::Pending;
use crate::session::Session;

/// Spans a step that copies a buffer in and out twice.
const STREAK: u8 = 5;
/// How far streaks may overdraw the budget; a hash that would go further is abandoned.
const MAX_DEBT_NS: i64 = 150_000_000;
/// A guess at the speed of hashing, which keeps a hopeless streak from starting.
const BYTES_PER_NS: usize = 8;
/// A first streak may borrow this many times the cost of one hash.
const LOAN_FACTOR: i64 = 16;
const MAX_BUFFERS: usize = 1 << 16;

#[derive(Default)]
pub struct Contents {
    last_copy: AtomicU64,
    budget: Budget<20, 1>,
    is_stopped: AtomicBool,
    streaks: Mutex<FxHashMap<Buffer, Streak>>,
    pub pending: Pending,
}

#[derive(Clone, Copy)]
struct Streak {
    copies_left: u8,
    last: Direction,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    Skip,
    Hash,
    /// Also hash what a download will overwrite.
    HashBeforeToo,
}

impl Contents {
    pub fn next_copy(&self) -> CopyId {
        CopyId(self.last_copy.fetch_add(1, Ordering::Relaxed) + 1)
    }

    pub fn last_copy(&self) -> CopyId {
        CopyId(self.last_copy.load(Ordering::Relaxed))
    }

    /// Hashes nothing from now on.
    pub fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.pending.forget(|_| true);
    }

    pub fn turn(&self, session: &Session, buffer: Buffer, direction: Direction) -> Turn {
        if self.is_stopped.load(Ordering::Relaxed) {
            return Turn::Skip;
        }
        let (credit_ns, cost_ns) =
            (self.budget.credit_ns(session), (buffer.bytes / BYTES_PER_NS) as i64);
        let mut streaks = self.streaks.lock();
        let known = streaks.get(&buffer).copied();
        // Only a large buffer's first streak is worth a debt. Small ones would keep it at its limit.
        let loan_ns = if known.is_none() { MAX_DEBT_NS.min(LOAN_FACTOR * cost_ns) } else { 0 };
        let left = match known.map(|streak| streak.copies_left) {
            Some(left @ 1..) if credit_ns + MAX_DEBT_NS > cost_ns => left,
            _ if credit_ns + loan_ns > cost_ns * i64::from(STREAK) => STREAK,
            Some(1..) => 0,
            _ => return Turn::Skip,
        };
        if streaks.len() >= MAX_BUFFERS {
            streaks.clear();
        }
        streaks.insert(buffer, Streak { copies_left: left.saturating_sub(1), last: direction });
        // After an upload, the next upload is likely to tell as much as a second hash would.
        let is_worth_two = |streak: Streak| streak.last == direction || credit_ns > cost_ns;
        match (left, direction) {
            (0, _) => Turn::Skip,
            (_, Direction::ToHost) if known.is_some_and(is_worth_two) => Turn::HashBeforeToo,
            _ => Turn::Hash,
        }
    }

    /// Gives the work its deadline.
    pub fn hash(&self, session: &Session, work: impl FnOnce(u64) -> Option<u64>) -> Option<u64> {
        let left_ns = u64::try_from(self.budget.credit_ns(session) + MAX_DEBT_NS).ok()?;
        self.budget.spend(session, || work(now_ns() + left_ns))
    }
}

pub fn record(session: &Session, copy: CopyId, hash: Option<u64>, replaced: Option<u64>) {
    if let Some(hash) = hash {
        super::record(session, DataEvent::Contents { copy, hash, replaced });
    }
}
