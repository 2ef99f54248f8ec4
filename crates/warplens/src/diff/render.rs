//! The comparison as text: the totals, and then only what changed.

use std::path::Path;

use warplens_analysis::{Finding, Location};

use super::Diff;
use super::compare::{Row, Verdict};
use super::digest::Digest;
use super::findings::Findings;
use super::labels::Labels;
use super::origins::{OriginRow, Work};
use super::subjects::{BYTES, GPU_TIME, HOST_TIME, Kind, WALL_TIME};
use crate::table::{self, Align};
use crate::terminal::{BOLD, plain};
use crate::units::{about, bytes, count, duration, or_unknown};

const WIDTH: usize = 100;
const NAME_WIDTH: usize = 26;
/// A kernel's name may be this wide where the measures' names leave room.
const LONG_NAME_WIDTH: usize = 40;
const PLACE_WIDTH: usize = 22;
/// For a line and its operator together.
const ORIGIN_WIDTH: usize = 58;
const MAX_FINDINGS: usize = 8;
const MAX_ORIGINS: usize = 8;

pub fn diff(diff: &Diff, digest: &Digest, labels: &Labels, old: &Path, new: &Path) -> String {
    let [old, new] = [old, new].map(|path| plain(&path.to_string_lossy()));
    let remarks = diff.notes.iter().chain(&diff.faults).flat_map(|line| {
        textwrap::wrap(&plain(line), WIDTH).into_iter().map(String::from).collect::<Vec<_>>()
    });
    let sections = [
        vec![format!("{BOLD}{old} → {new}{BOLD:#}")],
        findings(&diff.findings, labels),
        section(digest, labels, Kind::Total, "Total"),
        section(digest, labels, Kind::Direction, "Copies"),
        section(digest, labels, Kind::Variable, "Variable"),
        origins(&diff.origins),
        section(digest, labels, Kind::Kernel, "Kernel"),
        section(digest, labels, Kind::Range, "Range"),
        remarks.chain(uncompared(digest)).chain([conclusion(diff, digest)]).collect(),
    ];
    let shown = sections.iter().filter(|section| !section.is_empty());
    shown.map(|section| section.join("\n") + "\n").collect::<Vec<_>>().join("\n")
}

fn findings(findings: &Findings, labels: &Labels) -> Vec<String> {
    let describe = |finding: &Finding| {
        let kernel = finding.subject.short_kernel().map(|name| elide_name(name, labels));
        let kernel = kernel.map(|name| format!(" in {name}")).unwrap_or_default();
        let place = finding.location.as_ref().map(|at| place(at) + "  ");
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

pub fn elide_name(kernel: &str, labels: &Labels) -> String {
    elide(labels.of(kernel), NAME_WIDTH)
}

pub fn place(at: &Location) -> String {
    format!("{}:{}", at.file.rsplit('/').next().unwrap_or_default(), at.line)
}

/// The largest changes, each with the text of its line below it.
fn origins(all: &[OriginRow]) -> Vec<String> {
    let is_change = |row: &&OriginRow| {
        !matches!(row.verdict, Verdict::Same | Verdict::Noise | Verdict::Unknown)
            && row.change_ns() > Some(0)
    };
    let changes: Vec<_> = all.iter().filter(is_change).collect();
    if changes.iter().all(|row| row.is_plain_kernel) {
        return Vec::new();
    }
    let shown = &changes[..changes.len().min(MAX_ORIGINS)];
    let place_of = |row: &OriginRow| {
        let place = row.location().map(place).or(row.function.clone());
        elide(place.as_deref().unwrap_or("(no line)"), PLACE_WIDTH)
    };
    let widths = shown.iter().map(|row| place_of(row).chars().count());
    let room = ORIGIN_WIDTH - widths.fold("Line".len(), usize::max);
    let cells = shown.iter().map(|row| {
        let direction = if row.backward { "∇" } else { "" };
        let arguments = row.latest().map_or("", |work| &work.arguments);
        let time = |work: &Option<Work>| {
            or_unknown(work.as_ref().and_then(|it| it.gpu_ns), |ns| {
                about(row.estimated, duration(ns))
            })
        };
        vec![
            place_of(row),
            elide(format!("{direction}{}  {arguments}", row.label).trim_end(), room),
            time(&row.old),
            time(&row.new),
            change(row.percent, row.verdict),
            verdict(row.verdict).into(),
        ]
    });
    let figures = ["old", "new", "change"].map(|title| (title, Align::Right));
    let names = [("Line", Align::Left), ("GPU time of", Align::Left)];
    let mut table =
        table::render(&[&names, &figures[..], &[("", Align::Left)]].concat(), cells).into_iter();
    let mut lines = Vec::from_iter(table.next());
    for (index, (row, line)) in shown.iter().zip(table).enumerate() {
        let is_quoted_above = shown[..index].iter().any(|other| other.location() == row.location());
        let quote = row.location().and_then(|at| at.quote.as_ref()).filter(|_| !is_quoted_above);
        lines.push(line);
        lines.extend(quote.map(|text| elide(&format!("  {text}"), WIDTH)));
    }
    let backward = shown.iter().any(|row| row.backward).then(|| "∇ backward pass".into());
    let notes = Vec::from_iter(more(changes.len() - shown.len()).into_iter().chain(backward));
    lines.extend((!notes.is_empty()).then(|| notes.join("   ")));
    lines
}

fn more(hidden: usize) -> Option<String> {
    (hidden > 0).then(|| format!("{hidden} more in `diff --json`"))
}

fn section(digest: &Digest, labels: &Labels, kind: Kind, title: &str) -> Vec<String> {
    let Some(section) = digest.sections.get(&kind) else { return Vec::new() };
    let shown = section.shown.iter().map(|(_, rows)| rows);
    let has_short_measures =
        shown.clone().flatten().all(|row| row.measure.len() <= 2 * NAME_WIDTH - LONG_NAME_WIDTH);
    let width =
        if kind == Kind::Kernel && has_short_measures { LONG_NAME_WIDTH } else { NAME_WIDTH };
    let rows = shown
        .flat_map(|rows| rows.iter().enumerate().map(|(n, row)| cells(row, labels, n == 0, width)));
    let figures = ["old", "new", "change"].map(|title| (title, Align::Right));
    let columns = [&[(title, Align::Left), ("", Align::Left)], &figures[..], &[("", Align::Left)]];
    let mut lines = table::render(&columns.concat(), rows);
    lines.extend(more(section.hidden));
    lines
}

fn cells(row: &Row, labels: &Labels, with_name: bool, name_width: usize) -> Vec<String> {
    let (label, show): (_, fn(u64) -> String) = match &*row.measure {
        WALL_TIME => ("wall time", duration),
        HOST_TIME => ("host time", duration),
        GPU_TIME => ("GPU time", duration),
        BYTES => (BYTES, bytes),
        measure => (measure, |count| count.to_string()),
    };
    let value = |value| or_unknown(value, |value| about(row.estimated, show(value)));
    let name = match row.kind {
        _ if !with_name => String::new(),
        Kind::Kernel => elide(labels.of(&row.name), name_width),
        _ => elide(&row.name, name_width),
    };
    let verdict = verdict(row.verdict).to_owned() + if row.fails { ", FAILS" } else { "" };
    let change = change(row.percent, row.verdict);
    vec![name, elide(label, NAME_WIDTH), value(row.old), value(row.new), change, verdict]
}

fn change(percent: Option<f64>, verdict: Verdict) -> String {
    match percent {
        _ if verdict == Verdict::Same => String::new(),
        Some(percent) if percent >= 1000.0 => format!("×{:.0}", 1.0 + percent / 100.0),
        Some(percent) if percent.abs() < 0.05 => "<0.1%".into(),
        Some(percent) => format!("{percent:+.1}%"),
        None => String::new(),
    }
}

fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Same => "same",
        Verdict::Noise => "noise",
        Verdict::Better => "better",
        Verdict::Worse => "worse",
        Verdict::Changed => "",
        Verdict::New => "new",
        Verdict::Gone => "gone",
        Verdict::Unknown => "not comparable",
    }
}

fn uncompared(&Digest { unknown, .. }: &Digest) -> Option<String> {
    (unknown > 0).then(|| {
        let figures = count(unknown, "figure was", "figures were");
        format!("{figures} not measured alike in both: record them with the same options.")
    })
}

fn conclusion(diff: &Diff, digest: &Digest) -> String {
    let Digest { better, worse, noise, failures, .. } = *digest;
    let gate = diff.fail_above.map(|limit| match failures {
        _ if !diff.faults.is_empty() => " Failed: the recordings cannot be compared.".into(),
        0 => format!(" Passed: no regression above {limit}%."),
        _ => format!(" Failed: {} above {limit}%.", count(failures, "regression", "regressions")),
    });
    format!("{better} better, {worse} worse, {noise} within noise.{}", gate.unwrap_or_default())
}
