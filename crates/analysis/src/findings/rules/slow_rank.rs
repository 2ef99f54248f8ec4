//! The rank that the others wait for.
//!
//! A rank is busy whenever it is outside MPI. Only totals are compared, so the hosts' clocks need
//! not agree.

use std::collections::BTreeMap;

use warplens_record::CommunicationRole;

use crate::annotations::mpi;
use crate::findings::rule::{Answer, Rule};
use crate::findings::text::{percent, quoted};
use crate::findings::timeline::least_saving_ns;
use crate::findings::{Evidence, Finding, Subject};
use crate::trace::{Span, Trace, covered};

/// A rank counts as slow too if it has this share of the slowest one's lead over the median.
const AS_SLOW_SHARE: f64 = 0.75;

struct Load<'a> {
    rank: u32,
    trace: &'a Trace,
    /// The time from the end of `MPI_Init` to the start of `MPI_Finalize`, while capture was on.
    run_ns: u64,
    busy_ns: u64,
    /// The time in MPI, with `MPI_Finalize` and without `MPI_Init`.
    waiting_ns: u64,
}

impl<'a> Load<'a> {
    fn new(rank: u32, trace: &'a Trace, last_ns: u64) -> Option<Self> {
        mpi::mpi_calls(trace).next()?;
        let end_ns = trace.end_ns.unwrap_or(last_ns);
        let mut run = Span { start_ns: trace.process.start_ns, end_ns };
        for (role, call) in mpi::mpi_calls(trace) {
            match role {
                CommunicationRole::Initialise => run.start_ns = call.time()?.end_ns,
                CommunicationRole::Finalise => run.end_ns = call.start.time_ns,
                CommunicationRole::Other => {}
            }
        }
        let mut windows = trace.annotations.captured.clone().unwrap_or_else(|| vec![run]);
        windows.iter_mut().for_each(|window| *window = window.clip(run));
        let run_ns = covered(windows);
        let calls = || mpi::mpi_spans(trace, end_ns);
        // Building probes is not the program's work.
        let idle = calls().chain(trace.overhead_spans()).map(|time| time.clip(run));
        let busy_ns = run_ns.saturating_sub(covered(idle));
        let waiting_ns = covered(calls().filter(|time| time.start_ns >= run.start_ns));
        Some(Self { rank, trace, run_ns, busy_ns, waiting_ns })
    }
}

pub struct SlowRank;

impl Rule for SlowRank {
    const KIND: &str = "slow_rank";
    const TOPIC: &str = "the balance of ranks";
    const METRICS: &[&str] = &[];

    fn check(evidence: &Evidence) -> Answer {
        if evidence.traces.iter().filter(|trace| trace.process.rank.is_some()).count() < 2 {
            return Answer::NotApplicable;
        }
        if !evidence.any_process(|trace| trace.annotations.has_mpi_calls) {
            return Answer::NotChecked("no MPI call was recorded");
        }
        Answer::new(Vec::from_iter(find(evidence.traces)), None)
    }
}

fn find(traces: &[Trace]) -> Option<Finding> {
    let ranks = mpi::by_rank(traces);
    let last_ns = (ranks.len() > 1).then(|| mpi::last_event_ns(traces))?;
    let longest = |(rank, traces): (u32, Vec<_>)| {
        let loads = traces.into_iter().filter_map(|trace| Load::new(rank, trace, last_ns));
        loads.max_by_key(|load| load.run_ns)
    };
    let mut loads: Vec<_> = ranks.into_iter().filter_map(longest).collect();
    loads.sort_by_key(|load| load.busy_ns);
    let (slowest, median) = (loads.last()?, &loads[(loads.len() - 1) / 2]);
    let lead_ns = slowest.busy_ns - median.busy_ns;
    let as_slow_ns = median.busy_ns + (lead_ns as f64 * AS_SLOW_SHARE) as u64;
    let (others, slow) = loads.split_at(loads.partition_point(|load| load.busy_ns <= as_slow_ns));

    let waiting_ns = mean(others, |load| load.waiting_ns);
    let saving_ns = (slowest.busy_ns - mean(&loads, |load| load.busy_ns)).min(waiting_ns);
    if saving_ns.min(lead_ns) < least_saving_ns(slowest.run_ns) {
        return None;
    }
    let mut numbers: Vec<_> = slow.iter().map(|load| load.rank).collect();
    numbers.sort_unstable();
    let name = mpi::name_ranks(numbers)?;
    let whole_ns = mean(others, |load| load.busy_ns.saturating_add(load.waiting_ns));
    let place = costliest_range(slowest.trace, median.trace, lead_ns).map_or_else(
        || "NVTX ranges would show where".into(),
        |range| format!("most of the difference is in range {}", quoted(range)),
    );
    let title = format!("The others wait for {name}");
    let evidence = format!("{} of their time is in MPI", percent(waiting_ns, whole_ns));
    let advice = format!(
        "Outside MPI, rank {} is busy for {} of the run and the median one for {}; {place}. Spread \
         its work over the others, or check its host and GPU.",
        slowest.rank,
        percent(slowest.busy_ns, slowest.run_ns),
        percent(median.busy_ns, slowest.run_ns),
    );
    let (process, subject) = (slowest.trace.number, Subject::Rank(name));
    Some(Finding {
        saving_ns: Some(saving_ns),
        ..Finding::new::<SlowRank>(process, subject, title, evidence, advice)
    })
}

fn mean(loads: &[Load], time_ns: fn(&Load) -> u64) -> u64 {
    let total: u128 = loads.iter().map(|load| u128::from(time_ns(load))).sum();
    (total / loads.len().max(1) as u128) as u64
}

/// The innermost range that explains at least half of the slow rank's lead.
fn costliest_range<'a>(slow: &'a Trace, usual: &Trace, lead_ns: u64) -> Option<&'a str> {
    let usual = own_times(usual);
    let excess = |(name, ns): (_, u64)| (ns.saturating_sub(*usual.get(name).unwrap_or(&0)), name);
    let (excess_ns, name) = own_times(slow).into_iter().map(excess).max()?;
    (excess_ns >= lead_ns / 2).then_some(name)
}

/// By name, the time in which each of the program's ranges was the innermost.
fn own_times(trace: &Trace) -> BTreeMap<&str, u64> {
    let (labels, life) = (&trace.annotations.labels, trace.life());
    let mut by_label = vec![0u64; labels.iter().len()];
    for (time, label) in crate::annotations::Innermost::new(&trace.annotations).all() {
        by_label[label as usize] = by_label[label as usize].saturating_add(time.overlap_ns(life));
    }
    let mut times = BTreeMap::<&str, u64>::new();
    for (label, time_ns) in labels.iter().zip(by_label) {
        if let Some(name) = label.name.filter(|_| label.mpi_role().is_none()) {
            let total = times.entry(name).or_default();
            *total = total.saturating_add(time_ns);
        }
    }
    times
}
