//! What all timed events have in common.

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::StackId;

/// The start is encoded in a fixed eight bytes, which are quicker to write than a varint and hardly
/// longer. Its top bit says whether the other fields follow, as most events have neither.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Header {
    /// Nanoseconds of the host's `CLOCK_MONOTONIC`, below 2⁶³.
    pub start_ns: u64,
    pub duration_ns: u64,
    /// Where in the program it happened, if that was recorded.
    pub stack: Option<StackId>,
}

pub(crate) const HAS_DETAILS: u64 = 1 << 63;

impl Serialize for Header {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let start = self.start_ns.min(!HAS_DETAILS);
        match (self.duration_ns, self.stack) {
            (0, None) => (start.to_le_bytes(),).serialize(serializer),
            details => ((start | HAS_DETAILS).to_le_bytes(), details).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Header {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple(2, HeaderVisitor)
    }
}

struct HeaderVisitor;

impl<'de> Visitor<'de> for HeaderVisitor {
    type Value = Header;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an event's header")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut fields: A) -> Result<Header, A::Error> {
        let cut_short = || A::Error::invalid_length(0, &self);
        let start = u64::from_le_bytes(fields.next_element()?.ok_or_else(cut_short)?);
        let (duration_ns, stack) = match start & HAS_DETAILS {
            0 => (0, None),
            _ => fields.next_element()?.ok_or_else(cut_short)?,
        };
        Ok(Header { start_ns: start & !HAS_DETAILS, duration_ns, stack })
    }
}
