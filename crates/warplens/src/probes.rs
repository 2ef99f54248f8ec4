//! Turns `--probe` arguments into probes, so that a mistake shows before the program starts.

use anyhow::{Context, Result};
use warplens_probe::{Probe, STOCK};
use warplens_record::ProbeSource;

/// The stock probes if none is requested. A stock name wins over a file of the same name.
pub fn resolve(requested: &[String]) -> Result<Vec<(ProbeSource, Probe)>> {
    let stock_names: Vec<_> = STOCK.iter().map(|probe| probe.name.to_string()).collect();
    let mut probes: Vec<(ProbeSource, Probe)> = Vec::new();
    for argument in if requested.is_empty() { &stock_names } else { requested } {
        let (source, text) = match warplens_probe::stock(argument) {
            Some(stock) => (ProbeSource::Stock(stock.name.into()), stock.source.into()),
            None => {
                let bytes = std::fs::read(argument).with_context(|| {
                    format!(
                        "--probe {argument} is not a file, nor one of the stock probes {}",
                        stock_names.join(", ")
                    )
                })?;
                (
                    ProbeSource::File(std::fs::canonicalize(argument)?),
                    String::from_utf8_lossy(&bytes).into_owned(),
                )
            }
        };
        // A probe given twice would count everything twice.
        if !probes.iter().any(|(known, _)| *known == source) {
            probes.push((source, Probe::compile(argument, &text)?));
        }
    }
    Ok(probes)
}
