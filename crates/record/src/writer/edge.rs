//! The two ends of a plain NVTX range, encoded in registers. The bytes are those that the general
//! encoder gives, at a fraction of its cost.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::compiler_fence;

use super::Writer;
use super::thread::ChunkHolder;
use crate::{Event, LabelId, Occurrence, Timed, frame};

#[derive(Clone, Copy)]
pub enum Edge {
    /// Without a payload.
    Push,
    Pop,
}

/// A record but for its time: the bytes before that, then those after.
#[derive(Clone, Copy)]
pub struct EdgeTemplate(u64);

/// The length and a variant number come before the time.
const HEAD_BITS: u32 = 16;

impl Edge {
    fn event(self, label: LabelId, time_ns: u64) -> Event {
        match self {
            Self::Push => Timed::Push(Occurrence { label, payload: None }).at(time_ns),
            Self::Pop => Timed::Pop(label).at(time_ns),
        }
    }
}

impl EdgeTemplate {
    /// Absent if the label takes too many bytes.
    pub fn new(edge: Edge, label: LabelId) -> Option<Self> {
        let mut bytes = [0; 16];
        frame::encode_into(&edge.event(label, 0), &mut bytes)?;
        let record = u128::from_le_bytes(bytes);
        Some(Self(record as u64 | (record >> u64::BITS) as u64))
    }

    #[inline(always)]
    fn fill(self, time_ns: u64) -> u128 {
        let head = self.0 & ((1 << HEAD_BITS) - 1);
        u128::from(head) | u128::from(time_ns) << HEAD_BITS | u128::from(self.0 ^ head) << u64::BITS
    }
}

/// One thread's quick way to record edges.
#[derive(Clone, Copy)]
pub struct Edges {
    writer: &'static Writer,
    holder: ChunkHolder,
}

impl Writer {
    pub fn edges(&'static self) -> Edges {
        Edges { writer: self, holder: ChunkHolder::of_this_thread() }
    }
}

impl Edges {
    /// False if the record takes a new chunk. Once [`Self::is_late`], it takes [`Writer::flush_if_finished`] too.
    #[inline(always)]
    pub fn try_record(self, template: EdgeTemplate, time_ns: u64) -> bool {
        let chunk = self.holder.chunk_of(self.writer);
        chunk.is_some_and(|chunk| chunk.append_short(template.fill(time_ns)))
    }

    /// Whether the stream has ended, so that nobody else will write this thread's records.
    #[inline(always)]
    pub fn is_late(self) -> bool {
        compiler_fence(SeqCst);
        self.writer.finished.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_encoders_give_the_same_bytes() {
        for edge in [Edge::Push, Edge::Pop] {
            let labels = (0..1 << 28).step_by(9973).map(LabelId);
            for (label, time_ns) in labels.zip([0, 1 << 45, u64::MAX >> 1].into_iter().cycle()) {
                let quick = EdgeTemplate::new(edge, label).unwrap().fill(time_ns).to_le_bytes();
                assert_eq!(
                    quick[..=quick[0].into()],
                    frame::encode(&edge.event(label, time_ns)).unwrap()
                );
            }
        }
    }
}
