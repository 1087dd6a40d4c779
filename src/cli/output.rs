//! Printing to standard output: tables, with colour only on a terminal.

use std::io::{IsTerminal, Write};

use anyhow::Result;

use crate::values::one_line;

// ANSI colour codes.
const RED: u8 = 31;
const GREEN: u8 = 32;
const YELLOW: u8 = 33;
const BLUE: u8 = 34;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Output {
    Table,
    Json,
}

/// Formats a table. Each cell becomes one line without control characters, so that text from users cannot
/// control the terminal.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let headings =
        if headings.is_empty() { None } else { Some(headings.iter().map(ToString::to_string).collect()) };
    let rows: Vec<Vec<_>> =
        headings.into_iter().chain(rows).map(|row| row.iter().map(|cell| one_line(cell)).collect()).collect();
    let width = |column: usize| {
        rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let is_coloured = wants_colour(&std::io::stdout());
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| {
            format!("{}{}", coloured(cell, is_coloured), " ".repeat(width - cell.chars().count() + 2))
        });
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn wants_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Colours the name of a request state or a health. Other text is unchanged.
pub fn coloured(word: &str, is_coloured: bool) -> String {
    let colour = match word {
        "ready" | "succeeded" | "delivered" => GREEN,
        "progressing" | "queued" | "checking" | "deleting" => BLUE,
        "degraded" | "unknown" | "awaiting_approval" | "awaiting_merge" => YELLOW,
        "failed" | "missing" | "rejected" => RED,
        _ => return word.into(),
    };
    if is_coloured { format!("\x1b[{colour}m{word}\x1b[0m") } else { word.into() }
}

pub fn print(text: &str) -> Result<()> {
    print_bytes(text.as_bytes())
}

/// Writes to standard output. A closed pipe, as with `head`, is not an error.
pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    let mut out = std::io::stdout();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
