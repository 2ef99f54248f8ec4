//! Numbers the program's call stacks, and records each frame and each module once.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use warplens_record::{Event, FrameKind, Module, ModuleId, NameId, Stack, StackFrame, StackId};
use warplens_symbols::live;

use crate::session::{Budget, Sink, Source, Sources};

/// A stack as it is in the running program.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct LiveStack {
    /// Innermost first.
    pub return_addresses: Vec<usize>,
    pub directive: Option<DirectiveFrame>,
}

/// What one of GCC's OpenACC directives passed to the runtime.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct DirectiveFrame {
    pub slots: Vec<u8>,
    pub outlined: Option<usize>,
}

pub struct RecordedStack {
    pub id: StackId,
    pub live: LiveStack,
}

/// Tells one loaded object from another.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ModuleKey {
    loader_path: PathBuf,
    bias: usize,
    build_id: Vec<u8>,
}

pub struct Stacks {
    sink: &'static Sink,
    whole: RwLock<FxHashMap<LiveStack, Arc<RecordedStack>>>,
    /// Each recorded stack, by its caller's stack and its innermost frame.
    frames: Mutex<FxHashMap<(Option<StackId>, StackFrame), StackId>>,
    modules: Mutex<FxHashMap<ModuleKey, ModuleId>>,
    /// The addresses of the agent's own code.
    own_code: OnceLock<Range<usize>>,
    unwinding: Budget<20, 1>,
}

impl Source for Stacks {
    fn start(earlier: &Sources) -> Self {
        let (whole, frames, modules, own_code, unwinding) = Default::default();
        Self { sink: earlier.sink, whole, frames, modules, own_code, unwinding }
    }
}

impl Stacks {
    /// The return addresses that lead to this thread's current call, without the agent's own.
    pub fn return_addresses(&self) -> Vec<usize> {
        let find = || live::segment_at(Self::return_addresses as *const () as usize);
        live::stack_beyond(self.own_code.get_or_init(|| find().unwrap_or_default()).clone())
    }

    /// The stack of this thread's current call, unless unwinding has taken its share of the time.
    pub fn unwind(&self) -> Option<StackId> {
        let has_time = self.unwinding.credit_ns(self.sink) > 0;
        has_time.then(|| self.unwinding.spend(self.sink, || self.current()))
    }

    /// The stack of this thread's current call, whatever that costs.
    pub fn current(&self) -> StackId {
        self.record(LiveStack { return_addresses: self.return_addresses(), directive: None }).id
    }

    pub fn record(&self, live: LiveStack) -> Arc<RecordedStack> {
        if let Some(known) = self.whole.read().get(&live) {
            return known.clone();
        }
        let native = live.return_addresses.iter().rev().filter_map(|&it| self.locate(it));
        let directive = live.directive.clone().map(|DirectiveFrame { slots, outlined }| {
            StackFrame::Directive { slots, outlined: outlined.map(|address| address as u64) }
        });
        let id = native.chain(directive).fold(None, |caller, frame| Some(self.push(caller, frame)));
        let id = id.unwrap_or_else(|| self.of_source(None, None, None));
        let stack = Arc::new(RecordedStack { id, live: live.clone() });
        self.whole.write().entry(live).or_insert(stack).clone()
    }

    /// A stack of one frame, whose source location a runtime has given.
    pub fn of_source(
        &self,
        file: Option<NameId>,
        function: Option<NameId>,
        line: Option<u32>,
    ) -> StackId {
        self.push(None, StackFrame::Source { kind: FrameKind::Native, function, file, line })
    }

    fn push(&self, caller: Option<StackId>, frame: StackFrame) -> StackId {
        *self.frames.lock().entry((caller, frame)).or_insert_with_key(|(_, frame)| {
            let id = StackId(self.sink.next_id());
            self.sink.record(Event::Stack(Stack { id, caller, frame: frame.clone() }));
            id
        })
    }

    /// Absent for code that is in no file, such as a just-in-time compiler's. It takes the loader's
    /// lock, so none of the agent's may be held.
    fn locate(&self, address: usize) -> Option<StackFrame> {
        let key = live::find_object(|object| {
            object.contains(address).then(|| ModuleKey {
                loader_path: object.loader_path().into(),
                bias: object.bias,
                build_id: object.build_id().unwrap_or_default().into(),
            })
        })?;
        let offset = (address - key.bias) as u64;
        let module = *self.modules.lock().entry(key).or_insert_with_key(|key| {
            let (id, file) = (ModuleId(self.sink.next_id()), live::resolve_path(&key.loader_path));
            let (path, stamp) =
                (self.sink.writer.intern(&file.to_string_lossy()), live::stamp(&file));
            let (build_id, bias) = (key.build_id.clone(), key.bias as u64);
            self.sink.record(Event::Module(Module { id, path, build_id, stamp, bias }));
            id
        });
        Some(StackFrame::Address { module, offset })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::TestSink;

    #[test]
    fn stacks_share_their_outer_frames_and_each_module_is_recorded_once() {
        let test = TestSink::new(|_| {});
        let stacks = test.sources().start::<Stacks>();
        let [own, library] = [Stacks::current as *const (), libc::getppid as _].map(|it| it.addr());
        let record =
            |return_addresses| stacks.record(LiveStack { return_addresses, directive: None }).id;
        let first = record(vec![own + 1, own, library]);
        let second = record(vec![own + 2, own, library]);
        assert_eq!(record(vec![own + 1, own, 8, library]), first, "address 8 is in no module");

        let (mut modules, mut callers) = (0, FxHashMap::default());
        for event in test.events() {
            match event {
                Event::Module(module) if !module.build_id.is_empty() => modules += 1,
                Event::Stack(stack) => assert_eq!(callers.insert(stack.id, stack.caller), None),
                other => panic!("{other:?}"),
            }
        }
        assert_eq!((modules, callers.len()), (2, 4));
        assert!(first != second && callers[&first] == callers[&second]);
    }
}
