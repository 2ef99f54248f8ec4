//! Compares the GPU time of each line and operator. These rows inform, and never fail the gate.
//!
//! An edit moves lines, so rows are not paired by their line numbers. Both rows of a pair have the
//! same file name, function, operator and direction. Among those, [`PASSES`] pair first the rows
//! that have most else in common, and lines that are still alike are paired from the top down.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::{EitherOrBoth, Itertools};
use serde::Serialize;
use warplens_analysis::origins::OriginSummary;
use warplens_analysis::{Location, Summary};

use super::compare::{Verdict, judge, percent};
use super::figure::Figure;

/// What else two rows must have in common.
struct Pass {
    text: bool,
    shapes: bool,
}

const PASSES: [Pass; 4] = [
    Pass { text: true, shapes: true },
    Pass { text: true, shapes: false },
    Pass { text: false, shapes: true },
    Pass { text: false, shapes: false },
];

#[derive(Serialize)]
pub struct OriginRow {
    pub function: Option<String>,
    operator: Option<String>,
    pub label: String,
    pub backward: bool,
    pub old: Option<Work>,
    pub new: Option<Work>,
    pub estimated: bool,
    noise: Option<u64>,
    pub percent: Option<f64>,
    pub verdict: Verdict,
    /// It is neither Python's nor an operator's, so the table of kernels has it already.
    #[serde(skip)]
    pub is_plain_kernel: bool,
}

/// What one recording has of a row, summed over its processes.
#[derive(Serialize)]
pub struct Work {
    pub location: Option<Location>,
    pub arguments: String,
    count: u64,
    launches: u64,
    pub gpu_ns: Option<u64>,
}

type Rows<'a> = Vec<&'a OriginSummary>;

/// The largest change first. With `is_short`, the new run did less, and has gained nothing by it.
pub fn compare(summaries: [&Summary; 2], is_short: bool, slack: f64) -> Vec<OriginRow> {
    let mut unpaired = summaries.map(|summary| Vec::from_iter(&summary.origins));
    let mut pairs = Vec::new();
    for pass in &PASSES {
        unpaired = pair(unpaired, pass, &mut pairs);
    }
    // What is new or gone has a row for each line and shape.
    for lines in groups(unpaired, &Pass { text: false, shapes: true }) {
        let [gone, new] = lines.map(BTreeMap::into_values);
        pairs.extend(gone.map(|rows| [rows, Vec::new()]).chain(new.map(|rows| [Vec::new(), rows])));
    }
    let probed = summaries.map(|summary| {
        let kernels = summary.kernels.iter();
        let probed = kernels.filter(|it| it.time.is_some_and(|time| time.includes_probes));
        probed.map(|kernel| kernel.label.as_str()).collect()
    });
    let mut rows: Vec<_> = pairs.iter().map(|pair| row(pair, &probed, slack)).collect();
    for row in rows.iter_mut().filter(|row| is_short && row.verdict == Verdict::Better) {
        row.verdict = Verdict::Changed;
    }
    rows.sort_by_key(|row| Reverse(row.change_ns()));
    rows
}

/// The rows that are worth showing, or none if the table of kernels has them all.
pub fn changes(all: &[OriginRow]) -> Vec<&OriginRow> {
    let is_change = |row: &&OriginRow| {
        !matches!(row.verdict, Verdict::Same | Verdict::Noise | Verdict::Unknown)
            && row.change_ns() > Some(0)
    };
    let changes: Vec<_> = all.iter().filter(is_change).collect();
    if changes.iter().all(|row| row.is_plain_kernel) { Vec::new() } else { changes }
}

impl OriginRow {
    /// What the new recording has, or else the old.
    pub fn latest(&self) -> Option<&Work> {
        self.new.as_ref().or(self.old.as_ref())
    }

    pub fn location(&self) -> Option<&Location> {
        self.latest()?.location.as_ref()
    }

    /// Absent if a time is unknown.
    pub fn change_ns(&self) -> Option<u64> {
        let time = |work: &Option<Work>| work.as_ref().map_or(Some(0), |work| work.gpu_ns);
        Some(time(&self.old)?.abs_diff(time(&self.new)?))
    }
}

/// Adds the pairs that this pass finds, and returns the other rows.
fn pair<'a>(sides: [Rows<'a>; 2], pass: &Pass, pairs: &mut Vec<[Rows<'a>; 2]>) -> [Rows<'a>; 2] {
    let [(old, mut old_rest), (new, mut new_rest)]: [(Rows, Rows); 2] =
        sides.map(|rows| rows.into_iter().partition(|row| !pass.text || text(row).is_some()));
    for [old, new] in groups([old, new], pass) {
        for lines in old.into_values().zip_longest(new.into_values()) {
            match lines {
                EitherOrBoth::Both(old, new) => pairs.push([old, new]),
                EitherOrBoth::Left(old) => old_rest.extend(old),
                EitherOrBoth::Right(new) => new_rest.extend(new),
            }
        }
    }
    [old_rest, new_rest]
}

/// The rows that a pass cannot tell apart: for each recording, by line.
fn groups<'a>(
    sides: [Rows<'a>; 2],
    pass: &Pass,
) -> impl Iterator<Item = [BTreeMap<&'a Option<Location>, Rows<'a>>; 2]> + use<'a> {
    let mut groups = BTreeMap::<_, [BTreeMap<_, Rows>; 2]>::new();
    for (side, rows) in sides.into_iter().enumerate() {
        for row in rows {
            let file = row.location.as_ref().and_then(|at| at.file.rsplit('/').next());
            // An OpenACC kernel goes by its line, which an edit may move.
            let is_line = |at| row.label == super::phrases::place(at);
            let label = Some(&row.label).filter(|_| !row.location.as_ref().is_some_and(is_line));
            let key = (
                (file, &row.function, &row.operator, label, row.backward),
                text(row).filter(|_| pass.text),
                pass.shapes.then_some((&row.shapes, &row.types)),
            );
            groups.entry(key).or_default()[side].entry(&row.location).or_default().push(row);
        }
    }
    groups.into_values()
}

fn text(row: &OriginSummary) -> Option<&str> {
    row.location.as_ref()?.quote.as_deref()
}

/// `probed` names each recording's kernels whose times include probes.
fn row(pair: &[Rows; 2], probed: &[BTreeSet<&str>; 2], slack: f64) -> OriginRow {
    let [old, new] = pair.each_ref().map(|rows| work(rows));
    let figure = |side: usize, work: &Option<Work>| {
        let work = work.as_ref()?;
        let has_probes = pair[side].iter().any(|row| probed[side].contains(&*row.kernel));
        let figure = match pair[side].iter().any(|row| row.involves_host()) {
            true => Figure::copy_time(work.gpu_ns?),
            false => Figure::device_time(work.gpu_ns?, work.launches, 0.0),
        };
        Some((figure.with_slack(slack), has_probes))
    };
    let figures = figure(0, &old).zip(figure(1, &new));
    let figures = figures.filter(|(old, new)| old.1 == new.1).map(|(old, new)| (old.0, new.0));
    let verdict = match &figures {
        Some((old, new)) => judge(old, new, true),
        None if old.is_none() => Verdict::New,
        None if new.is_none() => Verdict::Gone,
        None => Verdict::Unknown,
    };
    let any = pair[0].first().unwrap_or_else(|| &pair[1][0]);
    OriginRow {
        function: any.function.clone(),
        operator: any.operator.clone(),
        label: any.label.clone(),
        backward: any.backward,
        old,
        new,
        estimated: pair.iter().flatten().any(|row| row.estimated),
        noise: figures.as_ref().map(|(old, new)| old.noise(new) as u64),
        percent: figures.and_then(|(old, new)| percent(old.value, new.value)),
        verdict,
        is_plain_kernel: !any.is_python && any.operator.is_none(),
    }
}

fn work(rows: &[&OriginSummary]) -> Option<Work> {
    let longest = rows.iter().max_by_key(|row| row.gpu_ns)?;
    let are_alike = rows.iter().all(|row| row.arguments == longest.arguments);
    Some(Work {
        location: longest.location.clone(),
        arguments: longest.arguments.clone() + if are_alike { "" } else { " and others" },
        count: rows.iter().map(|row| row.count).sum(),
        launches: rows.iter().map(|row| row.launches).sum(),
        gpu_ns: OriginSummary::total_gpu_ns(rows),
    })
}
