//! `warplens sql`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use textwrap::core::display_width;
use warplens_analysis::{Column, Rows, Value};

use crate::progress;
use crate::table::{self, Align};
use crate::terminal::{self, BOLD, plain};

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
    let query = progress::spin("Querying", || profile.prepare(&arguments.query))?;
    query.read(if arguments.csv { print_csv } else { print_columns })?;
    Ok(ExitCode::SUCCESS)
}

/// Prints each row as it comes.
fn print_csv(columns: Vec<String>, rows: Rows) -> Result<()> {
    let to_terminal = io::stdout().is_terminal();
    let field = |text: String| if to_terminal { plain(&text) } else { text };
    let first = progress::spin("Querying", || rows.next()).transpose()?;
    terminal::stream_data(|out| {
        let mut writer = csv::Writer::from_writer(out);
        // A closed pipe is recognised by the error of the write itself.
        let unwrapped = |error: csv::Error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        };
        writer.write_record(columns.into_iter().map(field)).map_err(unwrapped)?;
        for row in first.map(Ok).into_iter().chain(rows) {
            let texts = row?.into_iter().map(|value| text(value).unwrap_or_default());
            writer.write_record(texts.map(no_formula).map(field)).map_err(unwrapped)?;
        }
        Ok(writer.flush()?)
    })
}

/// Puts an apostrophe before what a spreadsheet would evaluate, quoted or not.
fn no_formula(text: String) -> String {
    let start = text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control());
    let is_formula = start.starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}") } else { text }
}

/// The widths are known only after the last row, so the cells wait in a column of the store.
fn print_columns(names: Vec<String>, rows: Rows) -> Result<()> {
    let names: Vec<_> = names.iter().map(|name| plain(name)).collect();
    let mut layout: Vec<_> = names.iter().map(|name| (display_width(name), Align::Right)).collect();
    // Each cell ends with a line break, which plain text never has.
    let mut cells = Column::<u8>::new();
    progress::spin("Querying", || -> Result<()> {
        for row in rows {
            for (value, (width, align)) in row?.into_iter().zip(&mut layout) {
                if matches!(value, Value::Text(_)) {
                    *align = Align::Left;
                }
                let cell = text(value).map_or_else(|| "NULL".into(), |text| plain(&text));
                *width = display_width(&cell).max(*width);
                cells.extend_from_slice(cell.as_bytes());
                cells.push(b'\n');
            }
        }
        Ok(())
    })?;
    terminal::print(&format!("{BOLD}{}{BOLD:#}\n", table::line(&layout, &names)))?;
    terminal::stream_data(|out| {
        let mut cells = str::from_utf8(&cells)?.split_terminator('\n').peekable();
        while cells.peek().is_some() {
            writeln!(out, "{}", table::line(&layout, cells.by_ref().take(layout.len())))?;
        }
        Ok(())
    })
}

fn text(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Integer(integer) => Some(integer.to_string()),
        Value::Real(real) => Some(format!("{real:?}")),
        Value::Text(text) => Some(text),
    }
}
