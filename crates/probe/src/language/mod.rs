//! The probe language: text, then a syntax tree, then checked rules.

mod built_in;
mod check;
mod error;
mod filter;
mod operator;
mod parse;
mod program;
mod syntax;
mod token;

use std::io::Read;

pub use built_in::{BuiltIn, Fact, Quantity};
pub use error::{Mistake, ProbeError, nearest_name};
pub use filter::{Filters, Point};
pub use operator::Operator;
pub use program::*;
pub use token::skip_comment;

/// A probe or configuration larger than this is refused.
const MAX_SOURCE_BYTES: usize = 1 << 20;

/// Reads no more of a huge file than it takes to refuse it.
pub fn read(path: &std::path::Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// Refuses a huge file, and drops a byte-order mark.
pub fn admit<'a>(name: &str, source: &'a str) -> Result<&'a str, ProbeError> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(ProbeError(format!("{name} is larger than the limit of 1 MiB")));
    }
    Ok(source.trim_start_matches('\u{feff}'))
}

impl Probe {
    /// `name` is what errors call the file; its stem names the probe's `globalMem`.
    pub fn compile(name: &str, source: &str) -> Result<Self, ProbeError> {
        let source = admit(name, source)?;
        let stem = std::path::Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
        let probe = parse::probe(source).and_then(|statements| check::check(&stem, &statements));
        probe.map_err(|mistake| mistake.render(name, source))
    }
}
