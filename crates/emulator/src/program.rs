//! A kernel and all that it calls, decoded once into operations on whole warps.

use warplens_ptx::Space;

use crate::execute::{Registers, Special, SystemCall};
use crate::lanes::{Lanes, Mask};
use crate::number::Integer;

/// A position in [`Program::operations`].
pub(crate) type Pc = usize;

/// A register of the running function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Slot(pub u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    Slot(Slot),
    /// An index into [`Program::constants`].
    Constant(u32),
}

#[derive(Default)]
pub struct Program {
    pub(crate) name: String,
    pub(crate) operations: Vec<Operation>,
    pub(crate) constants: Vec<Lanes>,
    /// The kernel comes first.
    pub(crate) routines: Vec<Routine>,
    /// Source lines as text, for faults.
    pub(crate) locations: Vec<String>,
    /// The offset and size of each kernel parameter.
    pub(crate) parameters: Vec<(usize, usize)>,
    pub(crate) static_shared_bytes: u32,
    /// How much of what lies before the static shared memory is used: by cooperative groups, all.
    pub(crate) reserved_shared_bytes: u32,
    /// From the start of the static shared memory.
    pub(crate) dynamic_shared_offset: u32,
    pub(crate) max_threads: Option<u32>,
    /// The number in the module's `.target`.
    pub(crate) target: u32,
}

impl Program {
    pub(crate) fn parameter_bytes(&self) -> usize {
        self.parameters.last().map_or(0, |(offset, bytes)| offset + bytes)
    }
}

#[derive(Default)]
pub(crate) struct Routine {
    pub address: u64,
    pub entry: Pc,
    pub slots: u32,
    pub local_bytes: u32,
    /// Slots that are filled on entry.
    pub presets: Vec<(Slot, Preset)>,
    pub parameters: Vec<Cell>,
    pub results: Vec<Cell>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Preset {
    Special(Special),
    /// The address of the frame in local memory.
    Frame,
    DynamicShared,
}

/// Where an argument or a result is kept.
#[derive(Clone, Copy)]
pub(crate) enum Cell {
    Value(Source),
    Frame { offset: u32, bytes: u32 },
}

pub(crate) struct Operation {
    /// A predicate, and whether it is negated.
    pub guard: Option<(Source, bool)>,
    pub action: Action,
    /// An instruction may take several operations; one of them stands for it in counts.
    pub counted: bool,
    pub location: u32,
}

pub(crate) type Compute = Box<dyn Fn(&mut Registers, Mask) + Send + Sync>;
/// From the old value and the two operands to the new value.
pub(crate) type Update = Box<dyn Fn([u64; 3]) -> u64 + Send + Sync>;

pub(crate) enum Action {
    Compute(Compute),
    Load {
        access: Access,
        into: Vec<Slot>,
        extend: Integer,
        polls: bool,
    },
    Store {
        access: Access,
        values: Vec<Source>,
    },
    Atomic {
        access: Access,
        old: Option<Slot>,
        operands: [Source; 2],
        update: Update,
        polls: bool,
    },
    /// `cp.async`, done at once: `filled` bytes are read, and the rest is zero.
    Copy {
        to: Access,
        from: Access,
        filled: Source,
    },
    ActiveMask(Slot),
    Exchange(Box<Exchange>),
    Barrier(Box<Barrier>),
    /// Lanes that part here meet again at `join`.
    Branch {
        target: Pc,
        join: Pc,
    },
    Switch {
        index: Source,
        targets: Vec<Pc>,
        join: Pc,
    },
    Call(Box<Call>),
    /// A device function's `ret`, which goes to its one [`Action::Return`].
    Leave {
        end: Pc,
    },
    Return,
    Exit,
    Trap,
    Unsupported(String),
}

pub(crate) struct Access {
    /// Absent for a generic address.
    pub space: Option<Space>,
    pub base: Source,
    pub offset: u64,
    pub element_bytes: u32,
    /// Of the whole vector.
    pub bytes: u32,
    /// A vector by which blocks signal each other, and which a GPU would move in one piece.
    pub is_indivisible: bool,
}

pub(crate) struct Call {
    pub callee: Callee,
    pub arguments: Vec<Cell>,
    pub results: Vec<Cell>,
}

pub(crate) enum Callee {
    Routine(usize),
    Pointer(Source),
    System(SystemCall),
}

/// An instruction in which the lanes of a warp wait for each other and trade values.
pub(crate) struct Exchange {
    pub kind: ExchangeKind,
    /// Absent in the forms without `.sync`, which take whichever lanes are active.
    pub members: Option<Source>,
    pub operands: [Source; 3],
    pub results: [Option<Slot>; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ExchangeKind {
    Synchronize,
    Elect,
    ShuffleUp,
    ShuffleDown,
    ShuffleButterfly,
    ShuffleIndex,
    VoteAll,
    VoteAny,
    VoteUniform,
    Ballot,
    MatchAny(Integer),
    MatchAll(Integer),
    Reduce(crate::number::Combine, Integer),
}

pub(crate) struct Barrier {
    pub id: Source,
    /// Absent for the whole block.
    pub threads: Option<Source>,
    /// False for `bar.arrive`.
    pub waits: bool,
    /// The result, the predicate, and how to get one from the threads that were true and false.
    pub reduction: Option<(Slot, Source, Tally)>,
}

pub(crate) type Tally = fn(u32, u32) -> u32;
