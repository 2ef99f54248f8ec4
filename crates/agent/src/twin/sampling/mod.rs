//! Which launches of a kernel are probed by default.
//!
//! A *class* is the launches of about one shape. Within it, a *stratum* is those with one origin and
//! the same scalar arguments. Each stratum that recurs has a [`Schedule`] of its own, and all the
//! other launches of the class share one. A schedule is sparse while its counts agree, and dense while
//! they do not, as data alone can change a launch.
//!
//! For example, a kernel whose stride is 1 and 16 in turn has two strata, and a dozen probed launches
//! give its totals. One whose argument is the number of the step has a new stratum each time: if the
//! first three agree, the others are not probed for being new.

mod agreement;
mod blocks;
mod budget;

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use warplens_record::{Shape, ShapeClass};

use self::agreement::Agreement;
pub use self::agreement::Work;
pub use self::blocks::block_share;
pub use self::budget::Budget;
use crate::cuda::{Density, Schedule};

/// Once as many more launches have fitted none of these, a class is no longer told apart.
const MAX_STRATA: usize = 64;
/// This many strata are probed for being new, before anything is known of them.
const FIRST_STRATA: usize = 3;
/// Until this many results of a series have come, it is not known whether they agree.
const ENOUGH_RESULTS: u64 = 4;
/// The growth of gaps meanwhile, and the new strata that are probed: for a grid that is probed whole,
/// and for one of which only some blocks are, which costs far less.
const BLIND: [(f64, usize); 2] = [(0.5, 8), (0.1, MAX_STRATA)];
/// An autotuner times a candidate once or a few times, so probes would sway its choice.
const MIN_LAUNCHES_BEFORE_TIMED: u64 = 5;

#[derive(Default)]
pub struct Sampler(FxHashMap<ShapeClass, Arc<Mutex<Class>>>);

/// What is known of a launch before it is made.
#[derive(Clone, Copy)]
pub struct Candidate {
    /// Hashes of the scalar arguments, and of those with the origin.
    pub arguments: u64,
    pub identity: u64,
    /// The program is probably timing it.
    pub is_timed: bool,
}

/// Takes a probed launch's counts back to the series that chose it.
#[derive(Clone)]
pub struct Feedback {
    class: Arc<Mutex<Class>>,
    series: usize,
    is_first: bool,
}

pub struct Class {
    is_cheap: bool,
    launches: u64,
    numbers: FxHashMap<u64, u32>,
    arguments: FxHashSet<u64>,
    /// The launches that came after the last stratum was numbered, and fitted none.
    strays: usize,
    /// By the stratum's number. The first has the launches of strata that have not been probed.
    series: Vec<Series>,
    /// Of each stratum's first result.
    strata: Agreement,
    probed_strata: u64,
    awaited: u64,
}

#[derive(Default)]
struct Series {
    schedule: Schedule,
    agreement: Agreement,
}

impl Sampler {
    pub fn class(&mut self, shape: &Shape) -> Arc<Mutex<Class>> {
        let new = || Arc::new(Class::new(block_share(shape.blocks()).is_some()).into());
        self.0.entry(shape.class()).or_insert_with(new).clone()
    }
}

impl Feedback {
    /// Counts a launch, and gives its stratum's number. The feedback is present if it is to be probed.
    pub fn choose(
        class: &Arc<Mutex<Class>>,
        launch: Candidate,
        has_budget: bool,
    ) -> (u32, Option<Self>) {
        let (stratum, chosen) = class.lock().choose(launch, has_budget);
        (stratum, chosen.map(|(series, is_first)| Self { class: class.clone(), series, is_first }))
    }

    pub fn give(&self, work: Work) {
        self.class.lock().note(self.series, self.is_first, work);
    }
}

impl Class {
    fn new(is_cheap: bool) -> Self {
        let rest = Series { schedule: Schedule::after_first(), ..Series::default() };
        let (numbers, arguments, strata) = Default::default();
        Self {
            is_cheap,
            launches: 0,
            numbers,
            arguments,
            strays: 0,
            series: vec![rest],
            strata,
            probed_strata: 0,
            awaited: 0,
        }
    }

    pub fn is_told_apart(&self) -> bool {
        self.strays < MAX_STRATA
    }

    /// Whether counts are on their way that may change its choices.
    pub fn awaits_results(&self) -> bool {
        self.awaited > 0
    }

    /// How many launches of a stratum may go unprobed without being counted again.
    pub fn pass_over(&mut self, stratum: u32, has_budget: bool) -> u64 {
        let series = self.series_of(stratum);
        let density = self.density(series, has_budget);
        self.series[series].schedule.pass_over(density)
    }

    fn series_of(&self, stratum: u32) -> usize {
        let has_own = self.series.get(stratum as usize).is_some_and(|it| it.schedule.probed() > 0);
        if has_own { stratum as usize } else { 0 }
    }

    fn density(&self, series: usize, has_budget: bool) -> Density {
        let Series { schedule, agreement } = &self.series[series];
        let is_blind = schedule.probed() >= ENOUGH_RESULTS
            && agreement.results < ENOUGH_RESULTS - 1
            && self.awaits_results();
        let most = if is_blind { BLIND[usize::from(self.is_cheap)].0 } else { f64::INFINITY };
        let wanted = Density { growth: agreement.growth().min(most), in_pairs: true };
        if has_budget { wanted } else { Density::SPARSEST }
    }

    /// Its number, and whether that is new.
    fn number(&mut self, identity: u64) -> (u32, bool) {
        match self.numbers.get(&identity) {
            _ if !self.is_told_apart() => (0, false),
            Some(&known) => (known, false),
            None if self.numbers.len() == MAX_STRATA => {
                self.strays += 1;
                (0, false)
            }
            None => {
                self.series.push(Series::default());
                (*self.numbers.entry(identity).or_insert(self.series.len() as u32 - 1), true)
            }
        }
    }

    fn wants_new_stratum(&self) -> bool {
        let is_blind = self.strata.results < self.probed_strata.min(FIRST_STRATA as u64);
        self.numbers.len() <= FIRST_STRATA
            || self.strata.has_jumped
            || is_blind && self.numbers.len() <= BLIND[usize::from(self.is_cheap)].1
    }

    /// The stratum's number; and if the launch is to be probed, its series and whether it is that one's first.
    fn choose(&mut self, launch: Candidate, has_budget: bool) -> (u32, Option<(usize, bool)>) {
        let (stratum, is_new) = self.number(launch.identity);
        let has_new_arguments = is_new && self.arguments.insert(launch.arguments);
        let mut series = self.series_of(stratum);
        let is_suitable = !launch.is_timed
            || has_new_arguments
            || self.launches >= MIN_LAUNCHES_BEFORE_TIMED
            || self.series[series].agreement.has_jumped;
        let is_first = series != stratum as usize
            && (self.launches == 0
                || has_budget && is_suitable && (!is_new || self.wants_new_stratum()));
        if is_first {
            series = stratum as usize;
        }
        let density = self.density(series, has_budget);
        let is_due = self.series[series].schedule.is_due(density, is_suitable);
        self.launches += 1;
        self.probed_strata += u64::from(is_first);
        self.awaited += u64::from(is_due);
        (stratum, is_due.then_some((series, is_first)))
    }

    fn note(&mut self, series: usize, is_first: bool, work: Work) {
        self.awaited = self.awaited.saturating_sub(1);
        self.series[series].agreement.add(work);
        if is_first {
            self.strata.add(work);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The launches that are probed, if each has these arguments and this work. Results come at once.
    fn probed(launches: u64, is_timed: bool, launch: impl Fn(u64) -> (u64, f64)) -> Vec<u64> {
        let mut class = Class::new(true);
        let is_probed = |&index: &u64| {
            let (arguments, work) = launch(index);
            let candidate = Candidate { arguments, identity: arguments, is_timed };
            let chosen = class.choose(candidate, true).1;
            chosen
                .inspect(|&(series, is_first)| {
                    class.note(series, is_first, Work([work; agreement::KINDS.len()]))
                })
                .is_some()
        };
        (0..launches).filter(is_probed).collect()
    }

    #[test]
    fn launches_that_agree_are_probed_ever_more_seldom_whatever_their_arguments() {
        assert!(probed(100_000, false, |_| (7, 1.0)).len() < 30);
        assert!(probed(100_000, false, |step| (step, 1.0)).len() < 30);
    }

    #[test]
    fn each_stratum_that_recurs_is_probed_though_the_first_ones_agree() {
        let found = probed(40, false, |index| (index % 20, 1.0));
        assert!((0..20).all(|stratum| found.iter().any(|index| index % 20 == stratum)));
    }

    #[test]
    fn timed_launches_are_probed_for_new_arguments_but_not_for_an_autotuners_repeats() {
        assert_eq!(probed(32, true, |stride| (stride, 1.0 + stride as f64)).len(), 32);
        assert_eq!(probed(5, true, |_| (1, 1.0)), [0]);
    }

    #[test]
    fn launches_that_differ_by_their_data_alone_are_probed_densely() {
        let found = probed(2000, false, |index| (7, if index % 3 == 0 { 8.0 } else { 1.0 }));
        assert!((200..800).contains(&found.len()), "{}", found.len());
    }

    #[test]
    fn without_results_probing_is_denser_and_without_a_budget_it_is_sparsest() {
        let count = |has_budget| {
            let (mut class, launch) =
                (Class::new(true), Candidate { arguments: 1, identity: 1, is_timed: false });
            (0..1000).filter(|_| class.choose(launch, has_budget).1.is_some()).count()
        };
        assert!(count(true) > 40 && count(false) < 7, "{} {}", count(true), count(false));
    }
}
