//! Recognises a push that the thread has made before, which then needs no checking or hashing.

use warplens_record::{Edge, EdgeTemplate, LabelId};

use super::arguments::{ATTRIBUTES_BYTES, NARROW, REGISTERED, field};
use super::functions::{A, EX};
use super::memory::Memory;

/// A name is remembered if it fits in this, with its terminator.
const TEXT_WORDS: usize = 4;
const SLOTS: usize = 64;

/// A push's arguments as they were given, with a payload of no type and a narrow or registered name.
#[derive(Clone, Copy)]
pub struct Push {
    domain: usize,
    message: usize,
    /// The attributes' version, size, category and colour.
    head: [u64; 2],
    /// What a narrow `message` leads to, which may differ from one call to the next.
    text: Option<[u64; TEXT_WORDS]>,
}

impl Push {
    /// Absent for other pushes, and for memory that is not yet known to be readable.
    #[inline(always)]
    pub fn peek<const FORM: u32>(domain: usize, argument: usize, memory: &Memory) -> Option<Self> {
        let (head, kind, message) = match FORM {
            A => ([0; 2], NARROW, argument),
            EX => {
                let bytes = memory.peek::<ATTRIBUTES_BYTES>(argument)?;
                let word = |offset| u32::from_ne_bytes(field(&bytes, offset));
                if word(16) != 0 {
                    return None;
                }
                (words(&bytes), word(32), usize::from_ne_bytes(field(&bytes, 40)))
            }
            _ => return None,
        };
        let text = match kind {
            NARROW => Some(words(&memory.peek::<{ 8 * TEXT_WORDS }>(message)?)),
            REGISTERED => None,
            _ => return None,
        };
        Some(Self { domain, message, head, text })
    }

    #[inline(always)]
    fn slot(&self) -> usize {
        crate::slot::of(self.message as u64 ^ self.head[1], SLOTS)
    }
}

#[inline(always)]
fn words<const N: usize>(bytes: &[u8]) -> [u64; N] {
    std::array::from_fn(|index| u64::from_ne_bytes(field(bytes, 8 * index)))
}

#[derive(Clone, Copy)]
struct Remembered {
    push: Push,
    /// The bytes of the text up to its terminator.
    mask: [u64; TEXT_WORDS],
    records: Records,
}

#[derive(Clone, Copy)]
pub struct Records {
    pub label: LabelId,
    pub push: EdgeTemplate,
    pub pop: EdgeTemplate,
}

/// On the heap, as every thread of the program has the agent's variables.
pub struct Repeats(Option<Box<[Option<Remembered>; SLOTS]>>);

impl Repeats {
    pub const fn new() -> Self {
        Self(None)
    }

    #[inline(always)]
    pub fn records(&self, push: &Push) -> Option<&Records> {
        let Remembered { push: old, mask, records } = self.0.as_ref()?[push.slot()].as_ref()?;
        let changes = match (&old.text, &push.text) {
            (Some(old), Some(new)) => {
                let change = |word: usize| (old[word] ^ new[word]) & mask[word];
                change(0) | change(1) | change(2) | change(3)
            }
            (None, None) => (old.message ^ push.message) as u64,
            _ => return None,
        };
        (changes == 0 && old.domain == push.domain && old.head == push.head).then_some(records)
    }

    pub fn remember(&mut self, push: Push, label: LabelId) {
        let mut mask = [0; 8 * TEXT_WORDS];
        if let Some(text) = push.text {
            let bytes = text.map(u64::to_ne_bytes);
            let Some(end) = bytes.as_flattened().iter().position(|&byte| byte == 0) else { return };
            mask[..=end].fill(u8::MAX);
        }
        let [Some(start), Some(pop)] =
            [Edge::Push, Edge::Pop].map(|edge| EdgeTemplate::new(edge, label))
        else {
            return;
        };
        let records = Records { label, push: start, pop };
        if self.0.is_none() {
            // An array would be built on the stack first, which may be too small for it.
            self.0 = vec![None; SLOTS].into_boxed_slice().try_into().ok();
        }
        if let Some(slots) = &mut self.0 {
            slots[push.slot()] = Some(Remembered { push, mask: words(&mask), records });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_push_is_a_repeat_only_while_its_text_stays_the_same() {
        #[repr(align(64))]
        struct Text([u8; 32]);
        let (mut text, mut memory, mut repeats) = (Text([0; 32]), Memory::new(), Repeats::new());
        let mut push = |bytes: &[u8]| {
            text.0[..bytes.len()].copy_from_slice(bytes);
            let address = std::hint::black_box(&text.0).as_ptr().addr();
            memory.narrow(address);
            Push::peek::<A>(0, address, &memory).unwrap()
        };
        repeats.remember(push(b"step 1\0"), LabelId(5));
        let label = |push| repeats.records(&push).map(|records| records.label);
        assert_eq!(label(push(b"step 1\0 and what lies beyond")), Some(LabelId(5)));
        assert_eq!([label(push(b"step 2\0")), label(push(b"step 12\0"))], [None; 2]);
    }
}
