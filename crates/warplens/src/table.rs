//! Lines up cells in columns.

use textwrap::core::display_width;

use crate::terminal::{BOLD, plain};

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

/// A bold header line, then a line for each row. Control characters in cells are spelt out.
pub fn render(
    columns: &[(&str, Align)],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> Vec<String> {
    let header = columns.iter().map(|(title, _)| plain(title)).collect();
    let body = rows.into_iter().map(|row| row.iter().map(|cell| plain(cell)).collect());
    let rows: Vec<Vec<String>> = std::iter::once(header).chain(body).collect();
    let width =
        |column: usize| rows.iter().map(|row| display_width(&row[column])).max().unwrap_or(0);
    let widths: Vec<_> = (0..columns.len()).map(width).collect();

    let pad = |(column, cell): (usize, &String)| {
        let padding = " ".repeat(widths[column] - display_width(cell));
        match columns[column].1 {
            Align::Left => format!("{cell}{padding}"),
            Align::Right => format!("{padding}{cell}"),
        }
    };
    let line = |row: &Vec<String>| {
        row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end().to_string()
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    lines[0] = format!("{BOLD}{}{BOLD:#}", lines[0]);
    lines
}
