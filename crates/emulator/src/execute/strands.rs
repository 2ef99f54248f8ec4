//! Divergence. A strand is a set of lanes that run together. Where it splits, both parts promise to
//! meet at the branch's post-dominator; a promise is broken only if it would hang the warp.

use crate::lanes::Mask;
use crate::program::Pc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Ready,
    /// At its innermost join, waiting for the others that promised to come.
    Joining,
    /// At a shuffle, vote or the like, waiting for the lanes that it names.
    Exchanging,
    /// At a barrier, waiting for the rest of the warp.
    Arriving,
    /// The whole warp has arrived, and waits for other warps.
    Arrived,
}

#[derive(Clone, Copy, PartialEq)]
struct Join {
    /// Tells it from an earlier promise to meet at the same place.
    serial: u64,
    pc: Pc,
    depth: usize,
}

/// One call of a function.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Frame {
    pub routine: usize,
    pub window: usize,
    /// Its address in local memory.
    pub local: u32,
}

#[derive(Clone)]
pub struct Strand {
    pub pc: Pc,
    pub lanes: Mask,
    pub state: State,
    pub frame: Frame,
    /// Each with the call instruction that it waits at.
    pub callers: Vec<(Frame, Pc)>,
    joins: Vec<Join>,
}

impl Strand {
    pub fn new(lanes: Mask) -> Self {
        Self {
            pc: 0,
            lanes,
            state: State::Ready,
            frame: Frame::default(),
            callers: Vec::new(),
            joins: Vec::new(),
        }
    }

    #[inline]
    pub fn joins_at(&self, pc: Pc) -> bool {
        self.joins.last().is_some_and(|join| join.pc == pc && join.depth == self.callers.len())
    }

    /// Forgets the promises made in functions that have returned.
    pub fn drop_stale_joins(&mut self) {
        self.joins.retain(|join| join.depth <= self.callers.len());
    }

    fn leave_join(&mut self) {
        self.joins.pop();
        self.state = State::Ready;
    }
}

/// A warp's strands, except the one that is running.
#[derive(Default)]
pub struct Strands {
    pub parked: Vec<Strand>,
    serial: u64,
}

impl Strands {
    pub fn lanes(&self) -> Mask {
        self.parked.iter().fold(0, |lanes, strand| lanes | strand.lanes)
    }

    /// Sends some of the running strand's lanes to `target`.
    pub fn split(&mut self, running: &mut Strand, lanes: Mask, target: Pc, join: Pc) {
        if !running.joins_at(join) {
            self.serial += 1;
            running.joins.push(Join {
                serial: self.serial,
                pc: join,
                depth: running.callers.len(),
            });
        }
        running.lanes &= !lanes;
        // A loop sheds lanes to the same join on every trip.
        let waiting = self.waiting_at(running).filter(|_| target == join);
        match waiting {
            Some(index) => self.parked[index].lanes |= lanes,
            None => {
                let state = if target == join { State::Joining } else { State::Ready };
                self.parked.push(Strand { pc: target, lanes, state, ..running.clone() });
            }
        }
    }

    fn waiting_at(&self, strand: &Strand) -> Option<usize> {
        self.parked.iter().position(|other| {
            other.state == State::Joining && other.joins.last() == strand.joins.last()
        })
    }

    /// How many parked strands have made the same innermost promise.
    fn bound_with(&self, strand: &Strand) -> usize {
        let Some(join) = strand.joins.last() else { return 0 };
        self.parked.iter().filter(|other| other.joins.contains(join)).count()
    }

    /// The running strand is at its join. It takes in those waiting, and goes on if all came.
    pub fn join(&mut self, running: &mut Strand) {
        while let Some(index) = self.waiting_at(running) {
            running.lanes |= self.parked.remove(index).lanes;
        }
        match self.bound_with(running) {
            0 => running.leave_join(),
            _ => running.state = State::Joining,
        }
    }

    /// The strand to run next: the youngest that can.
    pub fn take_runnable(&mut self) -> Option<Strand> {
        let index = self.parked.iter().rposition(|strand| match strand.state {
            State::Ready => true,
            State::Joining => self.bound_with(strand) == 1,
            _ => false,
        })?;
        Some(Strand { state: State::Ready, ..self.parked.remove(index) })
    }

    /// Lets the strand at the innermost join go on alone; false if none is waiting at one.
    pub fn break_promise(&mut self) -> bool {
        let joining = self.parked.iter_mut().filter(|strand| strand.state == State::Joining);
        joining.max_by_key(|strand| strand.joins.len()).map(Strand::leave_join).is_some()
    }

    /// Moves strands past the instruction at which they synchronised. Those at the same one unite.
    pub fn release(&mut self, is_released: impl Fn(&Strand) -> bool) {
        if let [only] = &mut self.parked[..] {
            if is_released(only) {
                (only.pc, only.state) = (only.pc + 1, State::Ready);
            }
            return;
        }
        let released: Vec<_> = self.parked.extract_if(.., |strand| is_released(strand)).collect();
        let first = self.parked.len();
        for strand in released {
            let strand = Strand { pc: strand.pc + 1, state: State::Ready, ..strand };
            let mut others = self.parked[first..].iter_mut();
            match others.find(|other| other.pc == strand.pc && other.callers == strand.callers) {
                Some(other) => {
                    other.lanes |= strand.lanes;
                    other.joins.retain(|join| strand.joins.contains(join));
                }
                None => self.parked.push(strand),
            }
        }
    }
}
