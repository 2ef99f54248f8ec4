//! Reads the fields of a record as postcard wrote them, several times faster than serde does.

use serde::de::DeserializeOwned;

use crate::{CallId, KernelId, Launch, NameId, Resources, Shape, Work};

/// The variant number of [`Work::Kernel`].
const KERNEL: u8 = 0;
/// More than all the fields that an event will ever gain take, as zeros.
const PADDING_BYTES: usize = 64;

/// Decodes any record. One that was written before its event gained a field reads as zeros there.
pub fn decode<T: DeserializeOwned>(record: &[u8]) -> Option<T> {
    match postcard::from_bytes(record) {
        Err(postcard::Error::DeserializeUnexpectedEnd) if !record.is_empty() => {
            postcard::from_bytes(&[record, &[0; PADDING_BYTES]].concat()).ok()
        }
        decoded => decoded.ok(),
    }
}

/// Each method gives up on anything unusual, which is then left to [`decode`].
pub struct Fields<'a>(pub &'a [u8]);

impl Fields<'_> {
    #[inline(always)]
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Option<()> {
        (self.byte()? == byte).then_some(())
    }

    #[inline(always)]
    pub fn flag(&mut self) -> Option<bool> {
        self.byte().filter(|&byte| byte < 2).map(|byte| byte == 1)
    }

    #[inline(always)]
    pub fn u32(&mut self) -> Option<u32> {
        let (value, rest) = match *self.0 {
            [a @ ..0x80, ref rest @ ..] => (a.into(), rest),
            [a, b @ ..0x80, ref rest @ ..] => (group(a, 0) | group(b, 1), rest),
            _ => {
                let (value, rest) = long_varint(self.0, 5)?;
                (value.try_into().ok()?, rest)
            }
        };
        self.0 = rest;
        Some(value)
    }

    #[inline(always)]
    pub fn u64(&mut self) -> Option<u64> {
        let (value, rest) = long_varint(self.0, 9)?;
        self.0 = rest;
        Some(value)
    }

    #[inline(always)]
    pub fn fixed_u64(&mut self) -> Option<u64> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*bytes))
    }

    #[inline(always)]
    pub fn optional_u32(&mut self) -> Option<Option<u32>> {
        Some(if self.flag()? { Some(self.u32()?) } else { None })
    }

    #[inline(always)]
    pub fn launch(&mut self) -> Option<Launch> {
        Some(Launch {
            call: CallId(self.u64()?),
            kernel: KernelId(self.u32()?),
            shape: self.shape()?,
            resident_blocks: self.optional_u32()?,
            probed: self.flag()?,
            stratum: if self.0.is_empty() { 0 } else { self.u32()? },
        })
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
    pub fn kernel(&mut self) -> Option<Work> {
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

#[inline(always)]
fn group(byte: u8, index: u32) -> u32 {
    u32::from(byte & 0x7f) << (7 * index)
}

/// Of at most this many bytes, which cannot overflow. The short ones are spelt out, as the compiler
/// does not unroll a loop within the decoder.
#[inline(always)]
fn long_varint(bytes: &[u8], most: usize) -> Option<(u64, &[u8])> {
    let (value, rest) = match *bytes {
        [a @ ..0x80, ref rest @ ..] => (a.into(), rest),
        [a, b @ ..0x80, ref rest @ ..] => (group(a, 0) | group(b, 1), rest),
        [a, b, c @ ..0x80, ref rest @ ..] => (group(a, 0) | group(b, 1) | group(c, 2), rest),
        [a, b, c, d @ ..0x80, ref rest @ ..] => {
            (group(a, 0) | group(b, 1) | group(c, 2) | group(d, 3), rest)
        }
        _ => {
            let (own, rest) =
                bytes.split_at(bytes.iter().take(most).position(|&it| it < 0x80)? + 1);
            return Some((
                own.iter().rfold(0, |value, &it| value << 7 | u64::from(it & 0x7f)),
                rest,
            ));
        }
    };
    Some((value.into(), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_can_gain_a_field() {
        type Old = (u32, String);
        type New = (u32, String, Option<u64>, Vec<u8>);
        let old = postcard::to_stdvec(&(7u32, "name")).unwrap();
        let new = postcard::to_stdvec(&(7u32, "name", Some(1u64), vec![2u8])).unwrap();
        assert_eq!(decode::<New>(&old), Some((7, "name".into(), None, vec![])));
        assert_eq!(decode::<Old>(&new), Some((7, "name".into())));
    }
}
