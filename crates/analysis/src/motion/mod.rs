//! One process's data motion: OpenACC's constructs and variables, and the evidence on copies.

mod copy_site;
mod price;
mod sources;
mod texts;

use rustc_hash::FxHashMap;
use warplens_record::data::{
    Caller, CallerId, Construct, CopyId, DataEvent, HostCopy, MemoryChange, Move,
};

pub use self::copy_site::{Copied, CopySite};
pub use self::price::Prices;
pub use self::sources::{Origin, Sources};
pub use self::texts::SourceText;

#[derive(Default)]
pub struct Motion {
    callers: FxHashMap<CallerId, Caller>,
    /// With their threads, in order of start.
    pub constructs: Vec<(u32, Construct)>,
    /// With their threads.
    pub moves: Vec<(u32, Move)>,
    /// In order.
    pub copies: Vec<HostCopy>,
    pub contents: FxHashMap<CopyId, Contents>,
    /// In order.
    pub memory: Vec<MemoryChange>,
}

#[derive(Clone, Copy)]
pub struct Contents {
    pub hash: u64,
    /// Of what a download overwrote.
    pub replaced: Option<u64>,
}

impl Motion {
    pub fn add(&mut self, tid: u32, event: DataEvent) {
        match event {
            DataEvent::Caller(id, caller) => _ = self.callers.insert(id, caller),
            DataEvent::Construct(construct) => self.constructs.push((tid, construct)),
            DataEvent::Move(moved) => self.moves.push((tid, moved)),
            DataEvent::Copy(copy) => self.copies.push(copy),
            DataEvent::Contents { copy, hash, replaced } => {
                self.contents.insert(copy, Contents { hash, replaced });
            }
            DataEvent::Memory(change) => self.memory.push(change),
        }
    }

    pub fn put_in_order(&mut self) {
        self.constructs.sort_by_key(|(_, construct)| construct.start_ns);
        self.moves.sort_by_key(|(_, moved)| moved.time_ns);
        self.copies.sort_unstable_by_key(|copy| copy.id);
        self.memory.sort_unstable_by_key(|change| change.call);

        // A copy that was not unwound probably comes from where the last one like it did.
        let mut last = FxHashMap::default();
        for copy in &mut self.copies {
            let caller = last.entry((copy.direction, copy.host, copy.bytes)).or_insert(None);
            copy.caller = copy.caller.or(*caller);
            *caller = copy.caller;
        }
    }
}
