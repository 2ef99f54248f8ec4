//! Prices a kernel's findings one after another, so that together they save no more than its time.
//!
//! The one that saves most is priced as it stands. Each later one is priced on the kernel that the
//! earlier fixes would leave.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::findings::pricing::{MIN_SHARE, Standing};
use crate::findings::{Evidence, Finding};
use crate::kernel::Kernel;
use crate::limits::Demand;
use crate::trace::Setup;

/// A finding that saves less than this of its process's kernel time is minor.
const MIN_SHARE_OF_KERNELS: f64 = 0.002;
/// Earlier fixes explain a finding if they leave it less than this share of its own saving, and of
/// the kernel's time.
const EXPLAINED: [f64; 2] = [0.1, 0.01];

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Order {
    /// The others are its symptoms.
    First,
    BySaving,
    /// It takes a new design, which would cure the others too. They are quicker to fix.
    Last,
}

#[derive(Clone, Debug)]
pub struct Fix {
    pub demand: Demand,
    pub order: Order,
}

pub fn price(evidence: &Evidence, findings: &mut Vec<Finding>) {
    let kernels: FxHashMap<_, _> =
        evidence.kernels.iter().map(|it| ((it.process, &*it.name), it)).collect();
    let times = evidence.kernels.iter().filter_map(|it| Some((it.process, time_ns(it)?)));
    let all_kernels_ns = times.into_grouping_map().sum();
    let kernel_of = |it: &Finding| kernels.get(&(it.process, it.subject.kernel()?)).copied();
    let is_own = |it: &mut Finding| it.standing == Standing::Independent && kernel_of(it).is_some();
    let mut own: Vec<_> = findings.extract_if(.., is_own).collect();
    own.sort_by(|a, b| (a.process, &a.subject).cmp(&(b.process, &b.subject)));
    for (_, group) in &own.into_iter().chunk_by(|it| (it.process, it.subject.clone())) {
        let group = group.collect_vec();
        let Some(kernel) = kernel_of(&group[0]) else { continue };
        let all_ns = all_kernels_ns.get(&kernel.process).copied().unwrap_or(0.0);
        findings.extend(in_turn(evidence, kernel, group, MIN_SHARE_OF_KERNELS * all_ns));
    }
}

/// No more than the device spent on it.
fn time_ns(kernel: &Kernel) -> Option<f64> {
    kernel.timing.map(|it| it.total_ns.min(it.measured_ns.saturating_add(it.estimated_ns)) as f64)
}

/// What it would save of the kernel's time by itself.
fn own_share(kernel: &Kernel, finding: &Finding) -> f64 {
    match finding.fix.as_ref().zip(kernel.model.as_ref()) {
        Some((fix, model)) => model.saved_share(&fix.demand),
        None => (finding.gpu_saving_ns.unwrap_or(0) as f64
            / time_ns(kernel).unwrap_or(0.0).max(1.0))
        .min(1.0),
    }
}

fn in_turn(
    evidence: &Evidence,
    kernel: &Kernel,
    mut findings: Vec<Finding>,
    least_ns: f64,
) -> Vec<Finding> {
    let rank = |it: &Finding| {
        (it.fix.as_ref().map_or(Order::BySaving, |fix| fix.order), -own_share(kernel, it))
    };
    findings.sort_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal));
    let mut demand = kernel.model.as_ref().map(|model| model.demand).unwrap_or_default();
    // The shares of the time that are left: by the model, and by the fixes that it does not know.
    let (mut modelled, mut unmodelled) = (1.0f64, 1.0);
    let price = |mut finding: Finding| {
        let (alone, left) = (own_share(kernel, &finding), modelled * unmodelled);
        let model = finding.fix.take().zip(kernel.model.as_ref());
        if let Some((fix, model)) = &model {
            demand = demand.changed(&model.demand, &fix.demand);
            modelled = modelled.min(1.0 - model.saved_share(&demand));
        } else {
            unmodelled *= 1.0 - alone;
        }
        let share = left - modelled * unmodelled;
        let Some((_, model)) = model else {
            return (share >= (EXPLAINED[0] * alone).min(EXPLAINED[1]))
                .then(|| finding.scaled(left));
        };
        finding.wasted_cycles = share * model.cycles(&model.demand).total();
        finding.saving_ns = time_ns(kernel).map(|ns| (ns * share) as u64);
        finding.gpu_saving_ns = finding.saving_ns;
        finding.minor =
            finding.saving_ns.is_some_and(|ns| share < MIN_SHARE || (ns as f64) < least_ns);
        (share >= (EXPLAINED[0] * alone).min(EXPLAINED[1]))
            .then(|| replayed(evidence, finding, kernel, 1.0 - share / left))
    };
    findings.into_iter().filter_map(price).collect()
}

/// The fix leaves this share of each of the kernel's launches.
fn replayed(evidence: &Evidence, finding: Finding, kernel: &Kernel, kept: f64) -> Finding {
    let graph = evidence.graph(kernel.process).filter(|_| finding.saving_ns.is_some());
    let Some(graph) = graph else { return finding };
    let is_own = |setup: &Setup| graph.trace.name_of(setup.name).demangled == kernel.name;
    finding.priced(graph, graph.scale_kernels(|setup| is_own(setup).then_some(kept)))
}
