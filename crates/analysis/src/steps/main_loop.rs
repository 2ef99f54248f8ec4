//! Chooses the main loop among all that repeats in a sequence of symbols.
//!
//! Loops nest: epochs hold steps, and steps hold layers. Where PyTorch's optimizer runs, each of its
//! runs ends a step. Otherwise the choice starts at the outermost loop that does most of the GPU's
//! work, as that leaves nothing out. It moves inwards while the outer loop only groups the inner
//! one's repetitions, as an epoch does, or a log line on every tenth iteration.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;

use super::MIN_STEPS;
use super::symbols::{Sequence, Symbol, Token};
use crate::trace::Trace;

/// The least share of a process that its main loop is. Python's start-up is larger, as it converts
/// weights and warms up; and an optimizer leaves little doubt.
const MIN_SHARE: f64 = 0.45;
const MIN_SHARE_IN_PYTHON: f64 = 0.15;
const MIN_SHARE_WITH_OPTIMIZER: f64 = 0.05;
/// A launch or a copy weighs this much beyond its time on the GPU.
const CALL_NS: f64 = 10_000.0;
/// Loops whose shares are this close to the largest are taken to nest.
const NESTED_SHARE: f64 = 0.7;
/// Counts within this ratio are those of one loop.
const SAME_LOOP_RATIO: f64 = 1.3;
/// An outer loop with no more kernels of its own than this only looks at the inner one's results.
const MAX_CHECKING_KERNELS: usize = 2;
/// A loop's body is learnt from about this many tokens, and no more inner loops than this are tried.
const MAX_EXAMINED: usize = 200_000;
const MAX_INNER_LOOPS: usize = 24;

/// Something that may come once in each step.
#[derive(Clone, Copy, Default)]
pub struct Anchor {
    symbol: u32,
    /// The symbol several times in a row counts once.
    is_run: bool,
    pub count: usize,
    /// Positions in the sequence.
    first: usize,
    last: usize,
    /// The latest distance between two, and how many were about as long as the one before them.
    distance: usize,
    regular: usize,
}

pub struct MainLoop {
    pub anchor: Anchor,
    pub is_by_optimizer: bool,
}

impl Anchor {
    fn add(&mut self, position: usize) {
        if self.count == 0 {
            self.first = position;
        } else {
            let distance = position - self.last;
            self.regular += usize::from(4 * distance.abs_diff(self.distance) <= distance);
            self.distance = distance;
        }
        (self.count, self.last) = (self.count + 1, position);
    }

    fn is_regular(&self) -> bool {
        self.count >= MIN_STEPS && 2 * self.regular >= self.count - 2
    }

    #[inline]
    pub fn is_at(&self, tokens: &[Token], position: usize) -> bool {
        let is_own = |position: usize| tokens[position].symbol == self.symbol;
        is_own(position) && !(self.is_run && position > 0 && is_own(position - 1))
    }

    /// From its first position to its last.
    pub fn reach(&self) -> Range<usize> {
        self.first..self.last + 1
    }

    /// The mean distance between two.
    pub fn period(&self) -> usize {
        (self.last - self.first) / (self.count - 1).max(1)
    }

    /// The tokens between its later positions, as the first repetitions are often unlike the rest.
    pub fn repetitions<'a>(&self, tokens: &'a [Token]) -> Vec<&'a [Token]> {
        let from = self.last.saturating_sub(MAX_EXAMINED.max(MIN_STEPS * self.period()));
        let positions = (from.max(self.first)..=self.last).filter(|&at| self.is_at(tokens, at));
        positions.tuple_windows().map(|(start, end)| &tokens[start..end]).collect()
    }
}

/// For each symbol or site, whether most of the repetitions have it.
pub fn in_most(repetitions: &[&[Token]], kinds: usize, kind: impl Fn(&Token) -> u32) -> Vec<bool> {
    let mut seen = vec![(0, usize::MAX); kinds];
    for (number, token) in
        repetitions.iter().enumerate().flat_map(|(n, all)| all.iter().map(move |it| (n, it)))
    {
        let (count, latest) = &mut seen[kind(token) as usize];
        *count += usize::from(std::mem::replace(latest, number) != number);
    }
    seen.into_iter().map(|(count, _)| 5 * count > 3 * repetitions.len()).collect()
}

pub fn find(trace: &Trace, sequence: &Sequence) -> Option<MainLoop> {
    let anchors = anchors(sequence);
    let shares = Shares::new(trace, sequence, &anchors);
    let least = if sequence.is_python { MIN_SHARE_IN_PYTHON } else { MIN_SHARE };
    let symbol = |anchor: &Anchor| &sequence.symbols[anchor.symbol as usize];
    let large = |least: f64, is_candidate: &dyn Fn(&Anchor) -> bool| {
        let rated = anchors.iter().filter(|it| is_candidate(it)).map(|it| (*it, shares.of(it)));
        rated.filter(|&(_, share)| share >= least).collect::<Vec<_>>()
    };

    let optimizers = large(MIN_SHARE_WITH_OPTIMIZER, &|it| {
        it.is_run && it.count >= 3 && symbol(it).is_optimizer
    });
    if let Some((anchor, _)) = optimizers.into_iter().max_by_key(|(it, _)| (it.count, it.first)) {
        return Some(MainLoop { anchor, is_by_optimizer: true });
    }

    let regular = large(least, &Anchor::is_regular);
    // Of two loops that are about as large, the first prepares or warms up for the second.
    let largest = regular.iter().map(|&(_, share)| share).reduce(f64::max)?;
    let later =
        regular.iter().filter(|it| it.1 >= if sequence.is_python { 0.4 } else { 0.9 } * largest);
    let &(latest, share) = later.max_by_key(|(anchor, _)| anchor.first)?;
    let overlaps = |it: &Anchor| it.first <= latest.last && latest.first <= it.last;
    let share = regular.iter().filter(|it| overlaps(&it.0)).map(|it| it.1).fold(share, f64::max);
    let nested = regular.iter().filter(|it| it.1 >= NESTED_SHARE * share && overlaps(&it.0));
    let mut loops = one_for_each_loop(nested.map(|it| it.0).collect()).into_iter();
    let mut anchor = loops.next().filter(|it| !is_within_one_pass(sequence, &anchors, it))?;
    let mut body = Body::of(sequence, &anchor);
    for inner in loops.filter(|inner| !symbol(inner).is_in_model).take(MAX_INNER_LOOPS) {
        let inner_body = Body::of(sequence, &inner);
        if body.only_groups(sequence, &inner_body) {
            (anchor, body) = (inner, inner_body);
        }
    }
    Some(MainLoop { anchor, is_by_optimizer: false })
}

/// Two for each symbol: its every token, and then its runs.
fn anchors(sequence: &Sequence) -> Vec<Anchor> {
    let both = |symbol| [false, true].map(|is_run| Anchor { symbol, is_run, ..Anchor::default() });
    let mut anchors: Vec<_> = (0..sequence.symbols.len() as u32).flat_map(both).collect();
    let mut previous = u32::MAX;
    for (position, token) in sequence.tokens.iter().enumerate() {
        anchors[2 * token.symbol as usize].add(position);
        if std::mem::replace(&mut previous, token.symbol) != token.symbol {
            anchors[2 * token.symbol as usize + 1].add(position);
        }
    }
    anchors
}

/// Outermost first. Of nearly equal counts, that which most anchors have is the loop's.
fn one_for_each_loop(mut anchors: Vec<Anchor>) -> Vec<Anchor> {
    anchors.sort_by_key(|anchor| (anchor.count, Reverse(anchor.last)));
    let counts: Vec<_> = anchors.chunk_by(|a, b| a.count == b.count).collect();
    let (mut loops, mut rest) = (Vec::new(), &counts[..]);
    while let Some(first) = rest.first() {
        let limit = first[0].count as f64 * SAME_LOOP_RATIO;
        let alike;
        (alike, rest) = rest.split_at(rest.partition_point(|it| it[0].count as f64 <= limit));
        loops.extend(alike.iter().max_by_key(|anchors| anchors.len()).map(|anchors| anchors[0]));
    }
    loops
}

/// Whether it goes through the layers of a model that is called once: its head then follows them.
fn is_within_one_pass(sequence: &Sequence, anchors: &[Anchor], anchor: &Anchor) -> bool {
    let site = sequence.symbols[anchor.symbol as usize].model_site;
    let is_head = |it: &Anchor| {
        sequence.symbols[it.symbol as usize].model_site == site
            && it.count > 0
            && it.first > anchor.last
    };
    site.is_some() && anchors.iter().any(is_head)
}

/// How much of a process lies in a stretch of its sequence: by its work, or by that and its time.
struct Shares<'a> {
    trace: &'a Trace,
    tokens: &'a [Token],
    /// The work up to every `stride`th token.
    running_ns: Vec<f64>,
    stride: usize,
}

impl<'a> Shares<'a> {
    /// In Python, work that no line of Python asked for is a compiler's, and weighs nothing.
    fn new(trace: &'a Trace, sequence: &'a Sequence, anchors: &[Anchor]) -> Self {
        let weight = |(symbol, anchor): (&Symbol, &Anchor)| match sequence.is_python
            && symbol.stack.is_none()
        {
            true => 0.0,
            false => CALL_NS + symbol.gpu_ns as f64 / anchor.count.max(1) as f64,
        };
        let weights: Vec<_> =
            sequence.symbols.iter().zip(anchors.iter().step_by(2)).map(weight).collect();
        let stride = sequence.tokens.len().div_ceil(MAX_EXAMINED).max(1);
        let mut running_ns = vec![0.0];
        for tokens in sequence.tokens.chunks(stride) {
            let added: f64 = tokens.iter().map(|token| weights[token.symbol as usize]).sum();
            running_ns.push(running_ns[running_ns.len() - 1] + added);
        }
        Self { trace, tokens: &sequence.tokens, running_ns, stride }
    }

    fn of(&self, anchor: &Anchor) -> f64 {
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

/// What a loop repeats.
struct Body<'a> {
    repetitions: Vec<&'a [Token]>,
    count: usize,
    has_symbol: Vec<bool>,
}

impl<'a> Body<'a> {
    fn of(sequence: &'a Sequence, anchor: &Anchor) -> Self {
        let repetitions = anchor.repetitions(&sequence.tokens);
        let has_symbol = in_most(&repetitions, sequence.symbols.len(), |token| token.symbol);
        Self { repetitions, count: anchor.count, has_symbol }
    }

    fn only_groups(&self, sequence: &Sequence, inner: &Self) -> bool {
        let tokens = || self.repetitions.iter().copied().flatten();
        let covered = tokens().filter(|token| inner.has_symbol[token.symbol as usize]).count();
        let covered = covered as f64 / tokens().count().max(1) as f64;
        let symbols = || sequence.symbols.iter().zip(self.has_symbol.iter().zip(&inner.has_symbol));
        let own_kernels = symbols().filter(|(it, (own, inner))| it.is_kernel && **own && !**inner);
        let calls_a_model = symbols().any(|(it, (_, inner))| it.is_in_model && *inner);

        let only_checks = covered >= 0.8 && own_kernels.count() <= MAX_CHECKING_KERNELS;
        let is_an_epoch = covered >= 0.5 && inner.count / self.count >= 2 * self.count;
        let each = inner.count / self.count;
        each >= MIN_STEPS && (only_checks || is_an_epoch || calls_a_model && covered >= 0.8)
    }
}
