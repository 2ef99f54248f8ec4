//! The probe language: text, then a syntax tree, then checked rules.

mod check;
mod error;
mod parse;
mod rules;
mod token;

pub use error::ProbeError;
pub use rules::*;

/// A probe file larger than this is refused.
const MAX_SOURCE_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    pub(crate) rules: Vec<Rule>,
}

impl Probe {
    /// `name` is what errors call the file.
    pub fn compile(name: &str, source: &str) -> Result<Self, ProbeError> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(ProbeError(format!("{name} is larger than 1 MiB, the limit for a probe")));
        }
        let source = source.trim_start_matches('\u{feff}');
        let rules = parse::parse(source).and_then(check::check);
        rules.map(|rules| Self { rules }).map_err(|mistake| mistake.render(name, source))
    }
}
