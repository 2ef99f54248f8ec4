//! Turns `--probe` arguments into probe sources.

use std::path::Path;

use anyhow::{Result, bail};
use warplens_record::ProbeSource;

const DEFAULT: [&str; 3] = ["memory", "shared", "control"];

/// The default set if none is requested. A stock name wins over a file of the same name.
pub fn resolve(requested: &[String]) -> Result<Vec<ProbeSource>> {
    if requested.is_empty() {
        return Ok(DEFAULT.map(|name| ProbeSource::Stock(name.into())).into());
    }
    let mut sources = Vec::new();
    for argument in requested {
        let source = if DEFAULT.contains(&argument.as_str()) {
            ProbeSource::Stock(argument.clone())
        } else if Path::new(argument).is_file() {
            ProbeSource::File(std::path::absolute(argument)?)
        } else {
            bail!("--probe {argument} is not a file; the stock probes are {}", DEFAULT.join(", "));
        };
        // A probe given twice would count everything twice.
        if !sources.contains(&source) {
            sources.push(source);
        }
    }
    Ok(sources)
}
