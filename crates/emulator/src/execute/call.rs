//! Calls: frames, arguments and results.

use super::strands::{Frame, Strand};
use super::warp::{Step, Surroundings, Warp};
use crate::FaultKind;
use crate::address::FIRST_SHARED_OFFSET;
use crate::lanes::{self, Mask, WARP_SIZE};
use crate::program::{Action, Call, Callee, Cell, Pc, Preset, Source};

/// A GPU's limit for one thread.
const MAX_LOCAL_BYTES: u32 = 512 << 10;
const MAX_DEPTH: usize = 1024;

impl Warp<'_> {
    /// Makes room for the strand's newest frame, and fills its presets.
    pub fn enter(&mut self, strand: &Strand, around: &Surroundings) -> Step {
        let (program, frame) = (self.program, strand.frame);
        let routine = &program.routines[frame.routine];
        let top = frame.local.saturating_add(routine.local_bytes);
        if top > MAX_LOCAL_BYTES || strand.callers.len() > MAX_DEPTH {
            return Err(FaultKind::StackOverflow);
        }
        if self.stacks[0].len() < top as usize {
            self.stacks.iter_mut().for_each(|stack| stack.resize(top as usize, 0));
        }
        self.registers.open(frame.window, routine.slots);
        for &(slot, preset) in &routine.presets {
            let values = match preset {
                Preset::Special(special) => {
                    special.values(program, around.worker.launch, around.block, self.index)
                }
                Preset::Frame => [frame.local.into(); WARP_SIZE],
                Preset::DynamicShared => {
                    [FIRST_SHARED_OFFSET + u64::from(program.dynamic_shared_offset); WARP_SIZE]
                }
            };
            self.registers.set(slot, strand.lanes, &values);
        }
        Ok(())
    }

    /// Where the strand goes on.
    pub fn call(
        &mut self,
        call: &Call,
        strand: &mut Strand,
        mask: Mask,
        around: &mut Surroundings,
    ) -> Step<Pc> {
        let routines = &self.program.routines;
        let callee = match call.callee {
            Callee::System(function) => {
                self.call_system(function, call, strand.frame, mask, around)?;
                return Ok(strand.pc + 1);
            }
            Callee::Routine(index) => {
                self.narrow(strand, mask);
                index
            }
            Callee::Pointer(pointer) => {
                self.narrow(strand, mask);
                self.follow(pointer, strand)?
            }
        };
        let (caller, routine) = (strand.frame, &routines[callee]);
        if routine.parameters.len() != call.arguments.len() {
            return Err(FaultKind::BadTarget(routine.address));
        }
        strand.callers.push((caller, strand.pc));
        strand.frame = Frame {
            routine: callee,
            window: caller.window + routines[caller.routine].slots as usize,
            local: caller.local + routines[caller.routine].local_bytes,
        };
        self.enter(strand, around)?;
        self.pass((&call.arguments, caller), (&routine.parameters, strand.frame), strand.lanes);
        Ok(routine.entry)
    }

    /// The first lane's callee. Lanes that point elsewhere split off, and make their own call.
    fn follow(&mut self, pointer: Source, strand: &mut Strand) -> Step<usize> {
        let addresses = self.registers.get(pointer);
        let address = addresses[strand.lanes.trailing_zeros() as usize];
        let others = strand.lanes & lanes::matching(|lane| addresses[lane] != address);
        if others != 0 {
            self.strands.split(strand, others, strand.pc, strand.pc + 1);
        }
        let found = self.program.routines.iter().position(|routine| routine.address == address);
        found.filter(|&index| index != 0).ok_or(FaultKind::BadTarget(address))
    }

    /// Where the caller goes on.
    pub fn finish_call(&mut self, strand: &mut Strand) -> Pc {
        let (program, callee) = (self.program, strand.frame);
        let (caller, pc) = strand.callers.pop().expect("only device functions return");
        if let Action::Call(call) = &program.operations[pc].action {
            self.pass(
                (&program.routines[callee.routine].results, callee),
                (&call.results, caller),
                strand.lanes,
            );
        }
        strand.frame = caller;
        strand.drop_stale_joins();
        self.registers.window = caller.window;
        pc + 1
    }

    /// Leaves the registers at the receiver's window.
    fn pass(
        &mut self,
        (from, giver): (&[Cell], Frame),
        (to, receiver): (&[Cell], Frame),
        mask: Mask,
    ) {
        for (&from, &to) in from.iter().zip(to) {
            for lane in lanes::each(mask) {
                if let (
                    Cell::Frame { offset: source, bytes },
                    Cell::Frame { offset, bytes: room },
                ) = (from, to)
                {
                    let source = (giver.local + source) as usize;
                    let source = source..source + bytes.min(room) as usize;
                    self.stacks[lane].copy_within(source, (receiver.local + offset) as usize);
                } else {
                    let value = self.read_cell(from, giver, lane);
                    self.write_cell(to, receiver, lane, value);
                }
            }
        }
        self.registers.window = receiver.window;
    }

    pub fn read_cell(&mut self, cell: Cell, frame: Frame, lane: usize) -> u64 {
        self.registers.window = frame.window;
        match cell {
            Cell::Value(source) => self.registers.get(source)[lane],
            Cell::Frame { offset, bytes } => {
                let stored =
                    &self.stacks[lane][(frame.local + offset) as usize..][..bytes.min(8) as usize];
                stored.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
            }
        }
    }

    pub fn write_cell(&mut self, cell: Cell, frame: Frame, lane: usize, value: u64) {
        self.registers.window = frame.window;
        match cell {
            Cell::Value(Source::Slot(slot)) => self.registers.get_mut(slot)[lane] = value,
            Cell::Value(Source::Constant(_)) => {}
            Cell::Frame { offset, bytes } => {
                let value = &value.to_le_bytes()[..bytes.min(8) as usize];
                self.stacks[lane][(frame.local + offset) as usize..][..value.len()]
                    .copy_from_slice(value);
            }
        }
    }
}
