//! Marks and ranges.

use std::sync::atomic::{AtomicU64, Ordering};

use warplens_record::{Annotation, Edge, LabelId, Occurrence, Oddity, Timestamp};

use super::arguments::{Attributes, Domain};
use super::labels::{Effect, digest};
use super::thread::Caller;
use crate::window::Holder;

/// What push and pop return on an error.
pub const FAILED: i32 = -1;

/// A range's id is its number, then these flags, so that any thread can end it without a lookup.
const IS_RECORDED: u64 = 1;
const HOLDS_CAPTURE: u64 = 2;
const FLAG_BITS: u32 = 2;

/// Threads take numbers in batches, so as not to fight over the counter.
const BATCH: u64 = 256;
static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);

struct Pushed {
    /// Absent if the push was not recorded.
    label: Option<LabelId>,
    holder: Option<Holder>,
}

/// One thread's open ranges.
pub struct Ranges {
    /// By domain.
    stacks: Vec<(u64, Vec<Pushed>)>,
    numbers: std::ops::Range<u64>,
}

impl Ranges {
    pub const fn new() -> Self {
        Self { stacks: Vec::new(), numbers: 0..0 }
    }

    /// After a fork the depths go on, but the pushes are in the parent's stream.
    pub fn disown(&mut self) {
        self.stacks.iter_mut().flat_map(|(_, stack)| stack).for_each(|pushed| pushed.label = None);
    }

    #[inline(always)]
    fn stack(&mut self, domain: Domain) -> &mut Vec<Pushed> {
        let domain = digest(domain);
        match self.stacks.iter().position(|(owner, _)| *owner == domain) {
            Some(index) => &mut self.stacks[index].1,
            None => self.new_stack(domain),
        }
    }

    /// Takes over an empty one, so that a search is only as long as the nesting is deep.
    #[cold]
    fn new_stack(&mut self, domain: u64) -> &mut Vec<Pushed> {
        let index =
            self.stacks.iter().position(|(_, stack)| stack.is_empty()).unwrap_or_else(|| {
                self.stacks.push(Default::default());
                self.stacks.len() - 1
            });
        self.stacks[index].0 = domain;
        &mut self.stacks[index].1
    }

    fn next_number(&mut self) -> u64 {
        self.numbers.next().unwrap_or_else(|| {
            let first = NEXT_NUMBER.fetch_add(BATCH, Ordering::Relaxed);
            self.numbers = first + 1..first + BATCH;
            first
        })
    }
}

impl Caller<'_> {
    fn now(&mut self) -> Timestamp {
        Timestamp::new(self.thread.clock.now_ns())
    }

    pub fn mark(&mut self, domain: Domain, attributes: Attributes) {
        match self.label(domain, &attributes) {
            (_, Effect::StartsCapture) => self.session.window.hold(Holder::Api),
            (_, Effect::StopsCapture) => self.session.window.release(Holder::Api),
            (Some(label), _) if self.session.window.is_open() => {
                let payload = attributes.payload;
                let time = self.now();
                self.record(Annotation::Mark(Occurrence { time, label, payload }));
            }
            _ => {}
        }
    }

    /// The new range's depth in its domain, from 0.
    #[inline(always)]
    pub fn push(&mut self, domain: Domain, attributes: Attributes) -> i32 {
        let (label, effect) = self.label(domain, &attributes);
        let holder = (effect == Effect::HoldsCapture)
            .then(|| Holder::Range(self.thread.ranges.next_number()))
            .inspect(|&holder| self.session.window.hold(holder));
        let stack = self.thread.ranges.stack(domain);
        let depth = stack.len() as i32;
        stack.push(Pushed { label, holder });
        match (label, attributes.payload) {
            (None, _) => {}
            (Some(label), None) => {
                self.session.writer.record_edge(Edge::Push, label, self.thread.clock.now_ns())
            }
            (Some(label), payload) => {
                let time = self.now();
                self.record(Annotation::Push(Occurrence { time, label, payload }));
            }
        }
        depth
    }

    /// The depth of the range that ended.
    #[inline(always)]
    pub fn pop(&mut self, domain: Domain) -> i32 {
        let stack = self.thread.ranges.stack(domain);
        let Some(Pushed { label, holder }) = stack.pop() else {
            self.note(Oddity::PopWithoutPush);
            return FAILED;
        };
        let depth = stack.len() as i32;
        if let Some(label) = label {
            self.session.writer.record_edge(Edge::Pop, label, self.thread.clock.now_ns());
        }
        if let Some(holder) = holder {
            self.session.window.release(holder);
        }
        depth
    }

    pub fn start(&mut self, domain: Domain, attributes: Attributes) -> u64 {
        let (label, effect) = self.label(domain, &attributes);
        let number = self.thread.ranges.next_number();
        let mut id = number << FLAG_BITS;
        if effect == Effect::HoldsCapture {
            self.session.window.hold(Holder::Range(number));
            id |= HOLDS_CAPTURE;
        }
        if let Some(label) = label {
            let at = Occurrence { time: self.now(), label, payload: attributes.payload };
            self.record(Annotation::Start { id: number, at });
            id |= IS_RECORDED;
        }
        id
    }

    pub fn end(&mut self, id: u64) {
        let number = id >> FLAG_BITS;
        if id & IS_RECORDED != 0 {
            let time = self.now();
            self.record(Annotation::End { id: number, time });
        } else if !(1..NEXT_NUMBER.load(Ordering::Relaxed)).contains(&number) {
            self.note(Oddity::EndWithoutStart);
        }
        if id & HOLDS_CAPTURE != 0 {
            self.session.window.release(Holder::Range(number));
        }
    }
}
