//! Source files, what each line costs, and the PTX beside them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use warplens_analysis::code::{Balance, LineCost, PtxLine};
use warplens_analysis::{Finding, KernelSummary, Location, Profile, SourceText};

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

/// The files of these lines. The most wanted come first, as the room is limited.
pub fn files<'a, 'b>(
    profile: &'a Profile,
    lines: impl Iterator<Item = &'b Location>,
    left_out: &mut Vec<String>,
) -> Vec<File<'a>> {
    let (mut seen, mut budget) = (BTreeSet::new(), budget::SOURCES);
    let mut paths: Vec<_> = lines.map(|at| &*at.file).filter(|&path| seen.insert(path)).collect();
    budget::PATHS.cut(&mut paths, "source files", left_out);
    let file = |path: &str| File {
        path: path.into(),
        source: Part::new(profile.source_text(path), &mut budget),
    };
    paths.into_iter().map(file).collect()
}

impl Code<'_> {
    pub fn locations(&self) -> impl Iterator<Item = &Location> {
        self.lines.iter().map(|line| line.location)
    }
}
