//! Shuffles, votes, matches and reductions, within a strand or between strands.

use super::strands::{State, Strand};
use super::warp::Warp;
use crate::lanes::{self, Lanes, Mask, WARP_SIZE};
use crate::program::{Action, Exchange, ExchangeKind};

impl<'p> Warp<'p> {
    /// False if it names lanes of other strands, or lanes that skip it, and so has to wait.
    pub fn exchange_at_once(&mut self, exchange: &Exchange, mask: Mask, running: Mask) -> bool {
        let members =
            exchange.members.map_or([mask.into(); WARP_SIZE], |named| *self.registers.get(named));
        let absent = (self.strands.lanes() | running) & !mask;
        if absent != 0 && lanes::each(mask).any(|lane| members[lane] as Mask & absent != 0) {
            return false;
        }
        let operands = exchange.operands.map(|operand| self.registers.get(operand));
        let results = evaluate(exchange.kind, mask, &members, operands);
        self.deliver(exchange, mask, &results);
        true
    }

    /// Completes the exchanges at which every living lane named has arrived; false if none.
    pub fn complete_exchanges(&mut self) -> bool {
        let waiting = self.strands.parked.iter().filter_map(|strand| self.exchange_of(strand));
        let waiting: Vec<_> = waiting.collect();
        if waiting.is_empty() {
            return false;
        }
        let (mut members, mut operands) = ([0; WARP_SIZE], [[0; WARP_SIZE]; 3]);
        for &(exchange, mask, window) in &waiting {
            self.registers.window = window;
            let sources = exchange.operands.into_iter().chain(exchange.members);
            for (gathered, source) in operands.iter_mut().chain([&mut members]).zip(sources) {
                lanes::assign(gathered, mask, |lane| self.registers.get(source)[lane]);
            }
        }
        let living = self.strands.lanes();
        let mut completed = 0;
        for &(exchange, mask, window) in &waiting {
            let alike = waiting.iter().filter(|(other, ..)| other.kind == exchange.kind);
            let present = alike.fold(0, |present, (_, mask, _)| present | mask);
            let has_company = |lane: usize| {
                let named = members[lane] as Mask;
                named
                    & living
                    & !(present & lanes::matching(|other| members[other] as Mask == named))
                    == 0
            };
            if lanes::each(mask).all(has_company) {
                self.registers.window = window;
                self.deliver(
                    exchange,
                    mask,
                    &evaluate(exchange.kind, present, &members, operands.each_ref()),
                );
                completed |= mask;
            }
        }
        self.strands.release(|strand| strand.lanes & completed != 0);
        completed != 0
    }

    fn exchange_of(&self, strand: &Strand) -> Option<(&'p Exchange, Mask, usize)> {
        match &self.program.operations[strand.pc].action {
            Action::Exchange(exchange) if strand.state == State::Exchanging => {
                Some((exchange, strand.lanes, strand.frame.window))
            }
            _ => None,
        }
    }

    fn deliver(&mut self, exchange: &Exchange, mask: Mask, results: &[Lanes; 2]) {
        for (slot, values) in exchange.results.iter().zip(results) {
            if let Some(slot) = *slot {
                self.registers.set(slot, mask, values);
            }
        }
    }
}

/// The value and the predicate that each lane in `present` receives.
fn evaluate(
    kind: ExchangeKind,
    present: Mask,
    members: &Lanes,
    [a, b, c]: [&Lanes; 3],
) -> [Lanes; 2] {
    use ExchangeKind::*;
    let mut results = [[0; WARP_SIZE]; 2];
    let votes = lanes::matching(|lane| a[lane] & 1 != 0);
    for lane in lanes::each(present) {
        let group = members[lane] as Mask & present;
        let equal = |mask: u64| group & lanes::matching(|other| (a[other] ^ a[lane]) & mask == 0);
        let (value, holds) = match kind {
            Synchronize => break,
            Elect => (group.trailing_zeros().into(), group.trailing_zeros() as usize == lane),
            VoteAll => ((group & !votes == 0).into(), false),
            VoteAny => ((group & votes != 0).into(), false),
            VoteUniform => ((group & votes == 0 || group & !votes == 0).into(), false),
            Ballot => ((group & votes).into(), false),
            MatchAny(int) => (equal(int.mask).into(), false),
            MatchAll(int) if equal(int.mask) == group => (group.into(), true),
            MatchAll(_) => (0, false),
            Reduce(combine, int) => {
                let values = lanes::each(group).map(|other| a[other]);
                (values.reduce(|sum, value| combine.apply(int, sum, value)).unwrap_or(0), false)
            }
            ShuffleUp | ShuffleDown | ShuffleButterfly | ShuffleIndex => {
                let source = shuffle_source(kind, lane as i32, b[lane] as i32 & 31, c[lane] as i32);
                (a[source.unwrap_or(lane)], source.is_some())
            }
        };
        (results[0][lane], results[1][lane]) = (value, holds.into());
    }
    results
}

/// Absent if it falls outside the lane's segment.
fn shuffle_source(kind: ExchangeKind, lane: i32, amount: i32, control: i32) -> Option<usize> {
    let segment = control >> 8 & 31;
    let limit = lane & segment | control & 31 & !segment;
    let source = match kind {
        ExchangeKind::ShuffleUp => {
            return (lane - amount >= limit).then_some((lane - amount) as usize);
        }
        ExchangeKind::ShuffleDown => lane + amount,
        ExchangeKind::ShuffleButterfly => lane ^ amount,
        _ => lane & segment | amount & !segment,
    };
    (source <= limit).then_some(source as usize)
}
