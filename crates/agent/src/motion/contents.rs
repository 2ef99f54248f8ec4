//! Chooses the copies to hash.
//!
//! A hash means something only beside that of the buffer's previous copy, so a buffer is hashed for
//! a streak of copies at a time.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplens_record::data::{CopyId, DataEvent};
use warplens_record::{Direction, Event, now_ns};

use super::hash::Buffer;
use crate::session::{Budget, Sink};

/// A streak spans a step that copies a buffer in and out twice.
const STREAK: u8 = 5;
/// How far streaks may overdraw the budget; a hash that would go further is abandoned.
const MAX_DEBT_NS: i64 = 150_000_000;
/// A guess at the speed of hashing, which keeps a hopeless streak from starting.
const BYTES_PER_NS: usize = 8;
/// A first streak may borrow this many times the cost of one hash.
const LOAN_FACTOR: i64 = 16;
const MAX_BUFFERS: usize = 1 << 16;

pub struct Contents {
    sink: &'static Sink,
    last_copy: AtomicU64,
    budget: Budget<20, 1>,
    is_stopped: AtomicBool,
    streaks: Mutex<FxHashMap<Buffer, Streak>>,
}

#[derive(Clone, Copy)]
struct Streak {
    copies_left: u8,
    last: Direction,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hashing {
    Skip,
    After,
    /// What a download will overwrite is hashed too.
    BeforeAndAfter,
}

impl Contents {
    pub fn new(sink: &'static Sink) -> Self {
        let (last_copy, budget, is_stopped, streaks) = Default::default();
        Self { sink, last_copy, budget, is_stopped, streaks }
    }

    pub fn next_copy(&self) -> CopyId {
        CopyId(self.last_copy.fetch_add(1, Ordering::Relaxed) + 1)
    }

    pub fn last_copy(&self) -> CopyId {
        CopyId(self.last_copy.load(Ordering::Relaxed))
    }

    /// Hashes nothing from now on.
    pub fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
    }

    pub fn choose(&self, buffer: Buffer, direction: Direction) -> Hashing {
        if self.is_stopped.load(Ordering::Relaxed) {
            return Hashing::Skip;
        }
        let (credit_ns, cost_ns) =
            (self.budget.credit_ns(self.sink), (buffer.bytes / BYTES_PER_NS) as i64);
        let mut streaks = self.streaks.lock();
        let known = streaks.get(&buffer).copied();
        // Only a large buffer's first streak is worth a debt. Small ones would keep it at its limit.
        let loan_ns = if known.is_none() { MAX_DEBT_NS.min(LOAN_FACTOR * cost_ns) } else { 0 };
        let left = match known.map(|streak| streak.copies_left) {
            Some(left @ 1..) if credit_ns + MAX_DEBT_NS > cost_ns => left,
            _ if credit_ns + loan_ns > cost_ns * i64::from(STREAK) => STREAK,
            Some(1..) => 0,
            _ => return Hashing::Skip,
        };
        if streaks.len() >= MAX_BUFFERS {
            streaks.clear();
        }
        streaks.insert(buffer, Streak { copies_left: left.saturating_sub(1), last: direction });
        // After an upload, the next upload is likely to tell as much as a second hash would.
        let is_worth_two = |streak: Streak| streak.last == direction || credit_ns > cost_ns;
        match (left, direction) {
            (0, _) => Hashing::Skip,
            (_, Direction::ToHost) if known.is_some_and(is_worth_two) => Hashing::BeforeAndAfter,
            _ => Hashing::After,
        }
    }

    /// Runs a hash within the budget. `work` is given its deadline.
    pub fn hash(&self, work: impl FnOnce(u64) -> Option<u64>) -> Option<u64> {
        let left_ns = u64::try_from(self.budget.credit_ns(self.sink) + MAX_DEBT_NS).ok()?;
        self.budget.spend(self.sink, || work(now_ns() + left_ns))
    }

    pub fn record(&self, copy: CopyId, hash: Option<u64>, replaced: Option<u64>) {
        if let Some(hash) = hash {
            self.sink.record(Event::Data(DataEvent::Contents { copy, hash, replaced }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::TestSink;

    #[test]
    fn a_buffer_is_hashed_unless_that_is_hopeless_or_hashing_has_stopped() {
        let test = TestSink::new(|_| {});
        let contents = Contents::new(test.sink);
        let [small, huge] = [4096, 1 << 40].map(|bytes| Buffer { address: 0x1000, bytes });
        assert_eq!(contents.choose(small, Direction::ToHost), Hashing::After);
        assert_eq!(contents.choose(small, Direction::ToHost), Hashing::BeforeAndAfter);
        assert_eq!(contents.choose(small, Direction::ToDevice), Hashing::After);
        assert_eq!(contents.choose(huge, Direction::ToDevice), Hashing::Skip);
        contents.stop();
        assert_eq!(contents.choose(small, Direction::ToDevice), Hashing::Skip);
        assert_eq!(test.events(), []);
    }
}
