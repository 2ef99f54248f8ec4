//! Turns a record into an event. The kinds that come by the million are decoded by hand, several
//! times faster than serde does it; everything else, and anything unusual, is left to postcard.

use crate::{
    Activity, Annotation, Call, CallId, Event, KernelId, LabelId, Launch, NameId, Occurrence,
    Resources, Shape, Timestamp, Work,
};

// Variant numbers, which the hand-written encoder of launches needs too.
pub const CALL: u8 = 3;
pub const LAUNCH: u8 = 4;
const ACTIVITY: u8 = 6;
const ANNOTATION: u8 = 18;
const PUSH: u8 = 2;
const POP: u8 = 3;
const KERNEL: u8 = 0;

/// False for a record of an unknown kind. Each kind has its own call, so that an inlined `visit`
/// takes the fields straight from registers.
#[inline(always)]
pub fn visit(record: &[u8], mut visit: impl FnMut(Event)) -> bool {
    visit_common(record, &mut visit).is_some() || postcard::from_bytes(record).map(visit).is_ok()
}

#[inline(always)]
fn visit_common(record: &[u8], visit: &mut impl FnMut(Event)) -> Option<()> {
    let mut fields = Fields(record);
    match fields.byte()? {
        ANNOTATION => {
            let kind = fields.byte().filter(|kind| matches!(*kind, PUSH | POP))?;
            let (time, label) = (fields.timestamp()?, LabelId(fields.u32()?));
            if kind == POP {
                visit(Event::Annotation(Annotation::Pop { time, label }));
            } else {
                fields.expect(0)?;
                visit(Event::Annotation(Annotation::Push(Occurrence {
                    time,
                    label,
                    payload: None,
                })));
            }
        }
        CALL => visit(Event::Call(Call {
            id: CallId(fields.u64()?),
            name: NameId(fields.u32()?),
            start_ns: fields.u64()?,
            duration_ns: fields.u64()?,
            status: fields.u32()?,
        })),
        LAUNCH => visit(Event::Launch(Launch {
            call: CallId(fields.u64()?),
            kernel: KernelId(fields.u32()?),
            shape: fields.shape()?,
            resident_blocks: if fields.flag()? { Some(fields.u32()?) } else { None },
            probed: fields.flag()?,
        })),
        ACTIVITY => visit(Event::Activity(Activity {
            correlation: fields.u32()?,
            device: fields.u32()?,
            stream: fields.u32()?,
            time_ns: if fields.flag()? { Some((fields.u64()?, fields.u64()?)) } else { None },
            work: fields.kernel()?,
        })),
        _ => return None,
    }
    Some(())
}

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    #[inline(always)]
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Option<()> {
        (self.byte()? == byte).then_some(())
    }

    #[inline(always)]
    fn flag(&mut self) -> Option<bool> {
        self.byte().filter(|&byte| byte < 2).map(|byte| byte == 1)
    }

    /// Of at most this many bytes, which cannot overflow.
    #[inline(always)]
    fn varint(&mut self, bytes: u32) -> Option<u64> {
        let mut value = 0;
        for index in 0..bytes {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    #[inline(always)]
    fn u32(&mut self) -> Option<u32> {
        self.varint(5)?.try_into().ok()
    }

    #[inline(always)]
    fn u64(&mut self) -> Option<u64> {
        self.varint(9)
    }

    #[inline(always)]
    fn timestamp(&mut self) -> Option<Timestamp> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(Timestamp::new(u64::from_le_bytes(*bytes)))
    }

    #[inline(always)]
    fn shape(&mut self) -> Option<Shape> {
        Some(Shape {
            grid: [self.u32()?, self.u32()?, self.u32()?],
            block: [self.u32()?, self.u32()?, self.u32()?],
            dynamic_shared_bytes: self.u32()?,
        })
    }

    #[inline(always)]
    fn kernel(&mut self) -> Option<Work> {
        self.expect(KERNEL)?;
        let (name, shape) = (NameId(self.u32()?), self.shape()?);
        let (registers, static_shared_bytes, local_bytes) = (self.u32()?, self.u32()?, self.u32()?);
        Some(Work::Kernel {
            name,
            shape,
            resources: Resources { registers, static_shared_bytes, local_bytes },
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn both_decoders_agree_on_any_bytes() {
        let starts = [&[CALL][..], &[LAUNCH], &[ACTIVITY], &[ANNOTATION, PUSH], &[ANNOTATION, POP]];
        for start in starts {
            let taken = std::cell::Cell::new(0);
            let byte = prop_oneof![3 => 0..2u8, 2 => any::<u8>()];
            let check = |rest: Vec<u8>| {
                let record = [start, &rest].concat();
                visit_common(&record, &mut |event| {
                    assert_eq!(Ok(event), postcard::from_bytes(&record));
                    taken.update(|count| count + 1);
                });
                Ok(())
            };
            TestRunner::deterministic().run(&prop::collection::vec(byte, 0..60), check).unwrap();
            assert!(taken.get() > 10, "{start:?}");
        }
    }
}
