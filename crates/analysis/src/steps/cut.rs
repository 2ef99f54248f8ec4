//! Cuts the sequence into steps, and finds when each ended.

use itertools::Itertools;

use super::anchor::in_most;
use super::hidden_loop::repetitions_per_step;
use super::main_loop::MainLoop;
use super::own_ranges::Marked;
use super::symbols::{Sequence, Token};
use super::{ExtraWork, Phase, Step, Steps};
use crate::kernel::TrueDurations;
use crate::store::Column;
use crate::trace::{Request, Trace, Work};

/// What most steps do is learnt from this many of them.
const MAX_EXAMINED: usize = 1000;
/// No more steps than this are noted to have extra work.
const MAX_EXTRA: usize = 100_000;

pub struct Cuts {
    /// All are marked steady so far.
    pub steps: Steps,
    /// The mean number of tokens in a step.
    pub tokens_per_step: usize,
    /// The steps with probed launches, each with the time that the probes added.
    pub probed_ns: Vec<(usize, u64)>,
}

pub fn at_anchors(trace: &Trace, sequence: &Sequence, main: &MainLoop) -> Cuts {
    let (tokens, anchor) = (&sequence.tokens[..], &main.anchor);
    let site = |token: &Token| sequence.symbol(token).site;
    let repetitions = anchor.repetitions(tokens);
    let is_usual = in_most(&repetitions, sequence.sites, site);
    let has_symbol = in_most(&repetitions, sequence.symbols.len(), |token| token.symbol);
    let is_in_body = |position: &usize| has_symbol[tokens[*position].symbol as usize];

    // The loop begins with the first of its body's symbols, and ends with the last.
    let (reach, slack) = (anchor.reach(), 4 * anchor.period() - 1);
    let first = (reach.start.saturating_sub(slack)..reach.start).find(is_in_body);
    let first = first.unwrap_or(reach.start);
    let last = (reach.end..tokens.len().min(reach.end + slack)).rfind(is_in_body);
    let end = last.map_or(reach.end, |last| last + 1);

    let (mut starts, mut is_due) = (Column::new(), true);
    for position in first..reach.end {
        let is_anchor = anchor.is_at(tokens, position);
        // A step that lacks the opening symbol still has its anchor.
        if is_due && (is_anchor || tokens[position].symbol == tokens[first].symbol) {
            starts.push(position as u32);
            is_due = false;
        }
        is_due |= is_anchor;
    }
    let each =
        if main.is_by_optimizer { 1 } else { repetitions_per_step(trace, sequence, &starts) };
    if each > 1 {
        starts = starts.iter().copied().step_by(each).collect();
    }
    time_steps(trace, sequence, &starts, end, &is_usual)
}

pub fn at_ranges(trace: &Trace, sequence: &Sequence, marked: Marked) -> Cuts {
    let tokens = &sequence.tokens[..];
    let before = |time_ns| sequence.before(trace, time_ns);
    let end = marked.ranges.last().map_or(0, |range| before(range.end_ns));
    let starts = marked.ranges.iter().map(|range| before(range.start_ns));
    let starts: Column<_> = starts.dedup().filter(|&it| it < end).map(|it| it as u32).collect();
    let later = starts[starts.len().saturating_sub(MAX_EXAMINED)..].iter().tuple_windows();
    let repetitions: Vec<_> = later.map(|(&a, &b)| &tokens[a as usize..b as usize]).collect();
    let is_usual = in_most(&repetitions, sequence.sites, |token| sequence.symbol(token).site);
    let mut cuts = time_steps(trace, sequence, &starts, end, &is_usual);
    cuts.steps.range = Some(marked.name);
    cuts
}

/// `starts` and `end` are positions in the sequence.
fn time_steps(
    trace: &Trace,
    sequence: &Sequence,
    starts: &[u32],
    end: usize,
    is_usual: &[bool],
) -> Cuts {
    let mut cuts = Cuts { steps: Steps::default(), tokens_per_step: 0, probed_ns: Vec::new() };
    let (Some(&first), Some(&last)) = (starts.first(), starts.last()) else { return cuts };
    let (tokens, calls, steps) = (&sequence.tokens[..], &trace.calls[..], &mut cuts.steps);
    let call_of = |position: u32| tokens[position as usize].call as usize;
    // The last step ends with the same calls as the one before it, such as a wait.
    let usual = calls.get(call_of(last.saturating_sub(1)) + 1..call_of(last)).unwrap_or_default();
    let last_token = call_of(end as u32 - 1);
    let name = |call| trace.signature(call).name;
    let trailing =
        usual.iter().zip(&calls[last_token + 1..]).take_while(|(a, b)| name(a) == name(b));
    let last_call = last_token + trailing.count();
    steps.last_asked_ns = calls[last_call].time.start_ns.saturating_add(1);

    let mut device = DeviceClock::new(trace, trace.requests());
    let first_ns = calls[call_of(first)].time.start_ns;
    steps.start_ns = device.advance(first_ns).0.max(first_ns);
    steps.all = Column::with_capacity(starts.len());
    let (mut end_ns, mut asked_ns) = (steps.start_ns, first_ns);
    for (step, &start) in starts.iter().enumerate() {
        let (next, next_ns, closing) = match starts.get(step + 1) {
            Some(&it) => {
                (it as usize, calls[call_of(it)].time.start_ns, call_of(it).saturating_sub(1))
            }
            None => (end, steps.last_asked_ns, last_call),
        };
        let (device_ns, probed_ns) = device.advance(next_ns);
        // Another thread's call may last into later steps.
        end_ns = end_ns.max(device_ns).max(calls[closing].time.end_ns.min(match next == end {
            true => u64::MAX,
            false => next_ns,
        }));
        steps.all.push(Step { asked_ns, end_ns, phase: Phase::Steady as u8 });
        asked_ns = next_ns.max(asked_ns);
        cuts.probed_ns.extend((probed_ns > 0).then_some((step, probed_ns)));

        let symbols = tokens[start as usize..next].iter().map(|token| sequence.symbol(token));
        let mut extra = symbols.filter(|symbol| !is_usual[symbol.site as usize]);
        if let Some(first) = extra.next().filter(|_| steps.extra_work.len() < MAX_EXTRA) {
            let count = 1 + extra.count() as u64;
            steps.extra_work.push(ExtraWork { step, count, stack: first.stack });
        }
    }
    steps.stack = tokens[last as usize..end].iter().find_map(|token| sequence.symbol(token).stack);
    cuts.tokens_per_step = (end - first as usize) / starts.len();
    cuts
}

/// Follows when the devices had finished all that the host had asked for.
struct DeviceClock<'a, Requests: Iterator> {
    trace: &'a Trace,
    requests: std::iter::Peekable<Requests>,
    durations: TrueDurations<'a>,
    reached_ns: u64,
}

impl<'a, Requests: Iterator<Item = Request>> DeviceClock<'a, Requests> {
    fn new(trace: &'a Trace, requests: Requests) -> Self {
        let durations = TrueDurations::new(trace);
        Self { trace, requests: requests.peekable(), durations, reached_ns: 0 }
    }

    /// When the work asked for before this time was done, and what probes added to its new part.
    fn advance(&mut self, until_ns: u64) -> (u64, u64) {
        let (trace, mut probed_ns) = (self.trace, 0u64);
        let is_due = |it: &Request| trace.calls[it.call].time.start_ns < until_ns;
        while let Some(Request { call, work }) = self.requests.next_if(is_due) {
            let Some(time) = work.time(trace) else {
                let start_ns = self.reached_ns.max(trace.calls[call].time.start_ns);
                let end_ns = work.known_ns(trace).map(|ns| start_ns.saturating_add(ns));
                self.reached_ns = end_ns.unwrap_or(self.reached_ns);
                continue;
            };
            self.reached_ns = self.reached_ns.max(time.end_ns);
            if let Work::Launch(index) = work
                && work.is_probed(trace)
                && let Some(true_ns) = self.durations.of(&trace.launches[index as usize]).ns()
            {
                probed_ns = probed_ns.saturating_add(time.duration_ns().saturating_sub(true_ns));
            }
        }
        (self.reached_ns, probed_ns)
    }
}
