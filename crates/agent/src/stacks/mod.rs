//! Numbers the places that the program calls from, and records each once.

use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use warplens_record::NameId;
use warplens_record::data::{self, CallerId, DataEvent, ReturnAddress};
use warplens_symbols::live;

use crate::session::{Budget, Sink, Source, Sources};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Stack {
    pub return_addresses: Vec<usize>,
    pub slots: Vec<u8>,
    pub outlined: Option<usize>,
}

pub struct Caller {
    pub id: CallerId,
    pub stack: Stack,
}

type SourceLocation = (Option<NameId>, Option<NameId>, Option<u32>);

pub struct Stacks {
    sink: &'static Sink,
    by_stack: RwLock<FxHashMap<Stack, Arc<Caller>>>,
    by_source: RwLock<FxHashMap<SourceLocation, CallerId>>,
    unwinding: Budget<20, 1>,
}

impl Source for Stacks {
    fn start(earlier: &Sources) -> Self {
        let (by_stack, by_source, unwinding) = Default::default();
        Self { sink: earlier.sink, by_stack, by_source, unwinding }
    }
}

impl Stacks {
    /// The stack of this thread's current call, unless unwinding has taken its share of the time.
    pub fn unwind(&self) -> Option<CallerId> {
        (self.unwinding.credit_ns(self.sink) > 0).then(|| {
            let stack = || Stack { return_addresses: live::stack(), ..Stack::default() };
            self.unwinding.spend(self.sink, || self.of_stack(stack()).id)
        })
    }

    pub fn of_stack(&self, stack: Stack) -> Arc<Caller> {
        if let Some(caller) = self.by_stack.read().get(&stack) {
            return caller.clone();
        }
        // Takes the loader's lock, so ours is not held meanwhile.
        let frames = live::locate(&stack.return_addresses).into_iter().map(|(address, bias)| {
            let binary = self.sink.writer.intern(&address.path);
            ReturnAddress {
                binary,
                stamp: address.stamp,
                bias: bias as u64,
                offset: address.offset,
            }
        });
        let description = data::Caller::Stack {
            frames: frames.collect(),
            slots: stack.slots.clone(),
            outlined: stack.outlined.map(|address| address as u64),
        };
        let mut known = self.by_stack.write();
        let new =
            |stack: &Stack| Caller { id: define(self.sink, description), stack: stack.clone() };
        known.entry(stack).or_insert_with_key(|stack| Arc::new(new(stack))).clone()
    }

    pub fn of_source(&self, source: SourceLocation) -> CallerId {
        let known = self.by_source.read().get(&source).copied();
        known.unwrap_or_else(|| {
            let (file, function, line) = source;
            let new = || define(self.sink, data::Caller::Source { file, function, line });
            *self.by_source.write().entry(source).or_insert_with(new)
        })
    }
}

fn define(sink: &Sink, caller: data::Caller) -> CallerId {
    let id = CallerId(sink.next_id());
    sink.record(warplens_record::Event::Data(DataEvent::Caller(id, caller)));
    id
}
