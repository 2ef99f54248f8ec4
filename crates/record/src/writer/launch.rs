//! The two records of a launch that differs from an earlier one only in its call. They
//! decode as the general encoder's do, at a fraction of its cost.

use super::{Writer, thread};
use crate::decode::{CALL, LAUNCH, TIMED};
use crate::event::HAS_DETAILS;
use crate::{Call, CallId, Event, Header, Launch, frame};

const TAIL_BYTES: usize = 32;
/// More than both records can take.
const ROOM: usize = 128;

/// A launch's record after its call's id.
#[derive(Clone, Copy)]
pub struct LaunchTail {
    bytes: [u8; TAIL_BYTES],
    /// A whole word, so that copies of the struct are made of aligned parts.
    length: usize,
}

impl LaunchTail {
    /// Absent if it is too long.
    pub fn new(launch: Launch) -> Option<Self> {
        let mut record = [0; 3 + TAIL_BYTES];
        let length =
            frame::encode_into(&Event::Launch(Launch { call: CallId(0), ..launch }), &mut record)?;
        Some(Self { bytes: *record.last_chunk()?, length: length - 3 })
    }

    #[inline(always)]
    fn encode(&self, header: &Header, call: &Call, space: &mut [u8; ROOM]) -> usize {
        space[1] = LAUNCH;
        let id_end = varint(space, 2, call.id.0);
        space[id_end..][..TAIL_BYTES].copy_from_slice(&self.bytes);
        let second = id_end + self.length % ROOM;
        (space[0], space[second + 1]) = (second as u8 - 1, TIMED);
        space[second + 2..][..8].copy_from_slice(&(header.start_ns | HAS_DETAILS).to_le_bytes());
        let mut end = varint(space, second + 10, header.duration_ns);
        end = optional(space, end, header.stack.map(|stack| stack.0));
        for field in
            [CALL.into(), call.id.0, call.name.0.into(), call.status.into(), call.class as u64]
        {
            end = varint(space, end, field);
        }
        // The fields after the stream are absent, which a reader takes them to be if they are left out.
        end = optional(space, end, call.stream.map(|stream| stream.0));
        space[second] = (end - second - 1) as u8;
        end
    }
}

/// Returns where it ends.
#[inline(always)]
fn optional(space: &mut [u8; ROOM], at: usize, value: Option<u32>) -> usize {
    space[at % ROOM] = value.is_some().into();
    value.map_or(at + 1, |value| varint(space, at + 1, value.into()))
}

/// Returns where it ends.
#[inline(always)]
fn varint(space: &mut [u8; ROOM], mut at: usize, mut value: u64) -> usize {
    while value >= 0x80 {
        space[at % ROOM] = value as u8 | 0x80;
        (at, value) = (at + 1, value >> 7);
    }
    space[at % ROOM] = value as u8;
    at + 1
}

impl Writer {
    /// Does what [`Writer::record`] of the launch and then the call does, unless that takes a new chunk.
    /// The call has no event, and waits for nothing.
    #[inline(always)]
    pub fn try_record_launch(&self, tail: &LaunchTail, header: &Header, call: &Call) -> bool {
        let encode = |space: &mut [u8]| Some(tail.encode(header, call, space.first_chunk_mut()?));
        let is_recorded = thread::chunk_of(self).is_some_and(|chunk| chunk.append_with(encode));
        self.flush_if_finished();
        is_recorded
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CallClass, KernelId, NameId, Shape, StackId, StreamId, Timed, fields};

    #[test]
    fn the_records_decode_to_what_was_given() {
        for bits in 0..64 {
            let (long, short) = (u64::MAX >> bits, u32::MAX >> (bits / 2));
            let stack = (bits % 2 == 0).then_some(StackId(short));
            let header = Header { start_ns: long >> 1, duration_ns: long / 3, stack };
            let call = Call {
                status: short,
                stream: (bits % 3 == 0).then_some(StreamId(short)),
                ..Call::new(CallId(long), NameId(short), CallClass::Launch)
            };
            let shape =
                Shape { grid: [short, 1, 2], block: [1024, 1, 1], dynamic_shared_bytes: short };
            let launch = Launch {
                call: call.id,
                kernel: KernelId(short),
                shape,
                resident_blocks: Some(bits),
                probed: false,
                stratum: bits,
            };
            let mut space = [0; ROOM];
            let length = LaunchTail::new(launch).unwrap().encode(&header, &call, &mut space);
            let read: Vec<_> = frame::records(&space[..length]).map(fields::decode).collect();
            let given = [Event::Launch(launch), Event::Timed(header, Timed::Call(call))];
            assert_eq!(read, given.map(Some));
        }
    }
}
