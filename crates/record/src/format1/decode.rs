//! Turns a record of format 1 into its event. The kinds that come by the million are decoded by hand.

use super::event::*;
use crate::fields::{Fields, decode};
use crate::{CallId, LabelId, NameId};

/// False for a record of an unknown kind.
#[inline(always)]
pub fn visit(record: &[u8], mut visit: impl FnMut(Event)) -> bool {
    visit_common(record, &mut visit).is_some() || decode(record).map(visit).is_some()
}

#[inline(always)]
fn visit_common(record: &[u8], visit: &mut impl FnMut(Event)) -> Option<()> {
    let mut fields = Fields(record);
    match fields.byte()? {
        ANNOTATION => {
            let kind = fields.byte().filter(|kind| matches!(*kind, PUSH | POP))?;
            let (time, label) = (fields.fixed_u64()?.to_le_bytes(), LabelId(fields.u32()?));
            if kind == POP {
                visit(Event::Annotation(Annotation::Pop { time, label }));
            } else {
                fields.expect(0)?;
                let at = Occurrence { time, label, payload: None };
                visit(Event::Annotation(Annotation::Push(at)));
            }
        }
        CALL => visit(Event::Call(Call {
            id: CallId(fields.u64()?),
            name: NameId(fields.u32()?),
            start_ns: fields.u64()?,
            duration_ns: fields.u64()?,
            status: fields.u32()?,
        })),
        LAUNCH => visit(Event::Launch(fields.launch()?)),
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
                    assert_eq!(Some(event), decode(&record));
                    taken.update(|count| count + 1);
                });
                Ok(())
            };
            TestRunner::deterministic().run(&prop::collection::vec(byte, 0..60), check).unwrap();
            assert!(taken.get() > 3, "{start:?}");
        }
    }
}
