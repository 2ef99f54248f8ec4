//! `warplens diff`: `subjects` reads each recording's figures, and `compare` judges them.

mod compare;
mod coverage;
mod figure;
mod findings;
mod render;
mod spread;
mod subjects;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use warplens_analysis::Summary;
use warplens_record::Exit;

use self::compare::{Row, Verdict};
use self::findings::Findings;
use self::subjects::Subjects;
use crate::terminal;

/// The exit statuses. Mistakes in the arguments have the second too.
const REGRESSION: u8 = 1;
pub const TROUBLE: u8 = 2;

#[derive(clap::Args)]
pub struct Arguments {
    /// The recording to compare against
    old: PathBuf,
    /// The recording to judge
    new: PathBuf,
    /// Exit with status 1 if a time or a count rose by more than this, and beyond noise; with 2 if
    /// the recordings cannot be compared
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_above: Option<f64>,
    /// Print JSON, with every figure
    #[arg(long)]
    json: bool,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number.filter(|n: &f64| n.is_finite() && *n >= 0.0).ok_or("give a number from 0 up, such as 5")
}

/// What is kept of a recording, so that only one is open at a time.
struct Side {
    summary: Summary,
    subjects: Subjects,
    data_loss: Vec<String>,
}

/// Its fields are those of `--json`.
#[derive(Serialize)]
struct Diff {
    fail_above: Option<f64>,
    /// Absent without a limit.
    passed: Option<bool>,
    rows: Vec<Row>,
    findings: Findings,
    /// Why the figures cannot be trusted. Any of these fails the gate.
    faults: Vec<String>,
    notes: Vec<String>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (old, new) = (Side::read(&arguments.old)?, Side::read(&arguments.new)?);
    let mut rows = compare::rows(&old.subjects, &new.subjects, arguments.fail_above);
    let gaps = coverage::gaps(&rows, new.summary.emulated);
    let [old_faults, new_faults] = [old.faults("OLD", &new), new.faults("NEW", &old)];
    let are_whole = [&old_faults, &new_faults].map(Vec::is_empty);
    let faults = [old_faults, new_faults, gaps.faults].concat();
    // A run that did less, or recorded less, has gained nothing by it.
    let is_short = !are_whole[1] || new.summary.launches == 0 && old.summary.launches > 0;
    for row in rows.iter_mut().filter(|row| is_short && row.verdict == Verdict::Better) {
        row.verdict = Verdict::Changed;
    }
    let passed =
        arguments.fail_above.map(|_| faults.is_empty() && !rows.iter().any(|row| row.fails));
    let diff = Diff {
        fail_above: arguments.fail_above,
        passed,
        findings: Findings::compare([&old.summary, &new.summary], are_whole),
        notes: [notes(&old.summary, &new.summary), gaps.notes].concat(),
        rows,
        faults,
    };
    if arguments.json {
        terminal::print_data((serde_json::to_string_pretty(&diff)? + "\n").as_bytes())?;
    } else {
        terminal::print(&render::diff(&diff, &arguments.old, &arguments.new))?;
    }
    Ok(ExitCode::from(match passed {
        Some(false) if diff.faults.is_empty() => REGRESSION,
        Some(false) => TROUBLE,
        _ => 0,
    }))
}

impl Side {
    fn read(directory: &Path) -> Result<Self> {
        let profile = crate::recording::open(directory)?;
        let summary = profile.summary();
        let subjects = subjects::read(&profile, &summary)?;
        Ok(Self { summary, subjects, data_loss: profile.data_loss() })
    }

    /// A run that stopped early or lost events would otherwise pass for a faster one.
    fn faults(&self, label: &str, other: &Self) -> Vec<String> {
        let ending = match self.summary.exit {
            _ if self.summary.processes == 0 => Some("Nothing was recorded.".into()),
            Some(Exit::Code(0)) => None,
            exit @ Some(Exit::Code(_)) if exit == other.summary.exit => None,
            Some(Exit::Code(code)) => Some(format!("The program exited with status {code}.")),
            Some(Exit::Signal(signal)) => Some(format!("Signal {signal} killed the program.")),
            None => Some("The program was not seen to end.".into()),
        };
        // A program may try a launch on purpose, and is then refused alike in both runs.
        let Summary { refused_launches: refused, launches, .. } = self.summary;
        let refusals = (refused > other.summary.refused_launches || refused > 0 && launches == 0)
            .then(|| {
                format!("The driver refused {refused} of the calls that load or launch kernels.")
            });
        let faults = ending.iter().chain(&refusals).chain(&self.data_loss);
        faults.map(|fault| format!("{label}: {fault}")).collect()
    }
}

fn notes(old: &Summary, new: &Summary) -> Vec<String> {
    let mut notes = Vec::new();
    if old.emulated || new.emulated {
        notes.push("An emulated run has no times, so only counts are compared.".into());
    } else if old.devices != new.devices && !old.devices.is_empty() && !new.devices.is_empty() {
        let [old, new] = [old, new].map(|run| Vec::from_iter(run.devices.clone()).join(", "));
        notes.push(format!("The GPUs differ: {old}, then {new}."));
    }
    if old.processes != new.processes {
        notes.push(format!("Figures cover {}, then {} processes.", old.processes, new.processes));
    }
    notes
}
