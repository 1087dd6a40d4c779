//! Tables for people, with colour only on a terminal.

use std::io::IsTerminal;

use crate::health::one_line;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Output {
    Table,
    Json,
}

/// Each cell becomes one line without control characters, so that nobody's text can steer the terminal.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let headings = Some(headings.iter().map(|heading| (*heading).into()).collect::<Vec<String>>())
        .filter(|headings| !headings.is_empty());
    let rows: Vec<Vec<_>> =
        headings.into_iter().chain(rows).map(|row| row.iter().map(|cell| one_line(cell)).collect()).collect();
    let width = |column: usize| {
        rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let is_coloured = wants_colour(&std::io::stdout());
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| {
            format!("{}{}", painted(cell, is_coloured), " ".repeat(width - cell.chars().count() + 2))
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

/// A state or a health in its colour. Any other text stays as it is.
pub fn painted(word: &str, is_coloured: bool) -> String {
    let colour = match word {
        "ready" | "succeeded" | "delivered" => 32,
        "progressing" | "queued" | "checking" | "deleting" => 34,
        "degraded" | "unknown" | "awaiting_approval" | "awaiting_merge" => 33,
        "failed" | "missing" | "rejected" => 31,
        _ => 0,
    };
    if is_coloured && colour != 0 { format!("\x1b[{colour}m{word}\x1b[0m") } else { word.into() }
}
