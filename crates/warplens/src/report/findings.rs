//! What to change, largest saving first.

use std::collections::{BTreeMap, BTreeSet};

use warplens_analysis::{Finding, Subject, Summary};

use super::{WIDTH, text};
use crate::terminal::{BOLD, plain};
use crate::units::{about, count, duration};

const MAX_FINDINGS: usize = 4;
const MAX_LOCATIONS: usize = 3;

pub fn section(summary: &Summary) -> Vec<String> {
    let (findings, echoes): (Vec<_>, Vec<_>) = distinct(&summary.findings).into_iter().unzip();
    if findings.is_empty() {
        return summary.all_clear().iter().flat_map(|line| text::wrap(line)).collect();
    }
    let mut lines = Vec::new();
    for (index, finding) in findings.iter().take(MAX_FINDINGS).enumerate() {
        lines.push(format!("{BOLD}{}. {}{BOLD:#}", index + 1, heading(summary, finding)));
        lines.extend(finding.address.iter().map(|at| text::clip(&format!("     {at}"), WIDTH)));
        let locations = finding.location.iter().chain(&finding.other_locations);
        lines.extend(locations.take(MAX_LOCATIONS).map(|location| {
            let quote = format!("     {}  {}", text::place(location), text::source(location));
            text::clip(quote.trim_end(), WIDTH)
        }));
        lines.extend((echoes[index] > 0).then(|| {
            format!("     and in {}", count(echoes[index], "other process", "other processes"))
        }));
        if findings[..index].iter().all(|earlier| earlier.advice != finding.advice) {
            let indented =
                textwrap::Options::new(WIDTH).initial_indent("   ").subsequent_indent("   ");
            let advice = plain(&finding.advice);
            lines.extend(textwrap::wrap(&advice, indented).into_iter().map(String::from));
        }
    }
    if let Some(rest) = findings.get(MAX_FINDINGS..).filter(|rest| !rest.is_empty()) {
        let name = |finding: &&Finding| {
            let Some(kernel) = finding.subject.short_kernel() else { return finding.kind.into() };
            format!("{} in {}", finding.kind, text::kernel(summary, finding.process, kernel, 24))
        };
        let names: Vec<_> = rest.iter().take(MAX_FINDINGS).map(name).collect();
        lines.push(text::clip(&format!("{} more: {}", rest.len(), names.join(", ")), WIDTH));
    }
    lines
}

/// Ranks run the same code. Each finding is shown once, with the number of other processes that
/// have it too.
fn distinct(findings: &[Finding]) -> Vec<(&Finding, usize)> {
    let (mut shown, mut indices) = (Vec::<(&Finding, BTreeSet<u32>)>::new(), BTreeMap::new());
    for finding in findings {
        let Finding { kind, subject, location, address, title, .. } = finding;
        let index =
            *indices.entry((kind, subject, location, address, title)).or_insert(shown.len());
        match shown.get_mut(index).filter(|(first, _)| first.process != finding.process) {
            Some((_, others)) => _ = others.insert(finding.process),
            None => shown.push((finding, BTreeSet::new())),
        }
    }
    shown.into_iter().map(|(finding, others)| (finding, others.len())).collect()
}

fn heading(summary: &Summary, finding: &Finding) -> String {
    let saving = finding.saving_ns.map(|ns| format!("; saves ~{}", duration(ns)));
    let end = about(finding.estimated, plain(&finding.evidence)) + &saving.unwrap_or_default();
    let Finding { title, process, .. } = finding;
    let room = |taken: usize| WIDTH.saturating_sub(taken + end.chars().count()).max(16);
    match &finding.subject {
        // A process's number beside a rank's would only confuse.
        Subject::Rank(_) => format!("{title}: {end}"),
        Subject::Kernel { short_name, .. } => {
            let width = room("1.  in : ".len() + title.len());
            format!("{title} in {}: {end}", text::kernel(summary, *process, short_name, width))
        }
        Subject::Line | Subject::Variable(_) | Subject::Task(_) | Subject::Device => {
            format!("{}: {end}", text::kernel(summary, *process, title, room("1. : ".len())))
        }
    }
}
