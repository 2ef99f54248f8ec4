//! `warplens sql`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use warplens_analysis::{Table, Value};

use crate::table::{self, Align};
use crate::{progress, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// The recording
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// One read-only SQLite statement
    query: String,
    /// Print CSV with a header row
    #[arg(long)]
    csv: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let profile = crate::recording::open(&arguments.directory)?;
    profile.data_loss().iter().for_each(terminal::warn);
    let table = progress::spin("Querying", || profile.query(&arguments.query))?;
    if arguments.csv {
        terminal::print_data(&as_csv(&table)?)?;
    } else {
        terminal::print(&as_columns(&table))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn as_csv(table: &Table) -> Result<Vec<u8>> {
    let to_terminal = std::io::stdout().is_terminal();
    let field = |text: String| if to_terminal { terminal::plain(&text) } else { text };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(table.columns.iter().cloned().map(field))?;
    for row in &table.rows {
        let texts = row.iter().map(|value| text(value).unwrap_or_default());
        writer.write_record(texts.map(no_formula).map(field))?;
    }
    Ok(writer.into_inner()?)
}

/// Puts an apostrophe before what a spreadsheet would evaluate, quoted or not.
fn no_formula(text: String) -> String {
    let start = text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control());
    let is_formula = start.starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}") } else { text }
}

fn as_columns(table: &Table) -> String {
    let align = |column: usize| {
        let has_text = table.rows.iter().any(|row| matches!(row[column], Value::Text(_)));
        if has_text { Align::Left } else { Align::Right }
    };
    let columns: Vec<_> = table
        .columns
        .iter()
        .enumerate()
        .map(|(index, name)| (name.as_str(), align(index)))
        .collect();
    let cell = |value| text(value).unwrap_or_else(|| "NULL".into());
    table::render(&columns, table.rows.iter().map(|row| row.iter().map(cell).collect())).join("\n")
        + "\n"
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Integer(integer) => Some(integer.to_string()),
        Value::Real(real) => Some(format!("{real:?}")),
        Value::Text(text) => Some(text.clone()),
    }
}
