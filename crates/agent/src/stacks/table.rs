//! Numbers stacks, and records each frame, module and operator once.

use std::path::PathBuf;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplens_record::{Event, Module, ModuleId, Operator, OperatorId, Stack, StackFrame, StackId};
use warplens_symbols::{is_runtime_library, live};

use super::make_room;
use crate::session::Sink;

/// Tells one loaded object from another.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ModuleKey {
    loader_path: PathBuf,
    bias: usize,
    build_id: Vec<u8>,
}

#[derive(Clone)]
pub struct NativeFrame {
    pub frame: StackFrame,
    /// It is in a runtime or a framework.
    pub is_runtime: bool,
}

pub struct Table {
    pub sink: &'static Sink,
    /// Each recorded stack, by its caller's stack and its innermost frame.
    frames: Mutex<FxHashMap<(Option<StackId>, StackFrame), StackId>>,
    modules: Mutex<FxHashMap<ModuleKey, (ModuleId, bool)>>,
    /// By a hash of the name and the arguments.
    operators: Mutex<FxHashMap<u64, OperatorId>>,
}

impl Table {
    pub fn new(sink: &'static Sink) -> Self {
        let (frames, modules, operators) = Default::default();
        Self { sink, frames, modules, operators }
    }

    /// The stack of `frame`, called from `caller`.
    pub fn push(&self, caller: Option<StackId>, frame: StackFrame) -> StackId {
        *make_room(&mut self.frames.lock()).entry((caller, frame)).or_insert_with_key(
            |(_, frame)| {
                let id = StackId(self.sink.next_id());
                self.sink.record(Event::Stack(Stack { id, caller, frame: frame.clone() }));
                id
            },
        )
    }

    pub fn operator(&self, hash: u64, describe: impl FnOnce(OperatorId) -> Operator) -> OperatorId {
        *make_room(&mut self.operators.lock()).entry(hash).or_insert_with(|| {
            let id = OperatorId(self.sink.next_id());
            self.sink.record(Event::Operator(describe(id)));
            id
        })
    }

    /// Absent for code that is in no file, such as a just-in-time compiler's. It takes the loader's
    /// lock, so none of the agent's may be held.
    pub fn locate(&self, address: usize) -> Option<NativeFrame> {
        let key = live::find_object(|object| {
            object.contains(address).then(|| ModuleKey {
                loader_path: object.loader_path().into(),
                bias: object.bias,
                build_id: object.build_id().unwrap_or_default().into(),
            })
        })?;
        let offset = (address - key.bias) as u64;
        let (module, is_runtime) = *self.modules.lock().entry(key).or_insert_with_key(|key| {
            let (id, file) = (ModuleId(self.sink.next_id()), live::resolve_path(&key.loader_path));
            let (text, stamp) = (file.to_string_lossy(), live::stamp(&file));
            let (path, build_id, bias) =
                (self.sink.writer.intern(&text), key.build_id.clone(), key.bias as u64);
            self.sink.record(Event::Module(Module { id, path, build_id, stamp, bias }));
            (id, is_runtime_library(&text))
        });
        Some(NativeFrame { frame: StackFrame::Address { module, offset }, is_runtime })
    }
}
