//! What the rules about the inside of kernels share.
//!
//! They read the probes' counts, and say what the kernel would ask of the GPU after their fix.
//! `savings` then turns that into time, for all of a kernel's findings together.

pub mod access;
mod lanes;
mod language;
pub mod savings;

use itertools::Itertools;

pub use self::language::Language;
use self::savings::{Fix, Order};
use super::pricing::Standing;
use super::rule::{Answer, Rule};
use super::{Evidence, Finding, Subject};
use crate::kernel::{Kernel, Metrics, Tally};
use crate::limits::{Demand, Model};
use crate::source::Location;

const MAX_LOCATIONS: usize = 8;
/// Lines whose weights are within this share of each other count as equal, and the first leads.
const TIE: f64 = 0.05;

/// One kernel, as a rule sees it.
#[derive(Clone, Copy)]
pub struct Examined<'a> {
    pub kernel: &'a Kernel,
    pub metrics: &'a Metrics,
    pub model: &'a Model,
    pub language: Language,
}

/// When a problem is worth a reader's time.
#[derive(Clone, Copy, PartialEq)]
pub enum Worth {
    /// Its work is waste in any kernel. It is told of if that is a hundredth of all work, hidden or not.
    Always,
    /// It is a trade, which only the kernel's author can make, and only if it gains a twentieth.
    IfItGains,
}

/// What a rule reports about one cause in a kernel.
pub struct Problem {
    /// Each line with a weight; the heaviest leads.
    pub lines: Vec<(Option<Location>, f64)>,
    pub title: String,
    pub evidence: String,
    pub advice: String,
    pub fixed: Demand,
    pub order: Order,
    pub changes_results: bool,
}

impl Problem {
    pub fn new(
        title: impl Into<String>,
        evidence: String,
        advice: impl Into<String>,
        fixed: Demand,
    ) -> Self {
        let (title, advice) = (title.into(), advice.into());
        Self {
            lines: Vec::new(),
            title,
            evidence,
            advice,
            fixed,
            order: Order::BySaving,
            changes_results: false,
        }
    }

    pub fn at<'a>(self, lines: impl IntoIterator<Item = (&'a Option<Location>, f64)>) -> Self {
        let by_line = lines.into_iter().filter(|it| it.1 > 0.0).into_grouping_map().sum();
        Self {
            lines: by_line.into_iter().map(|(line, weight)| (line.clone(), weight)).collect(),
            ..self
        }
    }

    /// Line 0 is code that the compiler ties to no line.
    fn locations(&self) -> impl Iterator<Item = Location> {
        let known = self.lines.iter().filter_map(|(at, weight)| Some((at.as_ref()?, *weight)));
        let heaviest =
            known.clone().filter(|it| it.0.line > 0).fold(0.0, |most, it| it.1.max(most));
        let rank =
            |&(at, weight): &(&Location, f64)| (at.line == 0, -weight.min((1.0 - TIE) * heaviest));
        let ordered = known.sorted_by(|a, b| {
            rank(a).partial_cmp(&rank(b)).unwrap_or(a.0.cmp(b.0)).then(a.0.cmp(b.0))
        });
        let wanted = move |(index, it): &(usize, (&Location, f64))| {
            *index == 0 || it.0.line > 0 && it.1 >= TIE * heaviest
        };
        ordered.enumerate().filter(wanted).map(|(_, it)| it.0.clone()).take(MAX_LOCATIONS)
    }
}

impl<'a> Examined<'a> {
    pub fn total(&self, metric: &str) -> f64 {
        self.metrics.totals.sum(&[metric])
    }

    /// Each line with the weight that its counts give it.
    pub fn weighed(
        &self,
        weight: impl Fn(&Tally) -> f64,
    ) -> impl Iterator<Item = (&'a Option<Location>, f64)> {
        self.metrics.lines.iter().map(move |(line, tally)| (line, weight(tally)))
    }

    fn is_worth(&self, problem: &Problem, worth: Worth) -> bool {
        let work = |demand| self.model.cycles(demand).sum();
        match worth {
            Worth::Always => work(&problem.fixed) <= 0.99 * work(&self.model.demand),
            Worth::IfItGains => self.model.saved_share(&problem.fixed) >= 0.05,
        }
    }
}

/// Answers for the rule `R` by running `find` on each kernel that was probed.
pub fn check_each<R: Rule, Found: IntoIterator<Item = Problem>>(
    all: &Evidence,
    worth: Worth,
    find: impl Fn(&Examined) -> Found,
) -> Answer {
    if all.kernels.is_empty() {
        return Answer::NotApplicable;
    }
    let mut findings = Vec::new();
    for kernel in all.kernels {
        let Some((metrics, model)) = kernel.metrics.as_ref().zip(kernel.model.as_ref()) else {
            continue;
        };
        let examined = Examined { kernel, metrics, model, language: Language::of(kernel, all) };
        let is_counted = R::METRICS.iter().all(|metric| metrics.totals.get(metric).is_some());
        if !is_counted || worth == Worth::IfItGains && examined.language == Language::Generated {
            continue;
        }
        for problem in find(&examined).into_iter().filter(|it| examined.is_worth(it, worth)) {
            let mut locations = problem.locations().collect_vec().into_iter();
            let Problem { title, evidence, advice, fixed, order, changes_results, .. } = problem;
            let (name, short_name) = (kernel.name.clone(), kernel.short_name.clone());
            findings.push(Finding {
                location: locations.next(),
                other_locations: locations.collect(),
                changes_results,
                estimated: metrics.estimated,
                standing: Standing::Independent,
                fix: Some(Box::new(Fix { demand: fixed, order })),
                ..Finding::new::<R>(
                    kernel.process,
                    Subject::Kernel { name, short_name },
                    title,
                    evidence,
                    advice,
                )
            });
        }
    }
    Answer::new(findings, why_uncounted(all.kernels, R::METRICS))
}

fn why_uncounted(kernels: &[Kernel], needed: &[&str]) -> Option<&'static str> {
    let mut counted = kernels.iter().filter_map(|kernel| kernel.metrics.as_ref()).peekable();
    if counted.peek().is_none() {
        return Some("no kernel was probed");
    }
    let has_all = counted.any(|it| needed.iter().all(|metric| it.totals.get(metric).is_some()));
    (!has_all).then_some("the chosen probes do not count that")
}
