//! A checked probe.

use warplens_ptx::{AccessKind, Instruction, Opcode, Space};

/// What to count at the instructions that pass the filters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rule {
    /// Any one must match; empty matches all.
    pub classes: Vec<Class>,
    /// The rule applies once for each space; empty matches all.
    pub spaces: Vec<Space>,
    pub counts: Vec<Count>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Access(AccessKind),
    Branch,
    Call,
    Barrier,
}

impl Class {
    pub fn includes(self, instruction: &Instruction) -> bool {
        match self {
            Self::Access(kind) => instruction.access().is_some_and(|access| access.kind == kind),
            Self::Branch => match instruction.opcode {
                Opcode::Bra | Opcode::Brx => true,
                Opcode::Ret | Opcode::Exit => instruction.guard.is_some(),
                _ => false,
            },
            Self::Call => instruction.opcode == Opcode::Call,
            Self::Barrier => {
                matches!(instruction.opcode, Opcode::Bar | Opcode::Barrier | Opcode::Membar)
            }
        }
    }
}

/// `countWarp(metric, amount)`
#[derive(Clone, Debug, PartialEq)]
pub struct Count {
    pub metric: String,
    pub amount: Amount,
}

/// Arithmetic wraps at 64 bits. At most one side of a product holds a [`Quantity`].
#[derive(Clone, Debug, PartialEq)]
pub enum Amount {
    Number(u64),
    Fact(Fact),
    Quantity(Quantity),
    Sum(Box<[Amount; 2]>),
    Product(Box<[Amount; 2]>),
}

/// Known when weaving.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fact {
    IsConditional,
    IsBlockBarrier,
}

impl Fact {
    pub fn holds(self, instruction: &Instruction) -> bool {
        match self {
            Self::IsConditional => instruction.guard.is_some() || instruction.opcode == Opcode::Brx,
            Self::IsBlockBarrier => {
                matches!(instruction.opcode, Opcode::Bar | Opcode::Barrier)
                    && !instruction.has("warp")
            }
        }
    }
}

/// Measured each time a warp executes the instruction; the same in all its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Quantity {
    /// Always 1.
    Executions,
    Divergent,
    ActiveLanes,
    Requests,
    Sectors,
    Wavefronts,
    Bytes,
    IdealSectors,
    IdealWavefronts,
}
