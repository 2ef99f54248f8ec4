//! Which launches of a storm the agent left untimed, and estimates in place of their times.

use std::cell::Cell;
use std::collections::BTreeMap;

use itertools::Itertools;
use warplens_record::CallId;

use super::interner::Interner;
use super::stalls::MIN_STALL_NS;
use super::{Setup, Trace};

/// After which calls the timing of launches went on or off, in order.
pub struct Switches {
    turns: Vec<(CallId, bool)>,
    /// How many turns came before the call that was last asked about. The next is mostly near it.
    earlier: Cell<usize>,
}

impl Switches {
    /// Turns after the same call may come in any order, and cancel out.
    pub fn new(recorded: &[(CallId, bool)]) -> Self {
        let mut turns = BTreeMap::<CallId, i64>::new();
        for &(after, is_on) in recorded {
            *turns.entry(after).or_default() += if is_on { 1 } else { -1 };
        }
        let turns = turns.into_iter().filter(|&(_, net)| net != 0);
        Self { turns: turns.map(|(after, net)| (after, net > 0)).collect(), earlier: Cell::new(0) }
    }

    /// Whether a timed call has no timed call beside it, as after a checkpoint.
    fn is_alone(&self, call: CallId) -> bool {
        [call.0.saturating_sub(1), call.0 + 1].into_iter().all(|it| !self.is_on_for(CallId(it)))
    }

    #[inline]
    pub fn is_on_for(&self, call: CallId) -> bool {
        let (earlier, later) = self.turns.split_at(self.earlier.get());
        if earlier.last().is_some_and(|it| it.0 >= call)
            || later.first().is_some_and(|it| it.0 < call)
        {
            self.earlier.set(self.turns.partition_point(|&(after, _)| after < call));
        }
        self.turns[..self.earlier.get()].last().is_none_or(|&(_, is_on)| is_on)
    }
}

/// The launches are in order, and joined to their calls.
pub fn estimate(trace: &mut Trace, switches: &Switches) {
    if !switches.turns.is_empty() {
        estimate_launches(trace, switches);
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Mean {
    /// Counts the untimed launches before the timed ones that it is of.
    epoch: usize,
    total_ns: u64,
    count: u64,
}

impl Mean {
    fn ns(self) -> Option<u64> {
        self.total_ns.saturating_add(self.count / 2).checked_div(self.count)
    }
}

/// Each gets the mean of those like it in the latest timed stretch that had any. A median would
/// lose the rare slow ones. A stall is left out, as those among the untimed launches are found by
/// themselves. So is a launch that was timed alone, as one is too few.
fn estimate_launches(trace: &mut Trace, switches: &Switches) {
    let Trace { launches, setups, .. } = trace;
    let mut kinds = Interner::default();
    let kind = |setup: &Setup| {
        kinds.intern((setup.name, setup.shape, setup.probed, setup.stratum)) as usize
    };
    let kind_of: Vec<_> = setups.values().iter().map(kind).collect();
    let unprobed =
        kinds.values().iter().enumerate().filter_map(|(kind, &(name, shape, probed, _))| {
            (!probed).then_some(((name, shape), kind))
        });
    let unprobed = unprobed.into_group_map();
    let (mut means, mut epoch) = (vec![Mean::default(); kinds.values().len()], 0);
    // By setup: the mean that it was last estimated from, and the setup that came of it.
    let mut latest = vec![None; kind_of.len()];
    for launch in launches {
        let kind = kind_of[launch.work as usize];
        if let Some(time) = launch.time() {
            let mean = &mut means[kind];
            let is_stall = time.duration_ns() >= MIN_STALL_NS
                && mean.ns().is_some_and(|ns| ns < MIN_STALL_NS / 10);
            let is_alone = || launch.call().is_some_and(|call| switches.is_alone(call));
            if is_stall || mean.epoch != epoch && mean.count > 0 && is_alone() {
                continue;
            }
            if mean.epoch != epoch {
                *mean = Mean { epoch, ..Mean::default() };
            }
            mean.total_ns = mean.total_ns.saturating_add(time.duration_ns());
            mean.count += 1;
        } else if launch.call().is_some_and(|call| !switches.is_on_for(call)) {
            let (latest, mean) = (&mut latest[launch.work as usize], means[kind]);
            launch.work = match *latest {
                Some((known, estimated)) if known == mean => estimated,
                _ => {
                    // A kernel's twin may become ready only when its launches are no longer timed.
                    let (name, shape, ..) = kinds.values()[kind];
                    let mut alike = unprobed.get(&(name, shape)).into_iter().flatten();
                    let estimated_ns = mean.ns().or_else(|| alike.find_map(|&it| means[it].ns()));
                    let estimated = setups.intern(Setup { estimated_ns, ..setups[launch.work] });
                    latest.insert((mean, estimated)).1
                }
            };
            epoch += 1;
        }
    }
}
