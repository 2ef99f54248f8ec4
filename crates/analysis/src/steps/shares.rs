//! How large a loop is, beside the rest of its process.

use super::anchor::Anchor;
use super::symbols::{Sequence, Symbol, Token};
use crate::trace::Trace;

/// A launch or a copy weighs this much beyond its time on the GPU.
const CALL_NS: f64 = 10_000.0;
/// The running total of the work is kept at this many points.
const MAX_POINTS: usize = 200_000;

/// How much of a process lies in a stretch of its sequence: by its work, or by that and its time.
pub struct Shares<'a> {
    trace: &'a Trace,
    tokens: &'a [Token],
    /// What a token of each symbol weighs.
    pub weights: Vec<f64>,
    /// The work up to every `stride`th token.
    running_ns: Vec<f64>,
    stride: usize,
}

impl<'a> Shares<'a> {
    /// In Python, work that no line of Python asked for is a compiler's, and weighs nothing.
    pub fn new(trace: &'a Trace, sequence: &'a Sequence, anchors: &[Anchor]) -> Self {
        let weight = |(symbol, anchor): (&Symbol, &Anchor)| match sequence.is_python
            && symbol.stack.is_none()
        {
            true => 0.0,
            false => CALL_NS + symbol.gpu_ns as f64 / anchor.count.max(1) as f64,
        };
        let weights: Vec<_> =
            sequence.symbols.iter().zip(anchors.iter().step_by(2)).map(weight).collect();
        let stride = sequence.tokens.len().div_ceil(MAX_POINTS).max(1);
        let mut running_ns = vec![0.0];
        for tokens in sequence.tokens.chunks(stride) {
            let added: f64 = tokens.iter().map(|token| weights[token.symbol as usize]).sum();
            running_ns.push(running_ns[running_ns.len() - 1] + added);
        }
        Self { trace, tokens: &sequence.tokens, weights, running_ns, stride }
    }

    pub fn of(&self, anchor: &Anchor) -> f64 {
        let work_ns = |position: usize| self.running_ns[position / self.stride];
        let time_ns = |position: usize| {
            self.trace.calls[self.tokens[position].call as usize].time.start_ns as f64
        };
        let all_ns = [
            self.running_ns[self.running_ns.len() - 1],
            time_ns(self.tokens.len() - 1) - time_ns(0),
        ];
        let own_ns = [
            work_ns(anchor.last) - work_ns(anchor.first),
            time_ns(anchor.last) - time_ns(anchor.first),
        ];
        // There is one repetition more than there are distances between anchors.
        let whole = anchor.count as f64 / (anchor.count - 1) as f64;
        let [work, time] = [0, 1].map(|it| (whole * own_ns[it] / all_ns[it].max(1.0)).min(1.0));
        // The host may launch a whole loop in no time, and then wait for it.
        work.max((work + time) / 2.0)
    }
}
