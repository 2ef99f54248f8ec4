//! The two records of a launch that differs from an earlier one only in its call. The bytes are
//! those that the general encoder gives, at a fraction of its cost.

use super::{Writer, thread};
use crate::decode::{CALL, LAUNCH};
use crate::{Call, CallId, Event, Launch, frame};

const TAIL_BYTES: usize = 32;
/// More than both records can take.
const ROOM: usize = 128;

/// A launch's record after its call's id.
#[derive(Clone, Copy)]
pub struct LaunchTail {
    bytes: [u8; TAIL_BYTES],
    length: u8,
}

impl LaunchTail {
    /// Absent if it is too long.
    pub fn new(launch: Launch) -> Option<Self> {
        let mut record = [0; 3 + TAIL_BYTES];
        let length =
            frame::encode_into(&Event::Launch(Launch { call: CallId(0), ..launch }), &mut record)?;
        Some(Self { bytes: *record.last_chunk()?, length: length as u8 - 3 })
    }

    #[inline(always)]
    fn encode(&self, call: &Call, space: &mut [u8; ROOM]) -> usize {
        space[1] = LAUNCH;
        let id_end = varint(space, 2, call.id.0);
        space[id_end..][..TAIL_BYTES].copy_from_slice(&self.bytes);
        let second = id_end + usize::from(self.length);
        (space[0], space[second + 1]) = (second as u8 - 1, CALL);
        let mut end = second + 2;
        for field in
            [call.id.0, call.name.0.into(), call.start_ns, call.duration_ns, call.status.into()]
        {
            end = varint(space, end, field);
        }
        space[second] = (end - second - 1) as u8;
        end
    }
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
    #[inline]
    pub fn try_record_launch(&self, tail: &LaunchTail, call: &Call) -> bool {
        let encode = |space: &mut [u8]| Some(tail.encode(call, space.first_chunk_mut()?));
        let is_recorded = thread::chunk_of(self).is_some_and(|chunk| chunk.append_with(encode));
        self.flush_if_finished();
        is_recorded
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{KernelId, NameId, Shape};

    #[test]
    fn both_encoders_give_the_same_bytes() {
        for bits in 0..64 {
            let (long, short) = (u64::MAX >> bits, u32::MAX >> (bits / 2));
            let call = Call {
                id: CallId(long),
                name: NameId(short),
                start_ns: long,
                duration_ns: long / 3,
                status: short,
            };
            let shape =
                Shape { grid: [short, 1, 2], block: [1024, 1, 1], dynamic_shared_bytes: short };
            let launch = Launch {
                call: call.id,
                kernel: KernelId(short),
                shape,
                resident_blocks: Some(bits),
                probed: false,
            };
            let mut space = [0; ROOM];
            let length = LaunchTail::new(launch).unwrap().encode(&call, &mut space);
            let general = [Event::Launch(launch), Event::Call(call)]
                .map(|event| frame::encode(&event).unwrap());
            assert_eq!(space[..length], general.concat());
        }
    }
}
