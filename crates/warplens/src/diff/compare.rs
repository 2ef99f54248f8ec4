//! Sets each figure beside its counterpart, tells noise from change, and applies the gate.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use serde::Serialize;
use warplens_analysis::{PER_INSTRUCTION, PER_SECTOR, PER_WAVEFRONT};

use super::figure::Figure;
use super::subjects::{
    BYTES, Figures, GPU_TIME, HOST_TIME, INSTRUCTIONS, Kind, LAUNCHES, SERIAL_INSTRUCTIONS,
    Subjects, WALL_TIME,
};

const TIMES: [&str; 3] = [WALL_TIME, GPU_TIME, HOST_TIME];

/// The metrics of which more is worse, with their weights in the findings' model of a kernel's time.
const COSTS: [(&str, f64); 9] = [
    ("global_load_sectors", PER_SECTOR),
    ("global_store_sectors", PER_SECTOR),
    ("global_atomic_sectors", PER_SECTOR),
    ("shared_load_wavefronts", PER_WAVEFRONT),
    ("shared_store_wavefronts", PER_WAVEFRONT),
    (INSTRUCTIONS, PER_INSTRUCTION),
    (SERIAL_INSTRUCTIONS, 0.0),
    ("divergent_branches", 0.0),
    ("barriers", 0.0),
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Same,
    Noise,
    Better,
    Worse,
    /// Of a figure that is neither good nor bad.
    Changed,
    /// Its kernel or range is in one recording only.
    New,
    Gone,
    /// One recording lacks it, or measured it in another way.
    Unknown,
}

#[derive(Serialize)]
pub struct Row {
    pub kind: Kind,
    pub name: String,
    pub measure: String,
    pub old: Option<u64>,
    pub new: Option<u64>,
    pub estimated: bool,
    /// The largest difference that would be no sign of a change.
    pub noise: Option<u64>,
    /// Absent for a rise from nothing.
    pub percent: Option<f64>,
    pub verdict: Verdict,
    pub fails: bool,
}

pub fn is_time(measure: &str) -> bool {
    TIMES.contains(&measure)
}

pub fn is_cost(measure: &str) -> bool {
    is_time(measure) || measure == BYTES || COSTS.iter().any(|(name, _)| *name == measure)
}

pub fn rows(old: &Subjects, new: &Subjects, limit: Option<f64>) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut copied_less = false;
    // Totals come first.
    for key @ (kind, name) in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let mut subject = subject_rows(*kind, name, old.get(key), new.get(key));
        if (*kind, &**name) == (Kind::Total, "copies") {
            copied_less = has(&subject, BYTES, Verdict::Better);
        }
        let is_a_trade = match kind {
            Kind::Direction => copied_less,
            Kind::Variable => true,
            _ => gained_overall(&subject),
        };
        // Counts that fell only because less runs at once are no gain.
        if !is_a_trade && has(&subject, SERIAL_INSTRUCTIONS, Verdict::Worse) {
            let fell = |row: &&mut Row| row.verdict == Verdict::Better && !is_time(&row.measure);
            subject.iter_mut().filter(fell).for_each(|row| row.verdict = Verdict::Changed);
        }
        for row in subject.iter_mut().filter(|row| row.verdict == Verdict::Worse) {
            let is_above = |limit| row.percent.is_none_or(|percent| percent > limit);
            row.fails = limit.is_some_and(is_above) && (is_time(&row.measure) || !is_a_trade);
        }
        rows.extend(subject);
    }
    rows
}

fn subject_rows(kind: Kind, name: &str, old: Option<&Figures>, new: Option<&Figures>) -> Vec<Row> {
    let measures: BTreeSet<_> = old.into_iter().chain(new).flat_map(Figures::keys).collect();
    let is_named_by_program = matches!(kind, Kind::Kernel | Kind::Range);
    let nothing = Figure::default();
    let row = |measure: &String| {
        // Bytes that are not listed were not moved.
        let unlisted = (measure == BYTES && !is_named_by_program).then_some(&nothing);
        let [before, after] =
            [old, new].map(|all| all.and_then(|all| all.get(measure)).or(unlisted));
        let pair = before.zip(after).filter(|(before, after)| before.basis == after.basis);
        let verdict = match pair {
            Some((before, after)) => judge(before, after, is_cost(measure)),
            None if old.is_none() && is_named_by_program => Verdict::New,
            None if new.is_none() && is_named_by_program => Verdict::Gone,
            None => Verdict::Unknown,
        };
        Row {
            kind,
            name: name.into(),
            measure: measure.clone(),
            old: before.map(|figure| figure.value),
            new: after.map(|figure| figure.value),
            estimated: before.into_iter().chain(after).any(|figure| figure.estimated),
            noise: pair.map(|(before, after)| before.noise(after) as u64),
            percent: pair.and_then(|(before, after)| percent(before.value, after.value)),
            verdict,
            fails: false,
        }
    };
    let mut rows: Vec<_> = measures.into_iter().map(row).collect();
    // It says nothing of its own unless the number of warps that run at once has changed.
    if slowdown(&rows).is_none() {
        rows.retain(|row| row.measure != SERIAL_INSTRUCTIONS);
    }
    // With no time and no counts, launches are all that tells of a kernel's cost.
    if kind != Kind::Range && !rows.iter().any(|row| is_cost(&row.measure) && row.noise.is_some()) {
        for row in
            rows.iter_mut().filter(|r| r.measure == LAUNCHES && r.verdict == Verdict::Changed)
        {
            row.verdict = if row.new > row.old { Verdict::Worse } else { Verdict::Better };
        }
    }
    rows.sort_by_key(|row| {
        (!is_time(&row.measure), !is_cost(&row.measure), row.measure != LAUNCHES)
    });
    rows
}

fn judge(old: &Figure, new: &Figure, is_cost: bool) -> Verdict {
    match new.value.cmp(&old.value) {
        Ordering::Equal => Verdict::Same,
        _ if new.value.abs_diff(old.value) as f64 <= old.noise(new) => Verdict::Noise,
        _ if !is_cost => Verdict::Changed,
        Ordering::Less => Verdict::Better,
        Ordering::Greater => Verdict::Worse,
    }
}

fn percent(old: u64, new: u64) -> Option<f64> {
    let difference = (i128::from(new) - i128::from(old)) as f64;
    if old == 0 { (new == 0).then_some(0.0) } else { Some(100.0 * difference / old as f64) }
}

fn has(rows: &[Row], measure: &str, verdict: Verdict) -> bool {
    rows.iter().any(|row| row.measure == measure && row.verdict == verdict)
}

/// By what factor fewer warps run at once. Absent if that has not changed beyond noise.
fn slowdown(rows: &[Row]) -> Option<f64> {
    let find = |measure| rows.iter().find(|row| row.measure == measure);
    let (serial, all) = (find(SERIAL_INSTRUCTIONS)?, find(INSTRUCTIONS)?);
    let expected = serial.old? as f64 * (1.0 + all.percent? / 100.0);
    let noise = serial.noise? as f64 * (expected / serial.old? as f64).max(1.0);
    ((serial.new? as f64 - expected).abs() > noise)
        .then(|| serial.new.unwrap_or(0) as f64 / expected)
}

/// Whether a count that rose was paid for, as when shared memory saves global loads, or more threads
/// share the work. Time decides if it changed, and otherwise the weighted counts.
fn gained_overall(rows: &[Row]) -> bool {
    let slowdown = slowdown(rows).unwrap_or(1.0);
    let added_cycles = |row: &Row| {
        let (_, weight) = COSTS.iter().find(|(name, _)| *name == row.measure)?;
        let new = match row.verdict {
            Verdict::Better | Verdict::Worse => row.new?,
            Verdict::Same | Verdict::Noise => row.old?,
            _ => return None,
        };
        Some(weight * (new as f64 * slowdown - row.old? as f64))
    };
    let is_cheaper = rows.iter().filter_map(added_cycles).sum::<f64>() < 0.0;
    has(rows, GPU_TIME, Verdict::Better) || is_cheaper && !has(rows, GPU_TIME, Verdict::Worse)
}
