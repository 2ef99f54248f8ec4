//! The generated parts of a Markdown file.

use std::fs;

use anyhow::{Context, Result};

/// Replaces what stands between `<!-- bench NAME -->` and the next `<!-- end -->`.
pub fn replace(path: &str, name: &str, text: &str) -> Result<()> {
    let (old, start) = (fs::read_to_string(path)?, format!("<!-- bench {name} -->"));
    let lacks = || format!("{path} lacks `{start}` or its `<!-- end -->`");
    let (before, rest) = old.split_once(&start).with_context(lacks)?;
    let after = &rest[rest.find("<!-- end -->").with_context(lacks)?..];
    Ok(fs::write(path, format!("{before}{start}\n{text}{after}"))?)
}

pub fn table<const N: usize>(
    titles: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let line = |cells: [String; N]| format!("| {} |\n", cells.join(" | "));
    let head = [titles, ["---"; N]].map(|cells| cells.map(String::from));
    head.into_iter().chain(rows).map(line).collect()
}
