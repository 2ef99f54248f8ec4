//! Numbers from programs' output, and their summaries.

use anyhow::{Context, Result};

/// The number just before the first `unit`.
pub fn before(text: &str, unit: &str) -> Result<f64> {
    let word = text.split_once(unit).and_then(|(start, _)| start.split_whitespace().next_back());
    word.and_then(|word| word.parse().ok())
        .with_context(|| format!("no figure in `{unit}` in: {text}"))
}

pub fn after<'a>(text: &'a str, word: &str) -> &'a str {
    text.split_once(word).map_or("", |(_, rest)| rest)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

/// The median of each column. A round measures all, so that they share the machine's moods.
pub fn medians(rounds: usize, mut round: impl FnMut() -> Result<Vec<f64>>) -> Result<Vec<f64>> {
    let rows = (0..rounds).map(|_| round()).collect::<Result<Vec<_>>>()?;
    Ok((0..rows[0].len()).map(|column| median(rows.iter().map(|row| row[column]))).collect())
}
