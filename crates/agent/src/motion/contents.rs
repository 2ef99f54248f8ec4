//! Chooses the copies to hash, and keeps those that have to wait.
//!
//! A hash means something only beside that of the buffer's previous copy, so a buffer is hashed for
//! a streak of copies at a time.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplens_record::data::{CopyId, DataEvent};
use warplens_record::now_ns;

use super::budget::Budget;
use super::hash::Buffer;
use super::wait::Pending;
use crate::session::Session;

const STREAK: u8 = 6;
/// How far a streak may overdraw the budget; a hash that would go further is abandoned.
const MAX_DEBT_NS: i64 = 60_000_000;
/// A guess at the speed of hashing, which keeps a hopeless streak from starting.
const BYTES_PER_NS: usize = 8;
const MAX_BUFFERS: usize = 1 << 16;

#[derive(Default)]
pub struct Contents {
    last_copy: AtomicU64,
    budget: Budget<40, 3>,
    /// How many copies are left of each buffer's streak.
    streaks: Mutex<FxHashMap<Buffer, u8>>,
    pub pending: Pending,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    Skip,
    First,
    /// The program has copied this very buffer before.
    Again,
}

impl Contents {
    pub fn next_copy(&self) -> CopyId {
        CopyId(self.last_copy.fetch_add(1, Ordering::Relaxed) + 1)
    }

    pub fn last_copy(&self) -> CopyId {
        CopyId(self.last_copy.load(Ordering::Relaxed))
    }

    pub fn turn(&self, session: &Session, buffer: Buffer) -> Turn {
        let (credit_ns, cost_ns) =
            (self.budget.credit_ns(session), (buffer.bytes / BYTES_PER_NS) as i64);
        let mut streaks = self.streaks.lock();
        let known = streaks.get(&buffer).copied();
        let left = match known {
            Some(left @ 1..) if credit_ns + MAX_DEBT_NS > cost_ns => left,
            _ if credit_ns > 0 && credit_ns + MAX_DEBT_NS > cost_ns.saturating_mul(3) => STREAK,
            Some(1..) => 0,
            _ => return Turn::Skip,
        };
        if streaks.len() >= MAX_BUFFERS {
            streaks.clear();
        }
        streaks.insert(buffer, left.saturating_sub(1));
        match (left, known) {
            (0, _) => Turn::Skip,
            (_, None) => Turn::First,
            (_, Some(_)) => Turn::Again,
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
