//! Estimates the machine instructions that `ptxas` makes of one PTX instruction.
//!
//! Moves and most address arithmetic are folded into their users, and a division becomes a sequence.

use warplens_ptx::{Instruction, Opcode, Operand, Space, Type};

#[derive(Clone, Copy, Default)]
pub struct Instructions {
    /// Integer arithmetic, logic, and the comparison and selection of single-precision numbers.
    pub integer: u64,
    /// Arithmetic in the instruction's own floating-point type.
    pub float: u64,
    /// Transcendental functions and most conversions, which share one narrow unit.
    pub special: u64,
    /// Loads, stores, atomics and shuffles.
    pub memory: u64,
    /// Branches, matrix products, the reading of parameters and the rest.
    pub other: u64,
}

impl Instructions {
    const NONE: Self = Self { integer: 0, float: 0, special: 0, memory: 0, other: 0 };
    const SPECIAL: Self = Self { special: 1, ..Self::NONE };

    const OTHER: Self = Self { other: 1, ..Self::NONE };

    const fn integer(integer: u64) -> Self {
        Self { integer, ..Self::NONE }
    }

    const fn float(float: u64) -> Self {
        Self { float, ..Self::NONE }
    }

    /// A first guess from the special unit, which is then refined.
    const fn refined(float: u64) -> Self {
        Self { float, special: 1, integer: 2, memory: 0, other: 2 }
    }

    pub fn all(self) -> u64 {
        self.integer + self.float + self.special + self.memory + self.other
    }

    pub fn of(instruction: &Instruction) -> Self {
        use Opcode::*;
        let element = instruction.types().next().unwrap_or(Type::B32);
        let is_parameter = instruction.spaces().any(|it| matches!(it, Space::Param | Space::Const));
        match instruction.opcode {
            Mov if instruction.operands.iter().any(|it| matches!(it, Operand::Special(_))) => {
                Self::OTHER
            }
            Mov | Cvta => Self::NONE,
            Ld if instruction.has("param") => Self::OTHER,
            Ld | St if is_parameter => Self::NONE,
            Cvt => conversion(instruction),
            Ld | Ldu | St | Atom | Red | Ldmatrix | Stmatrix | Cp | Shfl => {
                Self { memory: 1, ..Self::NONE }
            }
            Mma | Bra | Brx | Call | Ret | Exit | Trap | Bar | Barrier | Membar | Fence | Vote
            | Match | Redux | Activemask | Nanosleep | Other => Self::OTHER,
            _ if element.is_float() => floating_point(instruction, element),
            _ => integer(instruction, element),
        }
    }
}

fn conversion(instruction: &Instruction) -> Instructions {
    let has = |wanted: fn(Type) -> bool| instruction.types().any(wanted);
    match () {
        _ if !has(Type::is_float) && !instruction.has("tf32") => Instructions::NONE,
        _ if has(|it| it.bytes() == 8) => Instructions::SPECIAL,
        // Only the way from a float to a whole number needs the special unit.
        _ if ["rzi", "rni", "rmi", "rpi"].iter().any(|it| instruction.has(it)) => {
            Instructions::SPECIAL
        }
        _ => Instructions::integer(1),
    }
}

fn floating_point(instruction: &Instruction, element: Type) -> Instructions {
    use Opcode::*;
    let is_double = element == Type::F64;
    let is_approximate = instruction.has("approx") || instruction.has("full");
    match instruction.opcode {
        // These become a modifier of the next instruction's operand.
        Neg | Abs => Instructions::NONE,
        // Most constants of 64 bits are first moved into registers.
        Add | Sub | Mul | Fma | Mad => {
            let is_long = |it: &&Operand| matches!(it, Operand::Double(bits) if *bits as u32 != 0);
            let other = instruction.operands.iter().filter(is_long).count() as u64;
            Instructions { other, ..Instructions::float(1) }
        }
        Div | Rcp | Sqrt | Rsqrt if is_double && !instruction.has("ftz") => {
            Instructions::refined(8)
        }
        Div if !is_approximate => Instructions::refined(5),
        Rcp | Sqrt if !is_approximate => Instructions::refined(3),
        Div | Sin | Cos => Instructions { float: 1, ..Instructions::SPECIAL },
        Rcp | Sqrt | Rsqrt | Tanh | Lg2 | Ex2 if instruction.has("ftz") => Instructions::SPECIAL,
        // Subnormal numbers are scaled before and after.
        Rcp | Sqrt | Rsqrt | Tanh | Lg2 | Ex2 => {
            Instructions { float: 2, integer: 1, ..Instructions::SPECIAL }
        }
        Selp if is_double => Instructions::integer(2),
        Min | Max if is_double => Instructions { float: 1, ..Instructions::integer(3) },
        _ if is_double => Instructions::float(1),
        _ => Instructions::integer(1),
    }
}

fn integer(instruction: &Instruction, element: Type) -> Instructions {
    use Opcode::*;
    let is_wide = element.bytes() == 8;
    let has_constant = matches!(instruction.operands.last(), Some(Operand::Integer(_)));
    match instruction.opcode {
        // A comparison takes one such operation with it.
        _ if element == Type::Pred => Instructions::NONE,
        Div | Rem if has_constant => Instructions::integer(4),
        Div | Rem => {
            Instructions { special: 3, ..Instructions::integer(if is_wide { 40 } else { 16 }) }
        }
        Popc | Clz | Bfind | Brev => Instructions::SPECIAL,
        // The addition to a pointer that follows takes these with it.
        Mul if instruction.has("wide") => Instructions::NONE,
        Shl if is_wide && has_constant => Instructions::integer(1),
        Add | Sub => Instructions::integer(1),
        Mul | Mad if is_wide => Instructions::integer(3),
        _ => Instructions::integer(1 + u64::from(is_wide)),
    }
}
