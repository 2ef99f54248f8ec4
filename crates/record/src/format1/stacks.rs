//! Format 1 lists every frame of each caller. This makes stacks and modules of those lists.

use std::collections::HashMap;

use super::event::{Caller, ReturnAddress};
use crate::{Event, FrameKind, Module, ModuleId, NameId, Stack, StackFrame, StackId};

#[derive(Default)]
pub struct Stacks {
    modules: HashMap<(NameId, u64, u64), ModuleId>,
    outer: HashMap<(Option<StackId>, StackFrame), StackId>,
}

impl Stacks {
    /// A caller keeps its id. The stacks of its outer frames are numbered from the other end.
    pub fn define(&mut self, id: StackId, caller: Caller, emit: &mut dyn FnMut(Event)) {
        let (caller, frame) = match caller {
            Caller::Source { file, function, line } => {
                (None, StackFrame::Source { kind: FrameKind::Native, function, file, line })
            }
            Caller::Stack { frames, slots, outlined } => {
                let push = |caller, frame| Some(self.push(caller, frame, emit));
                (frames.iter().rev().fold(None, push), StackFrame::Directive { slots, outlined })
            }
        };
        emit(Event::Stack(Stack { id, caller, frame }));
    }

    fn push(
        &mut self,
        caller: Option<StackId>,
        &ReturnAddress { binary: path, stamp, bias, offset }: &ReturnAddress,
        emit: &mut dyn FnMut(Event),
    ) -> StackId {
        let id = ModuleId(self.modules.len() as u32);
        let module = *self.modules.entry((path, stamp, bias)).or_insert_with(|| {
            emit(Event::Module(Module { id, path, build_id: Vec::new(), stamp, bias }));
            id
        });
        let id = StackId(u32::MAX - self.outer.len() as u32);
        let frame = StackFrame::Address { module, offset };
        *self.outer.entry((caller, frame.clone())).or_insert_with(|| {
            emit(Event::Stack(Stack { id, caller, frame }));
            id
        })
    }
}
