//! A recording's processes as the ranks of a job, and their time in MPI.

use std::collections::BTreeMap;

use warplens_record::{CommunicationRole, Payload};

use crate::annotations::Range;
use crate::trace::{Span, Trace};

/// A rank's children inherit its number, so it may have several processes.
pub fn by_rank(traces: &[Trace]) -> BTreeMap<u32, Vec<&Trace>> {
    let mut ranks = BTreeMap::<_, Vec<_>>::new();
    for (rank, trace) in traces.iter().filter_map(|trace| Some((trace.process.rank?, trace))) {
        ranks.entry(rank).or_default().push(trace);
    }
    ranks
}

/// Each with its function's role.
pub fn mpi_calls(trace: &Trace) -> impl Iterator<Item = (CommunicationRole, &Range)> {
    let annotations = &trace.annotations;
    let owners = annotations.owners.iter().take_while(|_| annotations.has_mpi_calls);
    let roles: Vec<_> =
        owners.map(|owner| annotations.labels.get(owner.label).mpi_role()).collect();
    let ranges = if annotations.has_mpi_calls { &annotations.ranges[..] } else { &[] };
    ranges.iter().filter_map(move |range| Some((roles[range.start.owner as usize]?, range)))
}

/// As the launcher told the process.
pub fn job_size(trace: &Trace) -> Option<u32> {
    let (_, init) = mpi_calls(trace).find(|(role, _)| *role == CommunicationRole::Initialise)?;
    match trace.annotations.payload(&init.start)? {
        Payload::Unsigned(size) => size.try_into().ok(),
        _ => None,
    }
}

/// The MPI calls' times, of which one that never returned lasts until `end_ns`.
pub fn mpi_spans(trace: &Trace, end_ns: u64) -> impl Iterator<Item = Span> {
    mpi_calls(trace).map(move |(_, call)| call.reach().clip(Span { start_ns: 0, end_ns }))
}

/// Until when a killed process is taken to have run: the last event of any process.
pub fn last_event_ns(traces: &[Trace]) -> u64 {
    let is_any_killed = traces.iter().any(|trace| trace.end_ns.is_none());
    let end = |trace: &Trace| if is_any_killed { Some(trace.life().end_ns) } else { trace.end_ns };
    traces.iter().filter_map(end).max().unwrap_or(0)
}

/// Such as "rank 3" or "ranks 1, 4-7", from numbers in order.
pub fn name_ranks(ranks: impl IntoIterator<Item = u32>) -> Option<String> {
    const MAX_RUNS: usize = 8;
    let ranks: Vec<_> = ranks.into_iter().collect();
    let runs: Vec<_> = ranks.chunk_by(|a, b| b - a == 1).collect();
    let spell = |run: &&[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let named = runs.iter().take(MAX_RUNS).map(spell).collect::<Vec<_>>().join(", ");
    let others: usize = runs.iter().skip(MAX_RUNS).map(|run| run.len()).sum();
    match (ranks.len(), others) {
        (0, _) => None,
        (1, _) => Some(format!("rank {named}")),
        (_, 0) => Some(format!("ranks {named}")),
        _ => Some(format!("ranks {named} and {others} more")),
    }
}
