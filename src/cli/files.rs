//! Reads the files that are named on the command line.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result};
use serde_json::Value;

/// Reads a file in UTF-8, or in UTF-16 with a byte order mark. `-` means standard input.
pub fn read_text(file: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = if file == "-" {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        File::open(file).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    read.with_context(|| format!("Cannot read {}", file.display()))?;
    let (text, _, had_errors) = encoding_rs::UTF_8.decode(&bytes);
    anyhow::ensure!(
        !had_errors && !text.contains('\0'),
        "{} is not text in UTF-8. Save it as that.",
        file.display()
    );
    Ok(text.into_owned())
}

/// Reads the objects in a YAML or JSON file. A list is replaced by its items.
pub fn read_documents(
    file: &Path,
    parse: fn(&str) -> std::result::Result<Vec<Value>, String>,
) -> Result<Vec<Value>> {
    parse_documents(file, &read_text(file)?, parse)
}

/// Like [`read_documents`], for a file that has been read.
pub fn parse_documents(
    file: &Path,
    text: &str,
    parse: fn(&str) -> std::result::Result<Vec<Value>, String>,
) -> Result<Vec<Value>> {
    let documents = parse(text).map_err(|cause| anyhow::anyhow!("{}: {cause}", file.display()))?;
    Ok(documents.into_iter().flat_map(flatten_list).collect())
}

fn flatten_list(document: Value) -> Vec<Value> {
    let may_be_list = document["kind"].as_str().is_none_or(|kind| kind.ends_with("List"));
    if let Value::Array(items) = document {
        return items;
    }
    if may_be_list && let Some(items) = document["items"].as_array() {
        return items.clone();
    }
    vec![document]
}
