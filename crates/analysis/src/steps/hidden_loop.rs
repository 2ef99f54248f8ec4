//! Finds an outer Python loop that makes no call of its own.
//!
//! A step that is only `for tensor in tensors: tensor.norm()`, or a stack of equal layers, looks like
//! many short steps. But the host takes a little longer each time that the outer loop comes round.

use super::MIN_STEPS;
use super::symbols::Sequence;
use crate::trace::Trace;

/// Only repetitions with this few launches and copies are taken for parts of a step.
const MAX_TOKENS: usize = 12;
const MAX_PER_STEP: usize = 4096;
/// The outer loop must come round this often, and no more of its rounds than that are looked at.
const ROUNDS: [usize; 2] = [4 * MIN_STEPS, 200];
/// A gap is long if it is the longest but one among itself and this many on each side.
const NEIGHBOURS: usize = 3;
const MIN_SHARE_LONG: f64 = 0.75;

/// How many of the repetitions that begin at `starts` make a step.
pub fn repetitions_per_step(trace: &Trace, sequence: &Sequence, starts: &[u32]) -> usize {
    let &[.., start, end] = starts else { return 1 };
    let tokens = &sequence.tokens[start as usize..end as usize];
    let is_part =
        tokens.len() <= MAX_TOKENS && !tokens.iter().any(|it| sequence.symbol(it).is_once_a_step);
    if !is_part || !sequence.is_python || trace.emulated {
        return 1;
    }
    let gap_ns = |repetition: usize| {
        let call = sequence.tokens[starts[repetition] as usize].call as usize;
        trace.calls[call]
            .time
            .start_ns
            .saturating_sub(trace.calls[call.saturating_sub(1)].time.end_ns)
    };
    let divides =
        |each: &usize| starts.len().is_multiple_of(*each) && starts.len() / each >= ROUNDS[0];
    let shows = |&each: &usize| {
        let rounds = (each..starts.len()).step_by(each).take(ROUNDS[1]);
        let is_long = |&at: &usize| {
            let near = at - NEIGHBOURS..=at + NEIGHBOURS;
            near.filter(|&other| other != at && gap_ns(other) >= gap_ns(at)).count() <= 1
        };
        rounds.clone().filter(is_long).count() as f64 >= MIN_SHARE_LONG * rounds.count() as f64
    };
    (MIN_STEPS..=MAX_PER_STEP).filter(divides).find(shows).unwrap_or(1)
}
