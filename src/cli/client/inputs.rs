//! Inputs from flags and files, typed by the offering's JSON Schema.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::connection::{Portal, step, with_query};
use crate::{
    catalog::yaml,
    cli::text_in,
    values::{Path, Step},
};

#[derive(clap::Args)]
pub struct Given {
    /// One input, typed by the schema. KEY can be a path, such as storage.size or hosts[0]
    #[arg(long, short, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Remove an input
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
    /// Inputs in YAML or JSON, or - for standard input. --set is laid over them
    #[arg(long, short)]
    file: Option<PathBuf>,
    /// The same, given in place
    #[arg(long, value_name = "JSON", conflicts_with = "file")]
    inputs: Option<String>,
}

impl Given {
    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.unset.is_empty() && self.file.is_none() && self.inputs.is_none()
    }

    /// `base` with the file laid over it. Standard input can be read only once.
    pub fn over(&self, base: &Value) -> Result<Value> {
        let (source, text) = match &self.file {
            Some(file) => (file.display().to_string(), text_in(file)?),
            None => ("--inputs".into(), self.inputs.clone().unwrap_or_default()),
        };
        let (read, mut inputs) =
            (yaml::parse(&text).map_err(|cause| anyhow!("{source}: {cause}"))?, base.clone());
        ensure!(
            read.is_object() || read.is_null(),
            "{source} must hold the inputs by name, like \"size: small\"."
        );
        match read {
            Value::Null => {}
            _ if *base == json!({}) => inputs = read,
            _ => json_patch::merge(&mut inputs, &read),
        }
        Ok(inputs)
    }

    pub fn typed(&self, mut inputs: Value, schema: &Value) -> Result<Value> {
        quote_where_text_is_wanted(&mut inputs, schema);
        for key in &self.unset {
            path_of(key)?.remove(&mut inputs);
        }
        for pair in &self.set {
            let (key, text) = pair
                .split_once('=')
                .with_context(|| format!("--set {pair} has no value. Write --set {pair}=VALUE."))?;
            let path = path_of(key)?;
            path.set(
                &mut inputs,
                read(text, path.0.iter().fold(schema, below)).with_context(|| format!("--set {key}"))?,
            );
        }
        Ok(inputs)
    }

    /// A picked object can describe further inputs, so the schema is asked for again with the first reading.
    pub async fn for_offering(
        &self,
        portal: &Portal,
        offering: &str,
        place: &Value,
        base: &Value,
    ) -> Result<Value> {
        let read = self.over(base)?;
        let first = self.typed(read.clone(), &schema_of(portal, offering, place, &json!({})).await?)?;
        self.typed(read, &schema_of(portal, offering, place, &first).await?)
    }
}

/// `place` has a `team` and a `cluster`.
pub async fn schema_of(portal: &Portal, offering: &str, place: &Value, inputs: &Value) -> Result<Value> {
    // Only a name can be a pick, and an address has no room for more.
    let picks: Value = inputs
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| value.as_str().is_some_and(|text| text.len() < 254))
        .map(|(name, value)| (name, value.clone()))
        .collect();
    let query = json!({"team": place["team"], "cluster": place["cluster"], "inputs": Some(picks).filter(|picks| *picks != json!({}))});
    Ok(portal.get(&with_query(&format!("/offerings/{}", step(offering)), &query)).await?["schema"].take())
}

fn path_of(key: &str) -> Result<Path> {
    key.parse().map_err(anyhow::Error::msg)
}

fn below<'a>(schema: &'a Value, step: &Step) -> &'a Value {
    match step {
        Step::Key(key) => schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]),
        Step::Index(_) => &schema["items"],
    }
}

fn allows(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind || schema["type"].as_array().is_some_and(|kinds| kinds.contains(&json!(kind)))
}

/// Text that is not what the schema wants stays text, for the portal to explain.
fn read(text: &str, schema: &Value) -> Result<Value> {
    let literal = match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" if allows(schema, "boolean") => Some(json!(true)),
        "false" | "no" | "off" if allows(schema, "boolean") => Some(json!(false)),
        word if allows(schema, "integer") || allows(schema, "number") => serde_json::from_str::<Value>(word)
            .ok()
            .filter(|number| number.is_i64() || (number.is_f64() && !allows(schema, "string"))),
        _ => None,
    };
    if allows(schema, "array") && !text.trim_start().starts_with('[') {
        return text
            .split(',')
            .filter(|item| !item.trim().is_empty())
            .map(|item| read(item.trim(), &schema["items"]))
            .collect();
    }
    if allows(schema, "array") || allows(schema, "object") {
        let mut value = yaml::parse(text).map_err(anyhow::Error::msg)?;
        quote_where_text_is_wanted(&mut value, schema);
        return Ok(value);
    }
    // Where anything goes, only what JSON spells just so is more than text.
    let exact = || {
        serde_json::from_str::<Value>(text).ok().filter(|value| {
            schema["type"].is_null() && (!value.is_number() || text == crate::catalog::plain(value))
        })
    };
    Ok(literal.or_else(exact).unwrap_or_else(|| json!(text)))
}

/// `version: 15` means "15" where the schema says so. `1.10` has lost a digit by now, so it is left to be refused.
pub fn quote_where_text_is_wanted(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| {
            quote_where_text_is_wanted(value, below(schema, &Step::Key(key.clone())))
        }),
        Value::Array(items) => {
            items.iter_mut().for_each(|item| quote_where_text_is_wanted(item, &schema["items"]))
        }
        _ if schema["type"] == "string" && (value.is_i64() || value.is_boolean()) => {
            *value = json!(value.to_string())
        }
        Value::String(text) if schema["type"] == "boolean" => *value = read(text, schema).unwrap_or_default(),
        _ => {}
    }
}
