//! Call stacks. Native, Python and operator frames share one table.
//!
//! A stack is its innermost frame and the stack of that frame's caller, so stacks that begin alike
//! store those frames once. `main > step > copy` and `main > step > launch` are four records.

use serde::{Deserialize, Serialize};

use super::{NameId, OperatorId};

/// Defined by a [`Stack`]. Ids from 2³¹ on are left to the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StackId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModuleId(pub u32);

/// An executable or a library, as it was loaded.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    pub id: ModuleId,
    pub path: NameId,
    /// Empty if the linker gave it none.
    pub build_id: Vec<u8>,
    /// Tells this build of the file from others by its size and age.
    pub stamp: u64,
    /// What the loader added to the file's addresses.
    pub bias: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    pub id: StackId,
    /// Absent for the outermost frame that was recorded.
    pub caller: Option<StackId>,
    pub frame: StackFrame,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum StackFrame {
    /// A return address, less its module's bias. It becomes a line when the recording is read.
    Address { module: ModuleId, offset: u64 },
    /// A frame whose runtime knows its line.
    Source { kind: FrameKind, function: Option<NameId>, file: Option<NameId>, line: Option<u32> },
    /// No frame of the program, but what one of GCC's OpenACC directives passed to the runtime: the
    /// kind of each slot, and the address of a compute construct's outlined function. It is innermost.
    Directive { slots: Vec<u8>, outlined: Option<u64> },
    /// An operator or a library's call. `is_first_work` marks the first launch, copy or memset in
    /// each of its calls, by which those are counted.
    Operator { id: OperatorId, is_first_work: bool },
    /// The frames within this one run in a call of a `torch.nn.Module` of this class.
    Layer { class: NameId },
    /// The frames within this one compute gradients.
    Backward {
        /// The operator that they are the gradients of, if it was observed.
        forward: Option<StackId>,
        /// The thread that asked for them, if that is another. The outer frames are then its.
        caller_tid: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FrameKind {
    Native,
    Python,
    Operator,
}

/// The user's code that a compiler made a Python file of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GeneratedFile {
    pub file: NameId,
    /// From each of these lines on, in order, the file stands for that text of a Python traceback.
    pub tracebacks: Vec<(u32, NameId)>,
}

/// PyTorch's compiler names its files `c`, then a hash of 51 letters and digits, then `.py`.
pub fn is_generated_by_inductor(file: &str) -> bool {
    let name = file.rsplit('/').next().and_then(|name| name.strip_prefix('c')?.strip_suffix(".py"));
    name.is_some_and(|hash| hash.len() == 51 && hash.bytes().all(|it| it.is_ascii_alphanumeric()))
}
