//! Reads inputs from flags and files, and converts them to the types in the offering's JSON Schema.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::connection::{ApiClient, path_segment, with_query};
use crate::{
    catalog::yaml,
    cli::files::read_text,
    values::{Path, Step},
};

/// The longest name that a Kubernetes object can have.
const MAX_NAME_LENGTH: usize = 253;

#[derive(clap::Args)]
pub struct InputArgs {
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

impl InputArgs {
    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.unset.is_empty() && self.file.is_none() && self.inputs.is_none()
    }

    /// Returns `base` with the file or `--inputs` merged into it. Call it only once, because the file may be
    /// standard input.
    pub fn merged_over(&self, base: &Value) -> Result<Value> {
        let (source, text) = match &self.file {
            Some(file) => (file.display().to_string(), read_text(file)?),
            None => ("--inputs".into(), self.inputs.clone().unwrap_or_default()),
        };
        let parsed = yaml::parse(&text).map_err(|cause| anyhow!("{source}: {cause}"))?;
        let mut inputs = base.clone();
        ensure!(
            parsed.is_object() || parsed.is_null(),
            "{source} must hold the inputs by name, like \"size: small\"."
        );
        match parsed {
            Value::Null => {}
            _ if *base == json!({}) => inputs = parsed,
            _ => json_patch::merge(&mut inputs, &parsed),
        }
        Ok(inputs)
    }

    /// Applies `--unset` and `--set`, converting values to the schema's types.
    pub fn apply_flags(&self, mut inputs: Value, schema: &Value) -> Result<Value> {
        coerce_scalars(&mut inputs, schema);
        for key in &self.unset {
            parse_path(key)?.remove(&mut inputs);
        }
        for pair in &self.set {
            let (key, text) = pair
                .split_once('=')
                .with_context(|| format!("--set {pair} has no value. Write --set {pair}=VALUE."))?;
            let path = parse_path(key)?;
            path.set(
                &mut inputs,
                parse_value(text, path.0.iter().fold(schema, child_schema))
                    .with_context(|| format!("--set {key}"))?,
            );
        }
        Ok(inputs)
    }

    /// A request body whose `inputs` is a merge patch for the resource's. It is empty if no input was given.
    pub async fn as_patch_for(&self, portal: &ApiClient, resource: &Value) -> Result<Value> {
        if self.is_empty() {
            return Ok(json!({}));
        }
        let current = &resource["inputs"];
        let offering = resource["offering"].as_str().unwrap_or_default();
        let inputs = self.for_offering(portal, offering, resource, current).await?;
        Ok(json!({"inputs": crate::values::merge_patch(current, &inputs)}))
    }

    /// Builds the inputs for an offering. A picked object can add inputs to the schema, so the schema is
    /// fetched again once the picks are known.
    pub async fn for_offering(
        &self,
        portal: &ApiClient,
        offering: &str,
        place: &Value,
        base: &Value,
    ) -> Result<Value> {
        let parsed = self.merged_over(base)?;
        let first =
            self.apply_flags(parsed.clone(), &fetch_schema(portal, offering, place, &json!({})).await?)?;
        self.apply_flags(parsed, &fetch_schema(portal, offering, place, &first).await?)
    }
}

/// Fetches an offering's input schema. `place` has the key `team`, and perhaps `stage` and `cluster`.
pub async fn fetch_schema(
    portal: &ApiClient,
    offering: &str,
    place: &Value,
    inputs: &Value,
) -> Result<Value> {
    // Send only values that could be the name of a picked object, because a URL's length is limited.
    let picks: Value = inputs
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| value.as_str().is_some_and(|text| text.len() <= MAX_NAME_LENGTH))
        .map(|(name, value)| (name, value.clone()))
        .collect();
    let picks = if picks == json!({}) { Value::Null } else { picks };
    let query =
        json!({"team": place["team"], "stage": place["stage"], "cluster": place["cluster"], "inputs": picks});
    Ok(portal.get(&with_query(&format!("/offerings/{}", path_segment(offering)), &query)).await?["schema"]
        .take())
}

fn parse_path(key: &str) -> Result<Path> {
    key.parse().map_err(anyhow::Error::msg)
}

fn child_schema<'a>(schema: &'a Value, part: &Step) -> &'a Value {
    match part {
        Step::Key(key) => schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]),
        Step::Index(_) => &schema["items"],
    }
}

fn allows(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind || schema["type"].as_array().is_some_and(|kinds| kinds.contains(&json!(kind)))
}

/// Converts text to the schema's type. Text that does not fit stays text, so that the portal reports the
/// error.
fn parse_value(text: &str, schema: &Value) -> Result<Value> {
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
            .map(|item| parse_value(item.trim(), &schema["items"]))
            .collect();
    }
    if allows(schema, "array") || allows(schema, "object") {
        let mut value = yaml::parse(text).map_err(anyhow::Error::msg)?;
        coerce_scalars(&mut value, schema);
        return Ok(value);
    }
    // If the schema allows any type, valid JSON is parsed. A number is parsed only if that keeps its
    // spelling, so `1.10` stays text.
    let as_json = || {
        serde_json::from_str::<Value>(text).ok().filter(|value| {
            schema["type"].is_null() && (!value.is_number() || text == crate::catalog::display_value(value))
        })
    };
    Ok(literal.or_else(as_json).unwrap_or_else(|| json!(text)))
}

/// Converts YAML scalars to the schema's type, so that `version: 15` becomes "15" for a string. A decimal is
/// left for the portal to reject, because `1.10` has already lost a digit.
pub fn coerce_scalars(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(key, value)| coerce_scalars(value, child_schema(schema, &Step::Key(key.clone())))),
        Value::Array(items) => items.iter_mut().for_each(|item| coerce_scalars(item, &schema["items"])),
        _ if schema["type"] == "string" && (value.is_i64() || value.is_boolean()) => {
            *value = json!(value.to_string())
        }
        Value::String(text) if schema["type"] == "boolean" => {
            *value = parse_value(text, schema).unwrap_or_default()
        }
        _ => {}
    }
}
