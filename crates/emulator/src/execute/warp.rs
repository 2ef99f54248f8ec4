//! A warp: picks a strand and executes its operations.

use super::grid::Worker;
use super::registers::Registers;
use super::spin::SpinDetector;
use super::strands::{State, Strand, Strands};
use crate::FaultKind;
use crate::lanes::{self, Mask, WARP_SIZE};
use crate::program::{Action, Operation, Pc, Program, Source};

/// How many branches a strand takes before others get a turn.
const TIME_SLICE: u32 = 20_000;

/// Why a warp gave up its turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Finished,
    /// None of its strands can run.
    Blocked,
    Preempted,
    Spinning,
}

pub struct Warp<'p> {
    pub program: &'p Program,
    pub index: u32,
    pub registers: Registers<'p>,
    /// Each lane's local memory.
    pub stacks: [Vec<u8>; WARP_SIZE],
    pub strands: Strands,
    pub spin: SpinDetector,
}

/// What a warp can reach outside itself.
pub struct Surroundings<'a, 'p> {
    pub worker: &'a mut Worker<'p>,
    pub block: u64,
    pub shared: &'a mut [u8],
}

pub type Step<T = ()> = Result<T, FaultKind>;

impl<'p> Warp<'p> {
    pub fn new(program: &'p Program, index: u32) -> Self {
        let registers = Registers::new(&program.constants);
        Self {
            program,
            index,
            registers,
            stacks: Default::default(),
            strands: Strands::default(),
            spin: SpinDetector::default(),
        }
    }

    pub fn start(&mut self, lanes: Mask, around: &mut Surroundings) -> Step {
        let strand = Strand::new(lanes);
        self.spin = SpinDetector::default();
        self.enter(&strand, around)?;
        self.strands.parked.push(strand);
        Ok(())
    }

    /// A fault comes with the operation that caused it.
    pub fn run(&mut self, around: &mut Surroundings) -> Result<Stop, (FaultKind, Pc)> {
        loop {
            let Some(mut strand) = self.strands.take_runnable() else {
                if self.strands.parked.is_empty() {
                    return Ok(Stop::Finished);
                } else if self.complete_exchanges() || self.strands.break_promise() {
                    continue;
                }
                return Ok(Stop::Blocked);
            };
            let Some(stop) =
                self.run_strand(&mut strand, around).map_err(|kind| (kind, strand.pc))?
            else {
                self.strands.parked.extend((strand.lanes != 0).then_some(strand));
                continue;
            };
            self.strands.parked.insert(0, strand);
            // The lanes that it waits for may be at a join, as the holder of a lock is.
            if !self.complete_exchanges() && stop == Stop::Spinning {
                self.strands.break_promise();
            }
            return Ok(stop);
        }
    }

    /// Until the strand ends or has to wait, or the warp should give way.
    fn run_strand(&mut self, strand: &mut Strand, around: &mut Surroundings) -> Step<Option<Stop>> {
        let program = self.program;
        let mut budget = TIME_SLICE;
        self.registers.window = strand.frame.window;
        while strand.state == State::Ready && strand.lanes != 0 {
            if strand.joins_at(strand.pc) {
                self.strands.join(strand);
                continue;
            }
            let operation = &program.operations[strand.pc];
            let mask = match operation.guard {
                None => strand.lanes,
                Some((predicate, false)) => strand.lanes & self.registers.holds(predicate),
                Some((predicate, true)) => strand.lanes & !self.registers.holds(predicate),
            };
            if let Some(counts) = &mut around.worker.counts {
                counts.operation(operation, strand.lanes, mask);
            }
            if mask == 0 {
                strand.pc += 1;
            } else if let Action::Compute(compute) = &operation.action {
                compute(&mut self.registers, mask);
                strand.pc += 1;
            } else if self.execute(operation, strand, mask, around)? {
                return Ok(Some(Stop::Spinning));
            } else if let Action::Branch { .. } | Action::Switch { .. } = operation.action {
                budget -= 1;
                if budget == 0 {
                    return Ok(Some(Stop::Preempted));
                }
            }
        }
        Ok(None)
    }

    /// True if the strand turns out to be spinning.
    fn execute(
        &mut self,
        operation: &Operation,
        strand: &mut Strand,
        mask: Mask,
        around: &mut Surroundings,
    ) -> Step<bool> {
        let (pc, mut spins) = (strand.pc, false);
        let mut next = pc + 1;
        match &operation.action {
            Action::Compute(compute) => compute(&mut self.registers, mask),
            Action::Load { access, into, extend, polls } => {
                let addresses = self.load(access, into, *extend, mask, around)?;
                spins = *polls
                    && self.spin.observe(pc, mask, &addresses, self.registers.get_mut(into[0]));
            }
            Action::Store { access, values } => self.store(access, values, mask, around)?,
            Action::Atomic { access, old, operands, update, polls } => {
                let (addresses, values) = self.atomic(access, *operands, update, mask, around)?;
                if let Some(old) = *old {
                    self.registers.set(old, mask, &values);
                    spins = *polls && self.spin.observe(pc, mask, &addresses, &values);
                }
            }
            Action::Copy { to, from, filled } => self.copy(to, from, *filled, mask, around)?,
            &Action::ActiveMask(into) => self.registers.set(into, mask, &[mask.into(); WARP_SIZE]),
            &Action::Branch { target, .. } | &Action::Leave { end: target }
                if mask == strand.lanes =>
            {
                next = target
            }
            &Action::Branch { target, join } => self.strands.split(strand, mask, target, join),
            &Action::Leave { end } => self.strands.split(strand, mask, end, end),
            Action::Switch { index, targets, join } => {
                let active = strand.lanes;
                next = self.switch(strand, mask, *index, targets, *join)?;
                if let Some(counts) = &mut around.worker.counts {
                    counts.branch(strand.lanes != active);
                }
            }
            Action::Exchange(exchange) => {
                if !self.exchange_at_once(exchange, mask, strand.lanes) {
                    self.narrow(strand, mask);
                    (next, strand.state) = (pc, State::Exchanging);
                }
            }
            Action::Barrier(_) => {
                self.narrow(strand, mask);
                (next, strand.state) = (pc, State::Arriving);
            }
            Action::Call(call) => next = self.call(call, strand, mask, around)?,
            Action::Return => next = self.finish_call(strand),
            Action::Exit => strand.lanes &= !mask,
            Action::Trap => return Err(FaultKind::Trap),
            Action::Unsupported(name) => return Err(FaultKind::Unsupported(name.clone())),
        }
        strand.pc = next;
        Ok(spins)
    }

    /// Has the lanes outside `mask` wait at the next operation.
    pub fn narrow(&mut self, strand: &mut Strand, mask: Mask) {
        if mask != strand.lanes {
            self.strands.split(strand, strand.lanes & !mask, strand.pc + 1, strand.pc + 1);
        }
    }

    /// Where the lanes that stay in the strand go.
    fn switch(
        &mut self,
        strand: &mut Strand,
        mut mask: Mask,
        index: Source,
        targets: &[Pc],
        join: Pc,
    ) -> Step<Pc> {
        let indices = self.registers.get(index).map(|index| index as u32);
        while let Some(lane) = lanes::each(mask).next() {
            let target = |lane: usize| targets.get(indices[lane] as usize);
            let chosen = *target(lane).ok_or(FaultKind::BadTarget(indices[lane].into()))?;
            let alike = mask & lanes::matching(|other| target(other) == Some(&chosen));
            if alike == strand.lanes {
                return Ok(chosen);
            }
            self.strands.split(strand, alike, chosen, join);
            mask &= !alike;
        }
        Ok(strand.pc + 1)
    }
}
