//! Which kinds of finding a recording could have shown. Finding none says nothing of the others.

use serde::Serialize;
use warplens_record::{Direction, TransferKind};

use super::{copies, timeline};
use crate::Profile;
use crate::annotations::mpi::mpi_calls;
use crate::kernel::Kernel;
use crate::trace::Trace;

/// The findings about the inside of kernels: each one's kind, its subject, and the metrics that it
/// rests on.
const IN_KERNELS: [(&str, &str, [&str; 2]); 3] = [
    ("uncoalesced", "coalescing", ["global_load_sectors", "global_load_sectors_ideal"]),
    ("bank_conflict", "bank conflicts", ["shared_load_wavefronts", "shared_load_wavefronts_ideal"]),
    ("divergence", "divergence", ["divergent_branches", "thread_instructions"]),
];

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub kind: &'static str,
    /// What it looks at, in a few words.
    #[serde(skip)]
    pub subject: &'static str,
    /// Why it could not be checked; absent if it was.
    pub skipped: Option<&'static str>,
}

impl Check {
    /// The metrics that a kernel needs for a finding of this kind; none if it is not about those.
    pub fn metrics(kind: &str) -> &'static [&'static str] {
        IN_KERNELS.iter().find(|check| check.0 == kind).map_or(&[], |check| &check.2)
    }
}

/// Kinds that the program gives no occasion for, such as copies where it makes none, are left out.
pub fn of(profile: &Profile) -> Vec<Check> {
    let (traces, mut checks) = (&profile.traces, Vec::new());
    let mut add = |kind, subject, skipped| checks.push(Check { kind, subject, skipped });
    let any = |has: fn(&Trace) -> bool| traces.iter().any(has);
    if !profile.kernels.is_empty() {
        for (kind, subject, metrics) in IN_KERNELS {
            add(kind, subject, why_uncounted(&profile.kernels, metrics));
        }
        let no_times = (!any(|trace| trace.device_spans().next().is_some()))
            .then_some("there are no GPU times");
        let gaps = no_times.or_else(|| {
            (!traces.iter().all(timeline::has_all_work)).then_some("some GPU work has no times")
        });
        add("gpu_idle", "idle time", gaps);
        add("launch_bound", "launch overhead", gaps);
        add("small_grid", "grid sizes", no_times);
    }
    if any(|trace| !trace.motion.copies.is_empty()) {
        let is_hashed = any(|trace| !trace.motion.contents.is_empty());
        add("redundant_copy", "redundant copies", (!is_hashed).then_some("no copy was hashed"));
        let mut copying = traces.iter().filter(|trace| !trace.motion.copies.is_empty());
        let exit = profile.manifest.as_ref().and_then(|manifest| manifest.exit);
        add(
            "unused_copy",
            "unused uploads",
            copying.find_map(|it| copies::why_use_is_unknown(it, exit)),
        );
        add("pageable_copy", "pageable copies", None);
    } else if any(|trace| trace.transfers.iter().any(|it| is_with_host(it.work.0))) {
        let why = Some("the copies are made by graphs, in batches or in rows");
        add("redundant_copy", "redundant copies", why);
        add("unused_copy", "unused uploads", why);
        add("pageable_copy", "pageable copies", why);
    }
    if any(|trace| !trace.motion.memory.is_empty()) {
        add("repeated_allocation", "repeated allocations", None);
    }
    if any(|trace| !trace.tasks.is_empty()) {
        add("starved_task", "the balance of tasks", None);
    }
    if traces.iter().filter(|trace| trace.process.rank.is_some()).count() > 1 {
        let has_mpi = any(|trace| mpi_calls(trace).next().is_some());
        add("slow_rank", "the balance of ranks", (!has_mpi).then_some("no MPI call was recorded"));
    }
    checks
}

fn is_with_host(kind: TransferKind) -> bool {
    matches!(kind, TransferKind::Copy(Direction::ToDevice | Direction::ToHost))
}

fn why_uncounted(kernels: &[Kernel], needed: [&str; 2]) -> Option<&'static str> {
    let mut counted = kernels.iter().filter_map(|kernel| kernel.metrics.as_ref()).peekable();
    if counted.peek().is_none() {
        return Some("no kernel was probed");
    }
    let has_all = counted.any(|it| needed.iter().all(|metric| it.totals.get(metric).is_some()));
    (!has_all).then_some("the chosen probes do not count that")
}
