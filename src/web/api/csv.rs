//! Writes CSV files that are safe to open in a spreadsheet.

use axum::http::{HeaderName, header};
use serde_json::Value;

/// `name` is the file's name without its extension, and must not be a user's text.
pub fn headers(name: &str) -> [(HeaderName, String); 2] {
    [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename={name}.csv")),
    ]
}

pub fn write<const COLUMNS: usize>(
    rows: impl IntoIterator<Item = [Value; COLUMNS]>,
) -> anyhow::Result<Vec<u8>> {
    // Quote every cell. Otherwise a spreadsheet that splits at semicolons could start a new cell, and so
    // a formula, in the middle of a value.
    let mut csv = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    for row in rows {
        csv.write_record(row.iter().map(cell))?;
    }
    Ok(csv.into_inner()?)
}

/// Prevents CSV injection: a value that a spreadsheet would run as a formula gets an apostrophe in front.
fn cell(value: &Value) -> String {
    let text = if value.is_null() { String::new() } else { crate::values::display_value(value) };
    if text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}
