//! The commands that change a resource's owner and labels, and that list and end its shares.

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    args::ResourceArgs,
    connection::ApiClient,
    json::{full_name, in_stage, items, text},
};
use crate::{cli::output::table, model::ownership::split_label, values::one_line};

pub async fn set_owner(portal: &ApiClient, target: &ResourceArgs, person: &str) -> Result<()> {
    let resource = portal
        .call(Method::PUT, &portal.path_of(target, "owner").await?, Some(&json!({"owner": person})))
        .await?;
    let owner = one_line(&text(&resource["owner"]["name"]));
    target
        .scope
        .format
        .show(&resource, |resource| format!("{owner} owns {}{}.\n", full_name(resource), in_stage(resource)))
}

pub fn parse_labels(pairs: &[String]) -> Result<Value> {
    let labels = pairs.iter().map(|pair| split_label(pair));
    labels
        .map(|(key, value)| {
            Ok((
                key,
                value.with_context(|| {
                    format!("Write the label as {key}=VALUE. To remove it, use automat label --unset {key}.")
                })?,
            ))
        })
        .collect()
}

pub async fn label(
    portal: &ApiClient,
    target: &ResourceArgs,
    set: &[String],
    unset: &[String],
) -> Result<()> {
    let mut labels = parse_labels(set)?;
    for key in unset {
        labels[key.trim()] = Value::Null;
    }
    let resource = portal
        .call(Method::PATCH, &portal.path_of(target, "labels").await?, Some(&json!({"labels": labels})))
        .await?;
    target.scope.format.show(&resource, |resource| {
        table(
            &["LABEL", "VALUE"],
            resource["labels"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, value)| vec![key.clone(), text(value)]),
        )
    })
}

/// Lists the shares, after ending the one with `end`, who is a name or an id.
pub async fn shares(portal: &ApiClient, target: &ResourceArgs, end: Option<&str>) -> Result<()> {
    let path = portal.path_of(target, "shares").await?;
    let mut shares = portal.get(&path).await?;
    if let Some(person) = end {
        let is_named = |share: &&Value| {
            ["id", "name"]
                .iter()
                .any(|key| text(&share["person"][key]).to_lowercase() == person.to_lowercase())
        };
        let ids: Vec<_> = items(&shares).filter(is_named).map(|share| text(&share["person"]["id"])).collect();
        ensure!(
            !ids.is_empty(),
            "It is not shared with \"{person}\". automat shares {} lists its shares.",
            target.resource
        );
        let [id] = <[_; 1]>::try_from(ids).ok().with_context(|| {
            format!(
                "Several people are called \"{person}\". automat shares {} lists their ids.",
                target.resource
            )
        })?;
        shares = portal.call(Method::DELETE, &format!("{path}/{id}"), None).await?;
    }
    let row = |share: &Value| {
        vec![text(&share["person"]["name"]), text(&share["until"]), text(&share["person"]["id"])]
    };
    target.scope.format.show(&shares, |shares| table(&["PERSON", "UNTIL", "ID"], items(shares).map(row)))
}
