//! Reads inputs from flags and files, and converts them to the types in the offering's JSON Schema.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::connection::{ApiClient, with_query};
use crate::{
    catalog::yaml,
    cli::files::read_text,
    values::{Path, Step, encode_segment},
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

/// Inputs from YAML, which does not know their types.
pub struct Given {
    pub parsed: Value,
    /// The same, with each scalar as it was written.
    pub written: Value,
}

impl Given {
    /// The inputs under their current names, and with the schema's types.
    pub fn typed_by(&self, schema: &Value) -> Value {
        let renamed = |inputs: &Value| -> Value {
            // Both names stay if both are given, so that the portal reports it.
            let rename = |name: &str| {
                Some(current_name(schema, name))
                    .filter(|current| inputs.get(current).is_none())
                    .unwrap_or(name)
                    .to_owned()
            };
            inputs
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| (rename(name), value.clone()))
                .collect()
        };
        typed(renamed(&self.parsed), &renamed(&self.written), schema)
    }
}

impl InputArgs {
    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.unset.is_empty() && self.file.is_none() && self.inputs.is_none()
    }

    /// Reads the file or `--inputs`. Call it only once, because the file may be standard input.
    pub fn read(&self) -> Result<Given> {
        let (source, text) = match &self.file {
            Some(file) => (file.display().to_string(), read_text(file)?),
            None => ("--inputs".into(), self.inputs.clone().unwrap_or_default()),
        };
        let parse = |text: &str| yaml::parse(text).map_err(|cause| anyhow!("{source}: {cause}"));
        let given = Given { parsed: parse(&text)?, written: parse(&yaml::with_scalars_quoted(&text))? };
        ensure!(
            given.parsed.is_object() || given.parsed.is_null(),
            "{source} must hold the inputs by name, like \"size: small\"."
        );
        Ok(given)
    }

    /// Returns `base` with `given` merged into it, and then `--unset` and `--set` applied.
    pub fn apply(&self, given: &Given, base: &Value, schema: &Value) -> Result<Value> {
        let given = given.typed_by(schema);
        let mut inputs = if *base == json!({}) { given.clone() } else { base.clone() };
        if *base != json!({}) {
            json_patch::merge(&mut inputs, &given);
        }
        let nulls = given.as_object().into_iter().flatten().filter(|(_, value)| value.is_null());
        let mut removed: Vec<_> =
            nulls.filter(|(name, _)| is_secret(schema, name)).map(|(name, _)| Path::of(&[name])).collect();
        for key in &self.unset {
            removed.push(parse_path(key, schema)?);
        }
        for path in removed {
            match &path.0[..] {
                // A secret input that is left out keeps its value, so it needs its null.
                [Step::Key(name)] if is_secret(schema, name) => inputs[name] = Value::Null,
                _ => path.remove(&mut inputs),
            }
        }
        let mut set: Vec<(&str, &str, Path)> = Vec::new();
        for pair in &self.set {
            let (key, text) = pair
                .split_once('=')
                .with_context(|| format!("--set {pair} has no value. Write --set {pair}=VALUE."))?;
            let path = parse_path(key, schema)?;
            if let Some((other, ..)) =
                set.iter().find(|(other, value, at)| *at == path && *other != key && *value != text)
            {
                bail!("--set {other} and --set {key} name the same input. Give only {path}.");
            }
            set.push((key, text, path.clone()));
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

    /// Builds the inputs for an offering.
    pub async fn for_offering(
        &self,
        portal: &ApiClient,
        offering: &str,
        place: &Value,
        base: &Value,
    ) -> Result<Value> {
        let given = self.read()?;
        let schema = fetch_schema(portal, offering, place, |schema| self.apply(&given, base, schema)).await?;
        self.apply(&given, base, &schema)
    }
}

/// Fetches an offering's input schema. `place` has the key `team`, and perhaps `stage` and `cluster`. A picked object can
/// add inputs, so the schema is fetched again with the inputs that `inputs_for` makes of the first one.
pub async fn fetch_schema(
    portal: &ApiClient,
    offering: &str,
    place: &Value,
    inputs_for: impl FnOnce(&Value) -> Result<Value>,
) -> Result<Value> {
    let fetch = async |picks: Value| {
        let query = json!({"team": place["team"], "stage": place["stage"], "cluster": place["cluster"], "inputs": picks});
        anyhow::Ok(
            portal.get(&with_query(&format!("/offerings/{}", encode_segment(offering)), &query)).await?["schema"].take(),
        )
    };
    let schema = fetch(Value::Null).await?;
    // Send only values that could be the name of a picked object. A URL's length is limited, and it is no place for a secret.
    let may_be_pick = |(name, value): &(&String, &Value)| {
        schema["properties"][name].is_object()
            && !is_secret(&schema, name)
            && value.as_str().is_some_and(|text| text.len() <= MAX_NAME_LENGTH)
    };
    let picks: Value = inputs_for(&schema)?
        .as_object()
        .into_iter()
        .flatten()
        .filter(may_be_pick)
        .map(|(name, value)| (name, value.clone()))
        .collect();
    if picks == json!({}) { Ok(schema) } else { fetch(picks).await }
}

pub fn is_secret(schema: &Value, name: &str) -> bool {
    schema["properties"][name]["writeOnly"] == true
}

fn current_name<'a>(schema: &'a Value, name: &'a str) -> &'a str {
    let mut properties = schema["properties"].as_object().into_iter().flatten();
    let renamed = properties.find(|(_, property)| {
        property["x-renamed-from"].as_array().is_some_and(|names| names.contains(&json!(name)))
    });
    renamed.map_or(name, |(current, _)| current)
}

fn parse_path(key: &str, schema: &Value) -> Result<Path> {
    let mut path: Path = key.parse().map_err(anyhow::Error::msg)?;
    if let Some(Step::Key(name)) = path.0.first_mut() {
        *name = current_name(schema, name).into();
    }
    Ok(path)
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
        let parse = |text: &str| yaml::parse(text).map_err(anyhow::Error::msg);
        return Ok(typed(parse(text)?, &parse(&yaml::with_scalars_quoted(text))?, schema));
    }
    // If the schema allows any type, valid JSON is parsed. A number is parsed only if that keeps its
    // spelling, so `1.10` stays text.
    let as_json = || {
        serde_json::from_str::<Value>(text).ok().filter(|value| {
            schema["type"].is_null() && (!value.is_number() || text == crate::values::display_value(value))
        })
    };
    Ok(literal.or_else(as_json).unwrap_or_else(|| json!(text)))
}

/// Gives YAML's scalars the schema's types. One that must be text is taken as it was `written`, so `1.10` keeps its zero.
fn typed(mut value: Value, written: &Value, schema: &Value) -> Value {
    yaml::restore_spelling(&mut value, written, &|path| {
        allows(path.0.iter().fold(schema, child_schema), "string")
    });
    coerce_scalars(&mut value, schema);
    value
}

fn coerce_scalars(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(key, value)| coerce_scalars(value, child_schema(schema, &Step::Key(key.clone())))),
        Value::Array(items) => items.iter_mut().for_each(|item| coerce_scalars(item, &schema["items"])),
        Value::Number(_) | Value::Bool(_) if allows(schema, "string") && !allows(schema, "integer") => {
            *value = json!(value.to_string())
        }
        Value::String(text) if schema["type"] == "boolean" => {
            *value = parse_value(text, schema).unwrap_or_default()
        }
        _ => {}
    }
}
