//! Gives each label a number, so that its strings are recorded once per thread.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use rustc_hash::{FxBuildHasher, FxHashMap};
use warplens_record::{Annotation, Label, LabelId, Oddity};

use super::arguments::{Attributes, Domain, Message};
use super::thread::Invocation;

/// Programs that put a counter in every name must not fill the memory.
const MAX_LABELS: usize = 1 << 14;

/// `warplens.h` and `warplens-annotate` switch capture with marks in this domain, as the program
/// may have no CUDA.
const CONTROL_DOMAIN: &str = "warplens";

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    None,
    /// It is the range that `--capture-range` names.
    HoldsCapture,
    StartsCapture,
    StopsCapture,
}

#[derive(Clone, Copy)]
struct Known {
    /// Absent until the label has been recorded.
    id: Option<LabelId>,
    effect: Effect,
    is_valid: bool,
}

pub struct Labels(FxHashMap<u64, Known>);

impl Labels {
    pub const fn new() -> Self {
        Self(HashMap::with_hasher(FxBuildHasher))
    }
}

#[inline(always)]
pub fn digest(domain: Domain) -> u64 {
    domain.map_or(0, |domain| domain.digest)
}

/// A 64-bit digest stands for the label. Pointers cannot, as they may lead to another text each time.
#[inline(always)]
fn key(domain: Domain, attributes: &Attributes) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let color = attributes.color.map_or(ODD, u64::from);
    let numbers = (u64::from(attributes.category) << 32 ^ color).wrapping_mul(ODD);
    let message = if let Some(message) = attributes.message { message.digest() } else { 0 };
    message ^ digest(domain).rotate_left(1) ^ numbers
}

impl Invocation<'_> {
    /// The id is absent if the event is not to be recorded.
    #[inline(always)]
    pub fn label(&mut self, domain: Domain, attributes: &Attributes) -> (Option<LabelId>, Effect) {
        let key = key(domain, attributes);
        let is_open = self.nvtx.sink.window.is_open();
        let known = match self.thread.labels.0.get(&key) {
            Some(&known) if known.id.is_some() || !is_open => known,
            _ => self.learn(key, domain, *attributes, is_open),
        };
        if !known.is_valid {
            self.note(Oddity::BadString);
        }
        (known.id.filter(|_| is_open || known.effect == Effect::HoldsCapture), known.effect)
    }

    #[cold]
    fn learn(&mut self, key: u64, domain: Domain, attributes: Attributes, is_open: bool) -> Known {
        let (name, is_valid) = attributes.message.map(Message::decode).unzip();
        let domain = domain.map(|domain| domain.text);
        let effect = match (domain, name.as_deref()) {
            (Some(CONTROL_DOMAIN), Some("start capture")) => Effect::StartsCapture,
            (Some(CONTROL_DOMAIN), Some("stop capture")) => Effect::StopsCapture,
            (_, Some(name)) if self.nvtx.sink.window.opens_for(domain, name) => {
                Effect::HoldsCapture
            }
            _ => Effect::None,
        };
        let id = (is_open || effect == Effect::HoldsCapture).then(|| {
            let id = LabelId(self.nvtx.next_label.fetch_add(1, Ordering::Relaxed));
            let Attributes { color, category, .. } = attributes;
            let label = Label { domain: domain.map(String::from), name, color, category };
            self.record(Annotation::Label(id, Box::new(label)));
            id
        });
        let labels = &mut self.thread.labels.0;
        if labels.len() >= MAX_LABELS {
            labels.clear();
        }
        let known = Known { id, effect, is_valid: is_valid != Some(false) };
        labels.insert(key, known);
        known
    }
}
