//! Source files, what each line costs, and the PTX beside them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use warplens_analysis::code::{Balance, LineCost, PtxLine};
use warplens_analysis::timeline::{Kind, Timeline};
use warplens_analysis::{Finding, KernelSummary, Location, MotionSummary, Profile, SourceText};

use super::budget::{self, Budget};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Code<'a> {
    lines: Vec<Line<'a>>,
    balance: Option<Balance>,
    ptx: Part<Listing>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Line<'a> {
    location: &'a Location,
    #[serde(flatten)]
    cost: LineCost<'a>,
}

/// Something large, or why the page lacks it.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
enum Part<T> {
    NotRecorded,
    TooLarge,
    #[serde(untagged)]
    Present(T),
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Listing {
    locations: Vec<Location>,
    /// Each with an index into `locations`.
    lines: Vec<(String, Option<usize>)>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "SourceFile"))]
pub struct File<'a> {
    path: String,
    source: Part<&'a SourceText>,
    /// By line.
    host: BTreeMap<u32, HostCost>,
}

/// Of a line's OpenACC constructs, or without any, of its copies and allocations.
#[derive(Clone, Copy, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct HostCost {
    count: u64,
    total_ns: u64,
}

impl<T: Serialize> Part<T> {
    fn new(value: Option<T>, budget: &mut Budget) -> Self {
        match value {
            None => Self::NotRecorded,
            Some(value) if budget.spend(&value) => Self::Present(value),
            Some(_) => Self::TooLarge,
        }
    }
}

impl Listing {
    fn new(ptx: Vec<PtxLine>) -> Self {
        let locations: BTreeSet<_> = ptx.iter().filter_map(|line| line.location.clone()).collect();
        let locations = Vec::from_iter(locations);
        let index = |location| locations.binary_search(&location).ok();
        let lines = ptx.into_iter().map(|line| (line.text, line.location.and_then(index)));
        Self { lines: lines.collect(), locations }
    }
}

/// Kernels with findings are served first.
pub fn of_kernels<'a>(
    profile: &'a Profile,
    kernels: &[KernelSummary],
    findings: &[&Finding],
    left_out: &mut Vec<String>,
) -> BTreeMap<usize, Code<'a>> {
    let named = findings.iter().filter_map(|it| Some((it.process, it.subject.kernel()?)));
    let named: BTreeSet<_> = named.collect();
    let mut keys: Vec<_> = kernels.iter().map(|it| (it.process, &*it.name)).enumerate().collect();
    keys.sort_by_key(|(_, key)| !named.contains(key));

    let counted = profile.kernel_code();
    let (mut for_lines, mut for_ptx) = (budget::LINES, budget::PTX);
    let (mut all, mut dropped) = (BTreeMap::new(), 0);
    for (index, key) in keys {
        let Some(kernel) = counted.get(&key) else { continue };
        let lines = kernel.lines().into_iter().map(|cost| Line { location: cost.location, cost });
        let mut code =
            Code { lines: lines.collect(), balance: kernel.balance(), ptx: Part::TooLarge };
        if for_lines.spend(&code) {
            code.ptx = Part::new(kernel.ptx().map(Listing::new), &mut for_ptx);
            all.insert(index, code);
        } else {
            dropped += 1;
        }
    }
    left_out.extend((dropped > 0).then(|| {
        format!("This page lacks the lines of {dropped} kernels: query the `line_metrics` view.")
    }));
    all
}

/// Those that the page refers to, the most wanted first.
pub fn files<'a>(
    profile: &'a Profile,
    timeline: &Timeline,
    findings: &[&Finding],
    code: &BTreeMap<usize, Code>,
    motion: &[MotionSummary],
) -> Vec<File<'a>> {
    let found = findings.iter().flat_map(|it| it.location.iter().chain(&it.other_locations));
    let counted = code.values().flat_map(|code| &code.lines).map(|line| line.location);
    let moved = motion.iter().flat_map(|row| &row.location);
    let timed = timeline.labels.iter().flat_map(|label| &label.location);
    let (mut seen, mut budget, mut host) = (BTreeSet::new(), budget::SOURCES, host_costs(timeline));
    let paths = found.chain(counted).chain(moved).chain(timed).map(|location| &location.file);
    let file = |path: &Arc<str>| File {
        path: path.to_string(),
        source: Part::new(profile.source_text(path), &mut budget),
        host: host.remove(&**path).unwrap_or_default(),
    };
    paths.filter(|&path| seen.insert(path)).map(file).collect()
}

fn host_costs(timeline: &Timeline) -> BTreeMap<&str, BTreeMap<u32, HostCost>> {
    let mut lines = BTreeMap::<&Location, [HostCost; 2]>::new();
    for label in timeline.labels.iter().filter(|label| !label.kind.is_on_device()) {
        let Some(location) = &label.location else { continue };
        let [constructs, calls] = lines.entry(location).or_default();
        let cost = if label.kind == Kind::Call { calls } else { constructs };
        let is_implicit = label.facts.iter().any(|&(name, _)| name == "implicit");
        // What a construct implies lies within it.
        if !is_implicit {
            cost.count += label.count;
            cost.total_ns = cost.total_ns.saturating_add(label.total_ns);
        }
    }
    let mut files = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (location, [constructs, calls]) in lines {
        let cost = if constructs.count > 0 { constructs } else { calls };
        if cost.count > 0 {
            files.entry(&*location.file).or_default().insert(location.line, cost);
        }
    }
    files
}
