//! Call stacks. Native, Python and operator frames share one table.
//!
//! A stack is its innermost frame and the stack of that frame's caller, so stacks that begin alike
//! store those frames once. `main > step > copy` and `main > step > launch` are four records.

use serde::{Deserialize, Serialize};

use super::NameId;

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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FrameKind {
    Native,
    Python,
    Operator,
}
