//! What a program says about itself through NVTX. Encoded by position, like [`crate::Event`].

use serde::{Deserialize, Serialize};

/// Of the ranges that stand for MPI calls, which are named as in C.
pub const MPI_DOMAIN: &str = "MPI";

/// Defined by an [`Annotation::Label`] earlier in the same thread. Several ids may stand for equal
/// labels, as threads do not share them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LabelId(pub u32);

/// Nanoseconds in a fixed eight bytes, which are quicker to write than a varint and hardly longer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timestamp([u8; 8]);

impl Timestamp {
    #[inline]
    pub fn new(ns: u64) -> Self {
        Self(ns.to_le_bytes())
    }

    #[inline]
    pub fn ns(self) -> u64 {
        u64::from_le_bytes(self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Annotation {
    Label(LabelId, Box<Label>),
    Mark(Occurrence),
    Push(Occurrence),
    /// Closes the thread's latest open range with this label.
    Pop {
        time: Timestamp,
        label: LabelId,
    },
    /// Opens a range that any thread may end; `id` is unique within the process.
    Start {
        id: u64,
        at: Occurrence,
    },
    End {
        id: u64,
        time: Timestamp,
    },
    Name(Box<Named>, String),
    Oddity(Oddity),
    /// Recording was switched on or off. A process with none of these was recorded throughout.
    Capture {
        time: Timestamp,
        is_on: bool,
    },
}

/// What repeats from one mark or range to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Label {
    /// Absent for the default domain.
    pub domain: Option<String>,
    pub name: Option<String>,
    /// ARGB.
    pub color: Option<u32>,
    /// 0 for none.
    pub category: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Occurrence {
    pub time: Timestamp,
    pub label: LabelId,
    pub payload: Option<Payload>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Payload {
    Unsigned(u64),
    Signed(i64),
    Real(f64),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Named {
    Thread(u32),
    /// `id` is as in [`crate::Activity`], if known; `handle` is the program's.
    Stream {
        id: Option<u32>,
        handle: u64,
    },
    Category {
        domain: Option<String>,
        number: u32,
    },
}

/// A call that could not be taken at its word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Oddity {
    PopWithoutPush,
    EndWithoutStart,
    /// Null, unreadable or not Unicode.
    BadString,
    /// Null, unreadable or of another size than NVTX 3's.
    BadAttributes,
    /// Not a domain or string that NVTX gave out.
    BadHandle,
    StructuredPayload,
    /// Made from inside another, as by a signal handler, and dropped.
    NestedCall,
}
