//! What the host was doing in the long gaps between its calls.
//!
//! Samples are milliseconds apart, so most gaps have none. But the gaps between the same two places
//! in the program are alike in every step, and so they pool their samples.
//!
//! A gap may be a wait for the GPU that no call shows: JAX sleeps until a callback wakes it, and some
//! programs spin on an event. Such a gap gets an edge from the work that it waited for.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use warplens_record::StackId;

use super::NodeId;
use super::streams::Moment;
use crate::origins::host::{self, Pursuit};
use crate::steps::Phase;
use crate::trace::series::Sample;
use crate::trace::{Span, Trace};

/// One call after another explains a shorter gap, from Python too.
pub const MIN_LONG_GAP_NS: u64 = 100_000;
/// Starting a backward pass or an optimizer's step takes up to this long.
pub const MAX_FRAMEWORK_GAP_NS: u64 = 2_000_000;
/// A gap with this many samples speaks for itself, and a pool needs this many to show a wait.
const ENOUGH_SAMPLES: u32 = 4;
/// A thread that waits for the GPU goes on within this time, or within a tenth of the gap.
const MAX_WAKING_NS: u64 = 100_000;
/// A gap is usual if its place has this many, and it is at most this many times their median.
const MIN_USUAL_GAPS: usize = 3;
const MAX_USUAL_RATIO: u64 = 10;

/// A long gap as the graph's builder sees it.
pub struct LongGap {
    pub node: NodeId,
    pub time: Span,
    pub tid: u32,
    pub phase: Phase,
    /// The signatures of the calls before and after it, without their operators.
    pub place: [u64; 2],
    /// The last work to end within the gap, and whether the GPU then had no more.
    pub done: Option<Moment>,
    pub is_drained: bool,
    /// The call before it queued a host function, with which a stream can wake a thread.
    pub follows_callback: bool,
    /// The call after it is another thread's.
    pub changes_thread: bool,
}

pub struct HostGap {
    pub node: NodeId,
    pub phase: Phase,
    /// What most of it went on; absent if no sample tells.
    pub pursuit: Option<Pursuit>,
    /// The share of its samples that show that, and the stack that most of those have.
    pub share: f64,
    pub stack: Option<StackId>,
    /// The share of such gaps' samples at which the thread was blocked.
    pub blocked_share: f64,
    /// The host waited for the GPU in it.
    pub is_wait: bool,
    /// Gaps of about this length keep coming at its place.
    pub is_usual: bool,
}

#[derive(Default)]
struct Pool {
    stacks: FxHashMap<Option<StackId>, u32>,
    /// Samples while the GPU was at work and after it: blocked, and all.
    while_busy: [u32; 2],
    after: [u32; 2],
    /// Of each gap.
    lengths_ns: Vec<u64>,
    /// The gaps in which the GPU ran out of work, and those that ended just as it did.
    drained: usize,
    prompt: usize,
    /// The gaps after which another thread took over, once the GPU had worked through most of them.
    continued: usize,
    follows_callback: bool,
}

impl Pool {
    fn add(&mut self, gap: &LongGap, samples: impl Iterator<Item = Sample>) {
        let idle_from_ns = match gap.done {
            _ if !gap.is_drained => u64::MAX,
            Some(done) => done.time_ns,
            None => 0,
        };
        for sample in samples {
            *self.stacks.entry(sample.stack).or_default() += 1;
            let part =
                if sample.time_ns < idle_from_ns { &mut self.while_busy } else { &mut self.after };
            *part = [part[0] + u32::from(!sample.is_running), part[1] + 1];
        }
        let waking_ns = MAX_WAKING_NS.min(gap.time.duration_ns() / 10);
        let idle_ns = gap.time.end_ns.saturating_sub(idle_from_ns);
        self.lengths_ns.push(gap.time.duration_ns());
        self.follows_callback = gap.follows_callback;
        self.drained += usize::from(gap.is_drained);
        self.prompt += usize::from(gap.is_drained && idle_ns <= waking_ns);
        self.continued += usize::from(
            gap.is_drained && gap.changes_thread && 2 * idle_ns <= gap.time.duration_ns(),
        );
    }

    fn samples(&self) -> u32 {
        self.while_busy[1] + self.after[1]
    }

    fn waits_for_gpu(&self) -> bool {
        let ([blocked, all], [blocked_after, all_after]) = (self.while_busy, self.after);
        let gaps = self.lengths_ns.len();
        let are_most = |count: usize| 10 * count >= 8 * gaps;
        let sleeps = |tenths: u32| all >= ENOUGH_SAMPLES && 10 * blocked >= tenths * all;
        // A thread that waits for anything else wakes before the GPU has finished, or long after.
        let wakes =
            are_most(self.drained) && (2 * blocked_after <= all_after || 5 * blocked_after <= all);
        // A callback is slow to wake its thread, which has its own work to finish before it sleeps.
        let is_woken = self.follows_callback && blocked_after <= 2 * all;
        // Brief waits have too few samples, but show in when they end.
        let ends_with_gpu =
            are_most(self.prompt) || self.follows_callback && 2 * self.continued > gaps;
        sleeps(7) && wakes
            || sleeps(4) && is_woken
            || gaps >= ENOUGH_SAMPLES as usize && ends_with_gpu
    }

    fn blocked_share(&self) -> f64 {
        f64::from(self.while_busy[0] + self.after[0]) / f64::from(self.samples().max(1))
    }

    /// The lengths must be in order.
    fn is_usual(&self, gap: &LongGap) -> bool {
        let median_ns = self.lengths_ns[(self.lengths_ns.len() - 1) / 2];
        self.lengths_ns.len() >= MIN_USUAL_GAPS
            && gap.time.duration_ns() / MAX_USUAL_RATIO <= median_ns
    }

    fn describe(&self, pursuit_of: &mut impl FnMut(Option<StackId>) -> Pursuit) -> Description {
        let totals = self
            .stacks
            .iter()
            .map(|(&stack, &count)| (pursuit_of(stack), count))
            .into_grouping_map()
            .sum();
        let (pursuit, count) =
            totals.into_iter().max_by_key(|&(pursuit, count)| (count, pursuit))?;
        let own = self.stacks.iter().filter(|(stack, _)| pursuit_of(**stack) == pursuit);
        let (&stack, _) = own.max_by_key(|&(stack, count)| (count, stack))?;
        Some((pursuit, f64::from(count) / f64::from(self.samples()), stack))
    }
}

type Description = Option<(Pursuit, f64, Option<StackId>)>;

/// Each gap, with the work that it waited for.
pub fn explain(trace: &Trace, gaps: &[LongGap], is_python: bool) -> Vec<(HostGap, Option<Moment>)> {
    let sampled = |gap: &LongGap| host::behind(trace, gap.tid, gap.time, is_python).copied();
    let key = |gap: &LongGap| (gap.place, gap.phase.is_past_warm_up());
    let mut pools = FxHashMap::<_, Pool>::default();
    gaps.iter().for_each(|gap| pools.entry(key(gap)).or_default().add(gap, sampled(gap)));
    pools.values_mut().for_each(|pool| pool.lengths_ns.sort_unstable());

    let mut pursuits = FxHashMap::default();
    let mut pursuit_of =
        |stack| *pursuits.entry(stack).or_insert_with(|| host::pursuit(trace, stack));
    let mut described = FxHashMap::default();
    let explain = |gap: &LongGap| {
        let (pool, mut own) = (&pools[&key(gap)], Pool::default());
        own.add(gap, sampled(gap));
        let description = match own.samples() >= ENOUGH_SAMPLES {
            true => own.describe(&mut pursuit_of),
            false => *described.entry(key(gap)).or_insert_with(|| pool.describe(&mut pursuit_of)),
        };
        let (pursuit, share, stack) =
            description.map_or((None, 0.0, None), |it| (Some(it.0), it.1, it.2));
        let is_wait =
            pool.waits_for_gpu() && !matches!(pursuit, Some(Pursuit::Input | Pursuit::Compilation));
        let LongGap { node, phase, .. } = *gap;
        let (blocked_share, is_usual) = (pool.blocked_share(), pool.is_usual(gap));
        let explained =
            HostGap { node, phase, pursuit, share, stack, blocked_share, is_wait, is_usual };
        (explained, gap.done.filter(|_| is_wait))
    };
    gaps.iter().map(explain).collect()
}
