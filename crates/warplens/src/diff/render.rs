//! The comparison as text: the totals, and then only what changed.

use std::cmp::Reverse;
use std::path::Path;

use warplens_analysis::Finding;

use super::Diff;
use super::compare::{Row, Verdict, is_cost, is_time};
use super::findings::Findings;
use super::subjects::{BYTES, GPU_TIME, HOST_TIME, INSTRUCTIONS, Kind, LAUNCHES, WALL_TIME};
use crate::table::{self, Align};
use crate::terminal::{BOLD, plain};
use crate::units::{about, bytes, count, duration, or_unknown};

const WIDTH: usize = 100;
const NAME_WIDTH: usize = 26;
const MAX_SUBJECTS: usize = 12;
const MAX_FINDINGS: usize = 8;

pub fn diff(diff: &Diff, old: &Path, new: &Path) -> String {
    let [old, new] = [old, new].map(|path| plain(&path.to_string_lossy()));
    let remarks = diff.notes.iter().chain(&diff.faults).flat_map(|line| {
        textwrap::wrap(&plain(line), WIDTH).into_iter().map(String::from).collect::<Vec<_>>()
    });
    let sections = [
        vec![format!("{BOLD}{old} → {new}{BOLD:#}")],
        findings(&diff.findings),
        section(diff, Kind::Total, "Total"),
        section(diff, Kind::Direction, "Copies"),
        section(diff, Kind::Variable, "Variable"),
        section(diff, Kind::Kernel, "Kernel"),
        section(diff, Kind::Range, "Range"),
        remarks.chain(uncompared(diff)).chain([conclusion(diff)]).collect(),
    ];
    let shown = sections.iter().filter(|section| !section.is_empty());
    shown.map(|section| section.join("\n") + "\n").collect::<Vec<_>>().join("\n")
}

fn findings(findings: &Findings) -> Vec<String> {
    let describe = |finding: &Finding| {
        let kernel = finding.subject.short_kernel().map(|name| elide(name, NAME_WIDTH));
        let kernel = kernel.map(|name| format!(" in {name}")).unwrap_or_default();
        let place = finding
            .location
            .as_ref()
            .map(|at| format!("{}:{}  ", at.file.rsplit('/').next().unwrap_or_default(), at.line));
        format!("{}{}{kernel}: {}", place.unwrap_or_default(), finding.title, finding.evidence)
    };
    let mut lines = Vec::new();
    for (label, list) in [("fixed", &findings.fixed), ("new", &findings.new)] {
        let line = |finding| elide(&format!("  {label:5}  {}", describe(finding)), WIDTH);
        lines.extend(list.iter().take(MAX_FINDINGS).map(line));
        lines.extend(more(list.len().saturating_sub(MAX_FINDINGS)).map(|more| format!("  {more}")));
    }
    let counts = [
        (&findings.fixed, "fixed"),
        (&findings.new, "new"),
        (&findings.remaining, "remaining"),
        (&findings.unchecked, "not measured in both"),
    ];
    let counts = counts.iter().filter(|(list, _)| !list.is_empty());
    let counts: Vec<_> = counts.map(|(list, label)| format!("{} {label}", list.len())).collect();
    if !counts.is_empty() {
        lines.insert(0, format!("{BOLD}Findings{BOLD:#}: {}", counts.join(", ")));
    }
    lines
}

/// Leaves out the middle, as a name's start and end tell it from others.
fn elide(text: &str, width: usize) -> String {
    let chars: Vec<_> = plain(text).chars().collect();
    if chars.len() <= width {
        return chars.into_iter().collect();
    }
    let (head, tail) = (&chars[..width * 2 / 3], &chars[chars.len() + 1 + width * 2 / 3 - width..]);
    head.iter().chain(&['…']).chain(tail).collect()
}

pub fn elide_name(name: &str) -> String {
    elide(name, NAME_WIDTH)
}

fn more(hidden: usize) -> Option<String> {
    (hidden > 0).then(|| format!("{hidden} more in `diff --json`"))
}

fn section(diff: &Diff, kind: Kind, title: &str) -> Vec<String> {
    let rows: Vec<_> = diff.rows.iter().filter(|row| row.kind == kind).collect();
    let mut subjects: Vec<_> = rows.chunk_by(|a, b| a.name == b.name).map(worth_showing).collect();
    subjects.retain(|rows| !rows.is_empty());
    if subjects.is_empty() {
        return Vec::new();
    }
    if kind != Kind::Total {
        subjects.sort_by_key(|rows| Reverse(weight(rows)));
    }
    let shown = subjects.iter().take(MAX_SUBJECTS);
    let rows = shown.flat_map(|rows| rows.iter().enumerate().map(|(n, row)| cells(row, n == 0)));
    let figures = ["old", "new", "change"].map(|title| (title, Align::Right));
    let columns = [&[(title, Align::Left), ("", Align::Left)], &figures[..], &[("", Align::Left)]];
    let mut lines = table::render(&columns.concat(), rows);
    lines.extend(more(subjects.len().saturating_sub(MAX_SUBJECTS)));
    lines
}

fn is_change(row: &Row) -> bool {
    matches!(row.verdict, Verdict::Better | Verdict::Worse | Verdict::Changed)
}

fn worth_showing<'a>(rows: &[&'a Row]) -> Vec<&'a Row> {
    if matches!(rows[0].verdict, Verdict::New | Verdict::Gone) {
        let is_something = |row: &&&Row| row.old.max(row.new) > Some(0);
        return rows.iter().find(is_something).into_iter().copied().collect();
    }
    // A count that only follows the number of launches says nothing more.
    let launches = rows.iter().find(|row| row.measure == LAUNCHES && is_change(row));
    let follows_launches = |row: &Row| {
        let percents = row.percent.zip(launches.and_then(|launches| launches.percent));
        let is_alike =
            percents.is_some_and(|(own, theirs)| (own - theirs).abs() < 0.01 * (100.0 + theirs));
        is_alike && !row.fails && !is_time(&row.measure) && row.measure != LAUNCHES
    };
    let is_shown = |row: &&&Row| {
        let is_headline =
            is_time(&row.measure) || [BYTES, LAUNCHES, INSTRUCTIONS].contains(&&*row.measure);
        match row.kind {
            Kind::Total if is_headline => row.old.max(row.new) > Some(0),
            Kind::Total => is_change(row) && (is_cost(&row.measure) || row.measure == "count"),
            _ => is_change(row) && !row.measure.ends_with("_ideal") && !follows_launches(row),
        }
    };
    rows.iter().filter(is_shown).copied().collect()
}

/// What fails comes first, then the largest change in time, then the largest in any cost.
fn weight(rows: &[&Row]) -> (bool, Option<u64>, Option<u64>) {
    let largest = |counts: fn(&str) -> bool| {
        let rows = rows.iter().filter(|row| counts(&row.measure));
        rows.map(|row| row.old.unwrap_or(0).abs_diff(row.new.unwrap_or(0))).max()
    };
    (rows.iter().any(|row| row.fails), largest(is_time), largest(is_cost))
}

fn cells(row: &Row, with_name: bool) -> Vec<String> {
    let (label, show): (_, fn(u64) -> String) = match &*row.measure {
        WALL_TIME => ("wall time", duration),
        HOST_TIME => ("host time", duration),
        GPU_TIME => ("GPU time", duration),
        BYTES => (BYTES, bytes),
        measure => (measure, |count| count.to_string()),
    };
    let value = |value| or_unknown(value, |value| about(row.estimated, show(value)));
    let change = match row.percent {
        _ if row.verdict == Verdict::Same => String::new(),
        Some(percent) if percent >= 1000.0 => format!("×{:.0}", 1.0 + percent / 100.0),
        Some(percent) if percent.abs() < 0.05 => "<0.1%".into(),
        Some(percent) => format!("{percent:+.1}%"),
        None => String::new(),
    };
    let verdict = match row.verdict {
        Verdict::Same => "same",
        Verdict::Noise => "noise",
        Verdict::Better => "better",
        Verdict::Worse if row.fails => "worse, FAILS",
        Verdict::Worse => "worse",
        Verdict::Changed => "",
        Verdict::New => "new",
        Verdict::Gone => "gone",
        Verdict::Unknown => "not comparable",
    };
    let name = if with_name { elide(&row.name, NAME_WIDTH) } else { String::new() };
    vec![name, elide(label, NAME_WIDTH), value(row.old), value(row.new), change, verdict.into()]
}

fn uncompared(diff: &Diff) -> Option<String> {
    let unknown = diff.rows.iter().filter(|row| row.verdict == Verdict::Unknown).count();
    (unknown > 0).then(|| {
        let figures = count(unknown, "figure was", "figures were");
        format!("{figures} not measured alike in both: record them with the same options.")
    })
}

fn conclusion(diff: &Diff) -> String {
    let number = |verdict| diff.rows.iter().filter(|row| row.verdict == verdict).count();
    let failures = diff.rows.iter().filter(|row| row.fails).count();
    let gate = diff.fail_above.map(|limit| match failures {
        _ if !diff.faults.is_empty() => " Failed: the recordings cannot be compared.".into(),
        0 => format!(" Passed: no regression above {limit}%."),
        _ => format!(" Failed: {} above {limit}%.", count(failures, "regression", "regressions")),
    });
    let [better, worse, noise] = [Verdict::Better, Verdict::Worse, Verdict::Noise].map(number);
    format!("{better} better, {worse} worse, {noise} within noise.{}", gate.unwrap_or_default())
}
