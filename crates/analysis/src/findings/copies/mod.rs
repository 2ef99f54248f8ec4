//! Findings about copies and allocations. A rule tallies waste by caller; callers become lines, and
//! lines become findings, here.

mod pageable_copy;
mod redundant_copy;
mod repeated_allocation;
mod unused_copy;
mod verdict;

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Arc;

use warplens_record::Exit;
use warplens_record::data::{HostCopy, Purpose};

pub(super) use self::unused_copy::why_use_is_unknown;
use super::Finding;
use crate::motion::{Origin, Prices, Sources};
use crate::source::Location;
use crate::trace::Trace;

/// Less waste than this is not worth a reader's time, unless it takes a share of the run.
const MIN_BYTES: f64 = 65_536.0;
const MIN_SHARE: f64 = 0.01;
/// OpenACC moves scalars and descriptors on every construct, and no directive stops that.
const MIN_OPENACC_BYTES: u64 = 4096;
const MAX_NAMED: usize = 3;

struct Evidence<'a> {
    trace: &'a Trace,
    sources: &'a Sources,
    prices: Prices<'a>,
}

/// Fractions come from extrapolation.
#[derive(Clone, Copy, Default)]
struct Waste {
    count: f64,
    bytes: f64,
    ns: Option<f64>,
    estimated: bool,
}

/// Waste at one caller.
struct Part {
    origin: Arc<Origin>,
    variable: Option<String>,
    by_openacc: bool,
    waste: Waste,
}

/// The fix for a CUDA program, for OpenACC in C or C++, and for OpenACC in Fortran.
type Advice = [&'static str; 3];

/// A line, or else an address.
type Place = (Option<Location>, Option<String>);

pub(super) fn find(trace: &Trace, sources: &Sources, exit: Option<Exit>) -> Vec<Finding> {
    if trace.motion.copies.is_empty() && trace.motion.memory.is_empty() {
        return Vec::new();
    }
    let evidence = Evidence { trace, sources, prices: Prices::new(trace) };
    let repeats = repeated_allocation::tally(&evidence);
    let (mut findings, redundant) = redundant_copy::find(&evidence, &repeats);
    if why_use_is_unknown(trace, exit).is_none() {
        findings.extend(unused_copy::find(&evidence));
    }
    findings.extend(repeated_allocation::find(&evidence, repeats));
    findings.extend(pageable_copy::find(&evidence, &redundant));
    findings
}

impl Waste {
    fn one(bytes: u64, ns: Option<u64>) -> Self {
        Self { count: 1.0, bytes: bytes as f64, ns: ns.map(|ns| ns as f64), estimated: false }
    }

    fn times(self, factor: f64) -> Self {
        let ns = self.ns.map(|ns| ns * factor);
        Self { count: self.count * factor, bytes: self.bytes * factor, ns, ..self }
    }

    /// Such as "12 copies, 1.5 MiB".
    fn spelt(&self, one: &str, many: &str) -> String {
        const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];
        let unit = ((self.bytes.max(1.0).log2() / 10.0) as usize).min(UNITS.len() - 1);
        let size = super::ratio(self.bytes, 1024f64.powi(unit as i32));
        let count = self.count.round();
        format!("{count} {}, {size} {}", if count == 1.0 { one } else { many }, UNITS[unit])
    }
}

impl AddAssign for Waste {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.bytes += other.bytes;
        self.ns = self.ns.into_iter().chain(other.ns).reduce(|a, b| a + b);
        self.estimated |= other.estimated;
    }
}

impl Part {
    fn place(&self) -> Place {
        let Origin { location, address, .. } = &*self.origin;
        (location.clone(), address.clone().filter(|_| location.is_none()))
    }
}

fn total(parts: &[Part]) -> Waste {
    let mut total = Waste::default();
    parts.iter().for_each(|part| total += part.waste);
    total
}

fn by_place(parts: impl IntoIterator<Item = Part>) -> impl Iterator<Item = Vec<Part>> {
    let mut places = BTreeMap::<Place, Vec<Part>>::new();
    parts.into_iter().for_each(|part| places.entry(part.place()).or_default().push(part));
    places.into_values()
}

/// Whether the program could avoid the copy.
fn is_the_programs(copy: &HostCopy) -> bool {
    match copy.purpose {
        Purpose::Cuda => true,
        Purpose::OpenAcc(_) => copy.bytes >= MIN_OPENACC_BYTES,
        Purpose::Runtime => false,
    }
}

impl Evidence<'_> {
    fn waste(&self, copy: &HostCopy) -> Waste {
        Waste::one(copy.bytes, self.prices.of(copy.call, copy.bytes))
    }

    fn matters(&self, waste: Waste) -> bool {
        let last_ns = self.trace.calls.last().map_or(0, |call| call.time.end_ns);
        let run_ns = last_ns.saturating_sub(self.trace.process.start_ns) as f64;
        waste.bytes >= MIN_BYTES || waste.ns.is_some_and(|ns| ns >= MIN_SHARE * run_ns)
    }

    fn part(&self, copy: &HostCopy, waste: Waste) -> Part {
        let origin = self.sources.origin(self.trace, copy.caller);
        let slot = copy.purpose.variable();
        let variable =
            self.sources.variable(self.trace, &origin, slot, copy.direction, Some(copy.host));
        Part { origin, variable, by_openacc: slot.is_some(), waste }
    }

    /// The first part gives the finding's line.
    fn finding(
        &self,
        kind: &'static str,
        [title, evidence]: [String; 2],
        advice: Advice,
        parts: &[Part],
    ) -> Finding {
        let (first, waste) = (&parts[0], total(parts));
        let mut sizes = BTreeMap::<&str, f64>::new();
        for part in parts {
            if let Some(name) = &part.variable {
                *sizes.entry(name).or_default() += part.waste.bytes;
            }
        }
        let mut names: Vec<_> = sizes.into_iter().collect();
        names.sort_by(|a, b| b.1.total_cmp(&a.1));
        let names: Vec<_> = names.into_iter().map(|(name, _)| name).collect();

        let (location, address) = first.place();
        let mut others: Vec<_> = parts.iter().filter_map(|part| part.place().0).collect();
        others.retain(|other| Some(other) != location.as_ref());
        others.sort();
        others.dedup();
        Finding {
            kind,
            process: self.trace.number,
            kernel: None,
            short_kernel: String::new(),
            variable: names.first().map(|&name| name.into()),
            location,
            other_locations: others,
            address,
            title: title + &listed(&names),
            evidence,
            advice: advice
                [if first.by_openacc { 1 + usize::from(first.origin.is_fortran()) } else { 0 }]
            .into(),
            saving_ns: waste.ns.map(|ns| ns as u64),
            estimated: waste.estimated,
            // Ranks findings without times: a byte on the bus takes about as long as a cycle does.
            wasted_cycles: waste.bytes,
        }
    }
}

fn listed(names: &[&str]) -> String {
    let mut items: Vec<_> = names.iter().take(MAX_NAMED).map(|name| format!("`{name}`")).collect();
    items.extend((names.len() > MAX_NAMED).then(|| format!("{} more", names.len() - MAX_NAMED)));
    match items.split_last() {
        None => String::new(),
        Some((last, [])) => format!(" of {last}"),
        Some((last, others)) => format!(" of {} and {last}", others.join(", ")),
    }
}
