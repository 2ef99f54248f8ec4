//! Keeps floating-point results bit-identical.
//!
//! `ptxas` fuses a multiply and an add that name no rounding mode, if they end up in one block with
//! no vote or branch between them. Within a segment the weaver keeps out of their way. Pairs in
//! different segments fuse only where `ptxas` merges blocks, say by unrolling, and probes change
//! when it does. So those are pinned apart, and the caller checks that this leaves the unprobed
//! kernel's machine code as it was.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use warplens_ptx::analysis::{Cfg, DefUse, Liveness};
use warplens_ptx::{Function, Instruction, Module, Opcode, Space, Statement, Type};

use crate::plan::segment::{Segment, segments};

fn is_unrounded(instruction: &Instruction) -> bool {
    instruction.types().any(Type::is_float)
        && !["rn", "rz", "rm", "rp"].iter().any(|mode| instruction.has(mode))
}

/// An approximate division ends in a multiply.
pub(crate) fn is_fusable_product(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, Opcode::Mul | Opcode::Div | Opcode::Lg2 | Opcode::Sqrt)
        && is_unrounded(instruction)
}

pub(crate) fn is_fusable_sum(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, Opcode::Add | Opcode::Sub) && is_unrounded(instruction)
}

/// For a kernel that was assembled with `--fmad false`.
pub fn pin_all(module: &mut Module) {
    for function in module.functions_mut() {
        let positions = function.instructions().map(|(position, _)| position).collect();
        pin(function, positions);
    }
}

/// Whether there was anything to pin.
pub fn pin_across_segments(module: &mut Module) -> bool {
    let mut changed = false;
    for function in module.functions_mut() {
        let positions = Flow::new(function).pins();
        changed |= pin(function, positions);
    }
    changed
}

fn pin(function: &mut Function, positions: BTreeSet<usize>) -> bool {
    let mut changed = false;
    for position in positions {
        if let Some(Statement::Instruction(instruction)) =
            function.body.as_mut().map(|body| &mut body[position])
            && matches!(instruction.opcode, Opcode::Mul | Opcode::Add | Opcode::Sub)
            && is_unrounded(instruction)
        {
            instruction.mnemonic.insert_str(instruction.name().len(), ".rn");
            changed = true;
        }
    }
    changed
}

/// Follows products to the sums that they may reach.
struct Flow<'f> {
    function: &'f Function,
    cfg: Cfg,
    def_use: DefUse,
    liveness: Liveness,
}

/// Where one product goes.
#[derive(Default)]
struct Reach {
    near_sums: Vec<usize>,
    far_sums: Vec<usize>,
    /// Through parameters or local memory, which `ptxas` turns into registers.
    escapes: bool,
}

impl<'f> Flow<'f> {
    fn new(function: &'f Function) -> Self {
        let cfg = Cfg::new(function);
        Self {
            function,
            def_use: DefUse::new(function),
            liveness: Liveness::new(function, &cfg),
            cfg,
        }
    }

    /// Pins whichever end of a far pair has no near partner, so that near pairs still fuse.
    fn pins(&self) -> BTreeSet<usize> {
        let mut products = Vec::new();
        for segment in segments(self.function, &self.cfg) {
            let own = segment
                .instructions
                .iter()
                .filter(|(_, instruction)| is_fusable_product(instruction));
            products.extend(own.map(|&(position, product)| {
                (position, product.opcode, self.reach(&segment, position))
            }));
        }
        let has_near_product: FxHashSet<_> =
            products.iter().flat_map(|(.., reach)| &reach.near_sums).collect();
        let mut pins = BTreeSet::new();
        for (position, opcode, reach) in &products {
            let is_needed_whole = *opcode != Opcode::Mul || !reach.near_sums.is_empty();
            if reach.escapes && !is_needed_whole {
                pins.insert(*position);
            }
            for sum in &reach.far_sums {
                pins.insert(if is_needed_whole && !has_near_product.contains(sum) {
                    *sum
                } else {
                    *position
                });
            }
        }
        pins
    }

    fn reach(&self, segment: &Segment, product: usize) -> Reach {
        let end = *segment.positions().end();
        let mut reach = Reach::default();
        let mut seen = FxHashSet::default();
        let mut pending = vec![(product, true)];
        while let Some((source, is_near)) = pending.pop() {
            let Some(writer) = self.function.statements()[source].instruction() else { continue };
            let block = self.cfg.block_at(source);
            writer.for_each_definition(|register| {
                let leaves_block = self.liveness.is_live_out(&self.cfg, block, register);
                for &position in self.def_use.uses(register) {
                    let follows = (source + 1..self.cfg[block].statements.end).contains(&position);
                    let is_near = is_near && follows && position <= end;
                    let Some(user) = self.function.statements()[position].instruction() else {
                        continue;
                    };
                    if !(follows || leaves_block) || !seen.insert((position, is_near)) {
                        continue;
                    }
                    match user.opcode {
                        _ if is_fusable_sum(user) && is_near => reach.near_sums.push(position),
                        _ if is_fusable_sum(user) => reach.far_sums.push(position),
                        Opcode::Mov | Opcode::Neg | Opcode::Abs | Opcode::Selp => {
                            pending.push((position, is_near))
                        }
                        Opcode::St => {
                            reach.escapes |=
                                matches!(user.spaces().next(), Some(Space::Param | Space::Local))
                        }
                        _ => {}
                    }
                }
            });
        }
        reach
    }
}
