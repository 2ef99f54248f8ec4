//! What to change, largest saving first.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use warplens_analysis::{Finding, Subject, Summary};

use super::{WIDTH, text};
use crate::terminal::{BOLD, plain};
use crate::units::{about, count, duration, percent};

const MAX_FINDINGS: usize = 4;
const MAX_LOCATIONS: usize = 3;
/// A finding that saves less of a steady step is given its saving in the whole run.
const MIN_SHARE_OF_STEP: f64 = 0.01;

pub fn section(summary: &Summary) -> Vec<String> {
    let (major, minor): (Vec<_>, Vec<_>) =
        distinct(&summary.findings).into_iter().partition(|it| !it.0.minor);
    let (findings, echoes): (Vec<_>, Vec<_>) = major.into_iter().unzip();
    let minor: Vec<_> = minor.into_iter().map(|(finding, _)| finding).collect();
    if findings.is_empty() && minor.is_empty() {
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
    let rest = findings.get(MAX_FINDINGS..).unwrap_or_default();
    lines.extend(folded(summary, rest, "more"));
    lines.extend(folded(summary, &minor, "minor"));
    lines
}

/// One line for findings that are not shown.
fn folded(summary: &Summary, findings: &[&Finding], why: &str) -> Option<String> {
    let name = |finding: &&Finding| {
        let Some(kernel) = finding.subject.short_kernel() else { return finding.kind.into() };
        format!("{} in {}", finding.kind, text::kernel(summary, finding.process, kernel, 24))
    };
    let names = findings.iter().map(name).unique().take(MAX_FINDINGS).join(", ");
    (!findings.is_empty()).then(|| text::clip(&format!("{} {why}: {names}", findings.len()), WIDTH))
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
    let end = about(finding.estimated, plain(&finding.evidence))
        + &saving(summary, finding).unwrap_or_default();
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

fn saving(summary: &Summary, finding: &Finding) -> Option<String> {
    if let Some(ns) = finding.later_saving_per_step_ns {
        return Some(format!("; saves ~{} a step after the others", duration(ns)));
    }
    let steady =
        summary.steps.iter().find(|it| it.process == finding.process).map_or(0, |it| it.steady);
    let steady_ns =
        finding.saving_per_step_ns.map(|ns| ns.saturating_add(1).saturating_mul(steady));
    if let Some((ns, _)) =
        finding.loop_saving_ns.zip(steady_ns).filter(|&(all, steady)| all / 2 > steady)
    {
        return Some(format!("; saves ~{}, mostly in outliers", duration(ns)));
    }
    Some(match (finding.saving_per_step_ns.zip(finding.share_of_step), finding.saving_ns?) {
        (Some((ns, share)), _) if share >= MIN_SHARE_OF_STEP => {
            format!("; saves ~{} a step ({})", duration(ns), percent(share))
        }
        (_, 0) => format!("; ~{}, hidden by other work", duration(finding.gpu_saving_ns?)),
        (_, ns) => format!("; saves ~{}", duration(ns)),
    })
}
