//! `automat health`: assesses the health of saved objects, without a cluster.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{
    files::read_documents,
    output::{Output, print, table},
};
use crate::health::{self, Context};

#[derive(clap::Args)]
pub struct Options {
    /// json prints one line for each object
    #[arg(long, short, value_enum, default_value = "table")]
    output: Output,
    /// YAML or JSON, with one object, several, or a list. - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

/// A file that cannot be read is reported at the end, and the other files are still assessed.
pub fn run(options: Options) -> Result<()> {
    let mut rows = Vec::new();
    let mut errors = Vec::new();
    for file in &options.files {
        let documents = match read_documents(file, crate::catalog::yaml::documents_allowing_duplicate_keys) {
            Ok(documents) => documents,
            Err(error) => {
                errors.push(format!("{error:#}"));
                continue;
            }
        };
        if documents.is_empty() {
            errors.push(format!("{} holds no object.", file.display()));
        }
        for (number, object) in (1..).zip(documents) {
            if ["kind", "apiVersion", "status"].iter().all(|field| object[field].is_null()) {
                errors.push(format!(
                    "{}: document {number} is not a Kubernetes object. Save one with kubectl get -o yaml.",
                    file.display()
                ));
                continue;
            }
            let verdict = health::assess(&object, Context::default());
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            rows.push([
                file.display().to_string(),
                text(&object["kind"]),
                text(&object["metadata"]["name"]),
                verdict.health.to_string(),
                verdict.reason,
            ]);
        }
    }
    print(&match options.output {
        Output::Json => rows
            .iter()
            .map(|[file, kind, name, health, reason]| {
                format!(
                    "{}\n",
                    json!({"file": file, "kind": kind, "name": name, "health": health, "reason": reason})
                )
            })
            .collect(),
        Output::Table if rows.is_empty() => String::new(),
        Output::Table => {
            table(&["FILE", "KIND", "NAME", "HEALTH", "REASON"], rows.iter().map(|row| row.to_vec()))
        }
    })?;
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    Ok(())
}
