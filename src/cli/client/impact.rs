//! `automat offering check --impact`: asks the portal what an edited offering means for the resources that exist.

use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    connection::with_query,
    json::{in_stage, items, text},
    login,
};
use crate::{
    cli::output::print,
    values::{encode_segment, one_line},
};

/// Prints each resource that would change or be refused, and a summary. Returns how many resources and stacks it would break.
pub async fn report(file: &str, offering: &Value) -> Result<usize> {
    let portal = login::configured_client(None)?;
    let name = text(&offering["metadata"]["name"]);
    let say = |line: String| print(&format!("{file}: {name}: {}\n", one_line(&line)));
    let (mut total, mut changed, mut refused) = (0, 0, 0);
    let mut after = Value::Null;
    let stacks = loop {
        let path =
            with_query(&format!("/offerings/{}/impact", encode_segment(&name)), &json!({"after": after}));
        let mut page = portal.call(Method::POST, &path, Some(&json!({"spec": offering["spec"]}))).await?;
        for item in items(&page) {
            total += 1;
            let (count, verdict) = match item["outcome"].as_str() {
                Some("changed") => (&mut changed, "would change"),
                Some("refused") => (&mut refused, "would be refused"),
                _ => continue,
            };
            *count += 1;
            say(format!(
                "{verdict}: {} of team {}{}: {}",
                text(&item["name"]),
                text(&item["team"]),
                in_stage(item),
                text(&item["reason"])
            ))?;
        }
        after = page["next"].take();
        if after.is_null() {
            break page["broken_stacks"].take();
        }
    };
    for stack in items(&stacks) {
        say(format!("would break the stack {}: {}", text(&stack["offering"]), text(&stack["problem"])))?;
    }
    say(format!(
        "Resources: {total}. Unchanged: {}. Would change: {changed}. Would be refused: {refused}.",
        total - changed - refused
    ))?;
    Ok(refused + items(&stacks).count())
}
