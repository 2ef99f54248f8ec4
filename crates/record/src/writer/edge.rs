//! The two ends of a plain NVTX range, encoded in registers. The bytes are those that the general
//! encoder gives, at a fraction of its cost.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::compiler_fence;

use super::Writer;
use super::thread::Hand;
use crate::{Annotation, Event, LabelId, Occurrence, Timestamp, frame};

#[derive(Clone, Copy)]
pub enum Edge {
    /// Without a payload.
    Push,
    Pop,
}

/// By edge: the record of time 0 and label 0, as a little-endian number.
pub(super) struct Blanks([u128; 2]);

/// After the length and two variant numbers.
const TIME_BYTE: usize = 3;
const LABEL_BYTE: usize = TIME_BYTE + 8;

impl Edge {
    fn event(self, label: LabelId, time_ns: u64) -> Event {
        let time = Timestamp::new(time_ns);
        Event::Annotation(match self {
            Self::Push => Annotation::Push(Occurrence { time, label, payload: None }),
            Self::Pop => Annotation::Pop { time, label },
        })
    }
}

impl Blanks {
    pub fn new() -> Self {
        Self([Edge::Push, Edge::Pop].map(|edge| {
            let mut bytes = [0; 16];
            frame::encode_into(&edge.event(LabelId(0), 0), &mut bytes);
            u128::from_le_bytes(bytes)
        }))
    }

    /// Absent if the label takes more than two bytes. An absent payload is a zero, wherever it falls.
    #[inline(always)]
    fn fill(&self, edge: Edge, LabelId(label): LabelId, time_ns: u64) -> Option<u128> {
        let (varint, extra_bytes) = match label {
            ..0x80 => (label, 0),
            0x80..0x4000 => (label & 0x7f | 0x80 | label >> 7 << 8, 1),
            _ => return None,
        };
        let fields =
            u128::from(time_ns) << (8 * TIME_BYTE) | u128::from(varint) << (8 * LABEL_BYTE);
        Some((self.0[edge as usize] | fields) + extra_bytes)
    }
}

/// One thread's way to record edges.
#[derive(Clone, Copy)]
pub struct Edges {
    writer: &'static Writer,
    hand: Hand,
}

impl Writer {
    pub fn edges(&'static self) -> Edges {
        Edges { writer: self, hand: Hand::of_this_thread() }
    }
}

impl Edges {
    /// The same as [`Writer::record`] of that annotation.
    pub fn record(self, edge: Edge, label: LabelId, time_ns: u64) {
        if !self.try_record(edge, label, time_ns) {
            self.writer.record(&edge.event(label, time_ns));
        }
    }

    /// Does what [`Writer::record`] does, but only if that is quick and takes no system call.
    #[inline(always)]
    pub fn try_record(self, edge: Edge, label: LabelId, time_ns: u64) -> bool {
        let Self { writer, hand } = self;
        let quick = writer.blanks.fill(edge, label, time_ns).zip(hand.chunk_of(writer));
        if writer.finished.load(Relaxed)
            || !quick.is_some_and(|(record, chunk)| chunk.append_short(record))
        {
            return false;
        }
        compiler_fence(SeqCst);
        if writer.finished.load(Relaxed) {
            writer.write_through();
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_encoders_give_the_same_bytes() {
        for edge in [Edge::Push, Edge::Pop] {
            for (label, time_ns) in
                (0..0x4000).map(LabelId).zip([0, 1 << 45, u64::MAX].into_iter().cycle())
            {
                let quick = Blanks::new().fill(edge, label, time_ns).unwrap().to_le_bytes();
                assert_eq!(
                    quick[..=quick[0].into()],
                    frame::encode(&edge.event(label, time_ns)).unwrap()
                );
            }
        }
    }
}
