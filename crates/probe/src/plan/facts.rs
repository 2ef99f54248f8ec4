//! What is known of a site when weaving.

use warplens_ptx::analysis::Issued;
use warplens_ptx::{Instruction, Opcode, Space, Type};

use crate::language::Fact;

/// Totals over a kernel and the functions it calls.
#[derive(Clone, Copy, Default)]
pub struct ProgramFacts {
    pub blocks: u64,
    pub instructions: u64,
}

#[derive(Clone, Copy, Default)]
pub struct BlockFacts {
    pub id: u64,
    pub instructions: u64,
    /// The number of its first instruction.
    pub first: u64,
    unguarded: u64,
    accesses: u64,
    global_accesses: u64,
}

impl BlockFacts {
    pub fn new<'a>(
        id: u64,
        first: u64,
        instructions: impl Iterator<Item = &'a Instruction>,
    ) -> Self {
        let mut facts = Self { id, first, ..Self::default() };
        for instruction in instructions {
            let space = instruction.access().map(|access| access.space);
            facts.instructions += 1;
            facts.unguarded += u64::from(instruction.guard.is_none());
            facts.accesses += u64::from(space.is_some());
            facts.global_accesses += u64::from(matches!(space, Some(None | Some(Space::Global))));
        }
        facts
    }
}

/// An instruction that a rule runs at, or next to.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub program: ProgramFacts,
    pub block: BlockFacts,
    pub instruction: &'a Instruction,
    /// In its function's body, and among all the module's probed instructions.
    pub position: usize,
    pub number: u64,
    pub place: usize,
    pub line: u32,
    /// The machine instruction that the rule is about, if that differs from the PTX one.
    pub issued: Option<Issued>,
}

impl Site<'_> {
    /// The type that the instruction computes in, if that is a floating-point one.
    pub fn float_type(&self) -> Option<Type> {
        self.instruction.types().next().filter(|element| element.is_float())
    }

    pub fn fact(&self, fact: Fact) -> u64 {
        let Self { program, block, instruction, .. } = self;
        let packed =
            |element| 1 + u64::from(matches!(element, Type::F16x2 | Type::Bf16x2 | Type::F32x2));
        match fact {
            Fact::BlockCount => program.blocks,
            Fact::InstructionCount => program.instructions,
            Fact::BlockId => block.id,
            Fact::BlockInstructions => block.instructions,
            Fact::BlockUnguardedInstructions => block.unguarded,
            Fact::BlockAccesses => block.accesses,
            Fact::BlockGlobalAccesses => block.global_accesses,
            Fact::InstructionId => self.number - block.first,
            Fact::SourceLine => self.line.into(),
            Fact::IsConditional => {
                (instruction.guard.is_some() || instruction.opcode == Opcode::Brx).into()
            }
            Fact::IsBlockBarrier => (matches!(instruction.opcode, Opcode::Bar | Opcode::Barrier)
                && !instruction.has("warp"))
            .into(),
            Fact::AccessWidth => (self.issued.map(|issued| issued.bytes))
                .or(instruction.access().map(|access| access.bytes))
                .map_or(0, u64::from),
            Fact::FloatBits => self
                .float_type()
                .map_or(0, |element| 8 * u64::from(element.bytes()) / packed(element)),
            Fact::FloatOperations => self
                .float_type()
                .map_or(0, |element| packed(element) * operations(instruction.opcode)),
            Fact::TensorOperations => tensor_operations(instruction).unwrap_or(0),
        }
    }
}

fn operations(opcode: Opcode) -> u64 {
    use Opcode::*;
    match opcode {
        Fma | Mad => 2,
        Add | Sub | Mul | Div | Rcp | Sqrt | Rsqrt | Sin | Cos | Tanh | Lg2 | Ex2 => 1,
        _ => 0,
    }
}

/// For one warp, from a shape such as `m16n8k16`.
fn tensor_operations(instruction: &Instruction) -> Option<u64> {
    let is_group = instruction.has("mma_async");
    (instruction.opcode == Opcode::Mma || instruction.has("mma") || is_group).then_some(())?;
    let product = instruction.modifiers().find_map(|modifier| {
        let sides: Vec<u16> = modifier
            .strip_prefix('m')?
            .split(['n', 'k'])
            .map(|side| side.parse().ok())
            .collect::<Option<_>>()?;
        (sides.len() == 3).then(|| sides.into_iter().map(u64::from).product::<u64>())
    })?;
    // Four warps share a `wgmma`, and Volta's smallest shape is done four times over.
    let is_quadruple = instruction.has("m8n8k4") && !instruction.has("f64");
    Some(2 * product * if is_quadruple { 4 } else { 1 } / if is_group { 4 } else { 1 })
}
