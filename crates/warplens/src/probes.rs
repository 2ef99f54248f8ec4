//! `warplens probes`, and `--probe` arguments, whose mistakes show before the program starts.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use warplens_probe::{DEFAULT_PROBES, Probe, STOCK, stock};
use warplens_record::ProbeSource;

use crate::terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// The stock probe whose source to print
    name: Option<String>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let text = match &arguments.name {
        Some(name) => {
            Probe::stock(name).map(|_| stock(name).map_or("", |probe| probe.source).into())?
        }
        None => list(),
    };
    terminal::print_data(text.as_bytes()).map(|()| ExitCode::SUCCESS)
}

fn list() -> String {
    let width = STOCK.iter().map(|probe| probe.name.len()).max().unwrap_or(0);
    let lines = STOCK.iter().map(|probe| {
        let summary = probe.source.lines().next().unwrap_or_default().trim_start_matches("// ");
        format!(
            "{:width$} {} {summary}\n",
            probe.name,
            if DEFAULT_PROBES.contains(&probe.name) { '*' } else { ' ' }
        )
    });
    lines.collect::<String>() + "* runs by default\n"
}

/// The default ones if none is requested. A stock name wins over a file of the same name.
pub fn resolve(requested: &[String]) -> Result<Vec<(ProbeSource, Probe)>> {
    let defaults = DEFAULT_PROBES.map(String::from);
    let mut probes: Vec<(ProbeSource, Probe)> = Vec::new();
    for argument in if requested.is_empty() { &defaults } else { requested } {
        let (source, probe) = match (stock(argument), Path::new(argument)) {
            (Some(stock), _) => (ProbeSource::Stock(stock.name.into()), Probe::stock(stock.name)?),
            (None, path) if path.is_file() => {
                (ProbeSource::File(path.canonicalize()?), Probe::from_file(path)?)
            }
            (None, _) => bail!(
                "--probe {argument} is not a file, and {}",
                Probe::stock(argument).err().map(|error| error.to_string()).unwrap_or_default()
            ),
        };
        // A probe given twice would count everything twice.
        if !probes.iter().any(|(known, _)| *known == source) {
            probes.push((source, probe));
        }
    }
    Ok(probes)
}
