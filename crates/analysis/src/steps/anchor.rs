//! Where each symbol comes in the sequence, and how regularly.

use std::ops::Range;

use itertools::Itertools;

use super::MIN_STEPS;
use super::symbols::{Sequence, Token};

/// A loop's body is learnt from about this many tokens.
const MAX_EXAMINED: usize = 200_000;

/// Something that may come once in each step.
#[derive(Clone, Copy, Default)]
pub struct Anchor {
    pub symbol: u32,
    /// The symbol several times in a row counts once.
    pub is_run: bool,
    pub count: usize,
    /// Positions in the sequence.
    pub first: usize,
    pub last: usize,
    /// The latest distance between two, and how many were about as long as the one before them.
    distance: usize,
    regular: usize,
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

    pub fn is_regular(&self) -> bool {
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

/// Two for each symbol: its every token, and then its runs.
pub fn anchors(sequence: &Sequence) -> Vec<Anchor> {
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
