//! The ranks that arrive last at the job's collectives, step after step or in turns.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::slow_rank::{self, AS_SLOW_SHARE};
use crate::annotations::mpi::name_ranks;
use crate::findings::rule::{Answer, Rule};
use crate::findings::text::{percent, quoted};
use crate::findings::timeline::least_saving_ns;
use crate::findings::{Evidence, Finding, Subject};
use crate::ranks::{Lead, Ranks, Reason};

const MIN_SHARE: f64 = 0.05;
/// Some rank is always the last, so ranks that take turns must cost more to be worth a finding.
const MIN_SHARE_IN_TURNS: f64 = 0.1;

pub struct Straggler;

impl Rule for Straggler {
    const KIND: &str = "straggler";
    const TOPIC: &str = "stragglers";
    const METRICS: &[&str] = &[];
    const COMPARES_RANKS: bool = true;

    fn check(evidence: &Evidence) -> Answer {
        let has_occasion = |it: &&Ranks| it.leaders().len() > 1 && !it.matching.series.is_empty();
        let Some(ranks) = evidence.ranks.filter(has_occasion) else { return Answer::NotApplicable };
        if !ranks.rounds.as_ref().is_some_and(|rounds| rounds.are_linked) {
            return Answer::NotChecked("the ranks have no timed collectives or steps in common");
        }
        // The totals of MPI name a rank that is always slow, and it is named only once.
        let named_ns = slow_rank::find(ranks).and_then(|it| it.saving_ns).unwrap_or(0);
        let is_new = |it: &Finding| it.saving_ns > Some(named_ns.saturating_mul(2));
        Answer::new(Vec::from_iter(find(ranks).filter(is_new)), None)
    }
}

fn find(ranks: &Ranks) -> Option<Finding> {
    let (records, late) = (&ranks.lateness.records, ranks.lateness.late_ranks());
    late.first()?;
    let (named, saving_ns, take_turns) = match persistent(ranks, &late) {
        Ok((named, saving_ns)) => {
            let replayed_ns = replayed_saving_ns(ranks, &named);
            (named, saving_ns.min(replayed_ns.unwrap_or(u64::MAX)), false)
        }
        Err(saving_ns) => (late, saving_ns, true),
    };
    let least_share = if take_turns { MIN_SHARE_IN_TURNS } else { MIN_SHARE };

    let (rounds, worst) = (ranks.rounds.as_ref()?, ranks.leader(named[0]));
    let lead = named.iter().map(|&it| records[it].lead).reduce(Lead::plus)?;
    let reason = lead.reason(worst.facts.is_throttled);
    // Work that is taken from one rank must be done by the others.
    let busier_share = match take_turns {
        true => lead.rounds as f64 / (rounds.all.len() * records.len()) as f64,
        false => named.len() as f64 / records.len() as f64,
    };
    let kept = if reason == Reason::MoreWork { 1.0 - busier_share } else { 1.0 };
    let saving_ns = (saving_ns as f64 * kept) as u64;

    let name = name_ranks(named.iter().filter_map(|&it| ranks.leader(it).facts.rank).sorted())?;
    let count = rounds.all.len();
    let unit = if rounds.steps() == Some(count as u64) { "steps" } else { "collectives" };
    let times_last: u64 = named.iter().map(|&position| records[position].times_last).sum();
    let (title, who) = match take_turns {
        true => ("Ranks take turns at being late".into(), "The late rank".into()),
        false => (format!("The others wait for {name}"), format!("Rank {}", worst.facts.rank?)),
    };
    let evidence = match take_turns {
        true => format!("one is in {times_last} of {count} {unit}"),
        false => format!("last in {times_last} of {count} {unit}"),
    };
    let usual = &ranks.leader(ranks.lateness.typical()?).facts;
    let own_lead_ns = records[named[0]].lead.lead_ns;
    let is_on_host = matches!(reason, Reason::Input | Reason::Host);
    let range = costliest(&worst.facts.ranges, &usual.ranges, own_lead_ns).filter(|_| is_on_host);
    let place = range.map(|it| format!(" Most of the difference is in range {}.", quoted(it)));
    let advice = format!(
        "{who} {}{} The `rank_steps` view has each step.",
        explain(reason, &lead, take_turns),
        place.unwrap_or_default()
    );
    let finding = Finding {
        location: costliest(&worst.facts.lines, &usual.lines, own_lead_ns)
            .filter(|_| is_on_host)
            .cloned(),
        ..Finding::of_job::<Straggler>(
            ranks,
            (worst, Subject::Rank(name)),
            [title, evidence, advice],
            saving_ns,
        )
    };
    let is_large = saving_ns >= least_saving_ns(0) || worst.parts.is_imported;
    (finding.saves(least_share) && is_large).then_some(finding)
}

/// The few ranks that cause most of the waiting, and what their fix saves. Without any, the error is
/// what the fix of all ranks saves. `late` has the largest lead first.
fn persistent(ranks: &Ranks, late: &[usize]) -> Result<(Vec<usize>, u64), u64> {
    let lead = |position: usize| ranks.lateness.records[position].lead;
    let rounds = ranks.rounds.as_ref().map_or(0, |rounds| rounds.all.len() as u64);
    let is_as_slow =
        |&it: &usize| lead(it).lead_ns as f64 >= AS_SLOW_SHARE * lead(late[0]).lead_ns as f64;
    let slowest = late.iter().copied().filter(is_as_slow).collect();
    let mostly_late = late.iter().copied().filter(|&it| 2 * lead(it).rounds > rounds).collect();
    let mut all_ns = 0;
    for named in [slowest, mostly_late] as [Vec<usize>; 2] {
        let named_ns;
        [named_ns, all_ns] = savings_ns(ranks, &named);
        let is_few = (1..=ranks.leaders().len() / 2).contains(&named.len());
        // By chance alone, they would cause the share of the waiting that they are of the ranks.
        let chance = named.len() as f64 / ranks.leaders().len() as f64;
        if is_few && 2.0 * named_ns as f64 >= (1.0 + chance) * all_ns as f64 {
            return Ok((named, named_ns));
        }
    }
    Err(all_ns)
}

/// What the job gains if these ranks become typical, and if all ranks do.
fn savings_ns(ranks: &Ranks, named: &[usize]) -> [u64; 2] {
    let mut is_named = vec![false; ranks.leaders().len()];
    named.iter().for_each(|&position| is_named[position] = true);
    ranks.comparisons().fold([0u64; 2], |[named_ns, all_ns], (_, round)| {
        let (last_ns, typical_ns) = (round.own_ns[round.last], round.own_ns[round.typical]);
        let others = round.own_ns.iter().zip(&is_named).filter(|it| !it.1).map(|it| *it.0);
        let next_ns = others.fold(typical_ns, u64::max);
        [named_ns.saturating_add(last_ns - next_ns), all_ns.saturating_add(last_ns - typical_ns)]
    })
}

/// A waiting rank's host may be at work meanwhile, which only its graph shows.
fn replayed_saving_ns(ranks: &Ranks, named: &[usize]) -> Option<u64> {
    let steps = ranks.rounds.as_ref()?.steps()?;
    let others = ranks.leaders().enumerate().filter(|(position, _)| !named.contains(position));
    let free_ns =
        others.map(|(_, it)| it.facts.free_step_ns).try_fold(0, |most, ns| Some(ns?.max(most)))?;
    let (whole_ns, free_ns) = (ranks.lateness.duration_ns, free_ns.saturating_mul(steps));
    // A rank that is early in step after step has time to spare. If its graph shows none, its host
    // waits in a way that the graph cannot see, as by polling.
    Some(whole_ns.saturating_sub(free_ns)).filter(|&ns| ns as f64 >= MIN_SHARE * whole_ns as f64)
}

/// What follows the name of the rank.
fn explain(reason: Reason, Lead { late, typical, lead_ns, .. }: &Lead, take_turns: bool) -> String {
    let extra = late.since(*typical);
    let slower = percent(extra.gpu_ns, typical.gpu_ns);
    let (cause, fixes) = match reason {
        Reason::Input => (
            format!(
                "waits for its input, which explains {} of its delay",
                percent(extra.input_ns.min(*lead_ns), *lead_ns)
            ),
            [
                "Check its shard, its disk and its loader's workers.",
                "Give the loaders more workers, and a larger `prefetch_factor`.",
            ],
        ),
        Reason::LateStart => (
            "began its step later than the others, so the cause lies before the recorded steps"
                .into(),
            ["It may be the profiler's own start: record more steps."; 2],
        ),
        Reason::Host => (
            "is held up by its host".into(),
            [
                "Look for work that only this rank does, such as logging, and for other load on its cores.",
                "Look for pauses that come at different times in each rank, such as garbage collection, and pin each rank to its own cores.",
            ],
        ),
        Reason::MoreWork => (
            format!(
                "has more work: it launches {} more blocks than a typical rank",
                percent(extra.blocks, typical.blocks)
            ),
            [
                "Spread its work over the others.",
                "Give the ranks batches of equal cost, as by grouping samples of like length.",
            ],
        ),
        Reason::SlowerGpu => (
            format!("has a slower GPU, or harder data: the same launches take it {slower} longer"),
            ["Run it on another GPU to tell which.", "Give the ranks data of equal cost."],
        ),
        Reason::ThrottledGpu => (
            format!("has a throttled GPU: the same launches take it {slower} longer"),
            ["Check its cooling and its power limit, or leave that GPU out."; 2],
        ),
    };
    format!("{cause}. {}", fixes[usize::from(take_turns)])
}

/// A sentence on why a rank is slow, if the cause is in the work of its GPU.
pub fn gpu_cause(ranks: &Ranks, position: usize) -> Option<String> {
    let lead = ranks.lateness.records.get(position)?.lead;
    let reason = Some(ranks.reason(position))
        .filter(|&it| !matches!(it, Reason::Host | Reason::LateStart) && lead.rounds > 0)?;
    Some(format!("It {}", explain(reason, &lead, false)))
}

/// The range or line that explains at least half of a slow rank's lead.
pub fn costliest<'a, Place: Ord>(
    slow: &'a BTreeMap<Place, u64>,
    usual: &BTreeMap<Place, u64>,
    lead_ns: u64,
) -> Option<&'a Place> {
    let excess =
        |(place, ns): (_, &u64)| (ns.saturating_sub(*usual.get(place).unwrap_or(&0)), place);
    let (excess_ns, place) = slow.iter().map(excess).max()?;
    (excess_ns >= lead_ns / 2).then_some(place)
}
