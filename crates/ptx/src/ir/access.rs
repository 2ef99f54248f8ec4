//! The memory that an instruction touches.

use super::{Instruction, Opcode, Operand, Place, Space};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Load,
    Store,
    Atomic,
}

/// An access in which each lane gives one address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access<'a> {
    pub kind: AccessKind,
    /// Absent for a generic address.
    pub space: Option<Space>,
    pub place: &'a Place,
    /// Per lane.
    pub bytes: u32,
    /// For `ldmatrix` and `stmatrix`: the first this many lanes each give a row's address.
    pub matrix_rows: Option<u32>,
    /// For `cp.async`: a size or predicate that can turn the lane's read off.
    pub source_size: Option<&'a Operand>,
}

impl Instruction {
    /// None for most instructions, and two for `cp.async`.
    pub fn accesses(&self) -> impl Iterator<Item = Access<'_>> {
        let access = |kind, space, operand: usize, bytes: Option<u32>| {
            let Operand::Memory(place) = self.operands.get(operand)? else { return None };
            Some(Access { kind, space, place, bytes: bytes?, matrix_rows: None, source_size: None })
        };
        let plain = |kind, operand| {
            let bytes = self.types().last().map(|element| element.bytes() * self.vector_length());
            access(kind, self.spaces().next(), operand, bytes)
        };
        let matrix = |kind, operand| {
            let matrices =
                self.modifiers().find_map(|m| m.strip_prefix('x')?.parse::<u8>().ok())?;
            let rows = access(kind, self.spaces().next(), operand, Some(16))?;
            Some(Access { matrix_rows: Some(8 * u32::from(matrices)), ..rows })
        };
        let accesses = match self.opcode {
            Opcode::Ld | Opcode::Ldu => [plain(AccessKind::Load, 1), None],
            Opcode::St if !self.has("async") && !self.has("bulk") => {
                [plain(AccessKind::Store, 0), None]
            }
            Opcode::Atom => [plain(AccessKind::Atomic, 1), None],
            Opcode::Red if !self.has("async") => [plain(AccessKind::Atomic, 0), None],
            Opcode::Ldmatrix if self.has("m8n8") => [matrix(AccessKind::Load, 1), None],
            Opcode::Stmatrix if self.has("m8n8") => [matrix(AccessKind::Store, 0), None],
            Opcode::Cp if self.has("ca") || self.has("cg") => {
                let bytes = match self.operands.get(2) {
                    Some(Operand::Integer(bytes @ (4 | 8 | 16))) => Some(*bytes as u32),
                    _ => None,
                };
                let policies = usize::from(self.has("L2::cache_hint"));
                let source_size =
                    self.operands.get(3).filter(|_| self.operands.len() > 3 + policies);
                let load = access(AccessKind::Load, Some(Space::Global), 1, bytes);
                let store = access(AccessKind::Store, Some(Space::Shared), 0, bytes);
                [load.map(|load| Access { source_size, ..load }), store]
            }
            _ => [None, None],
        };
        accesses.into_iter().flatten()
    }

    /// If it moves data in a way that [`Self::accesses`] cannot describe, a name for that way.
    pub fn opaque_access(&self) -> Option<&str> {
        let addresses_memory = self.operands.iter().any(|operand| {
            matches!(operand, Operand::Memory(_) | Operand::Coordinates(_) | Operand::Verbatim(_))
        });
        match self.name() {
            "wgmma" => self.has("mma_async").then_some("wgmma"),
            "tcgen05" => (self.has("mma") || self.has("cp")).then_some("tcgen05"),
            _ if !addresses_memory || self.has("mbarrier") => None,
            "mbarrier" | "prefetch" | "prefetchu" | "fence" | "discard" | "applypriority"
            | "createpolicy" | "txq" | "suq" => None,
            "cp" if self.has("bulk") => Some("cp.async.bulk"),
            name => self.accesses().next().is_none().then_some(name),
        }
    }
}
