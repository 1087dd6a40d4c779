//! `automat promote` and `automat stages`.

use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    args::{PlacementArgs, ResourceArgs, ResourceRequestArgs},
    connection::ApiClient,
    inputs::InputArgs,
    json::{items, promotion_source, text},
};
use crate::cli::output::table;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    args: ResourceRequestArgs,
    /// The stage that it goes to. Left out: the one after --stage
    #[arg(long, value_name = "STAGE")]
    to: Option<String>,
    #[command(flatten)]
    input_args: InputArgs,
    /// Refuse unless the source is at this revision
    #[arg(long)]
    revision: Option<i32>,
    /// Take over the target's fields that someone else manages
    #[arg(long)]
    overwrite: bool,
}

pub async fn promote(portal: &ApiClient, options: Options) -> Result<()> {
    let Options { args: ResourceRequestArgs { target, submit }, to, input_args, revision, overwrite } =
        options;
    let source = portal.resource(&target.resource, &target.scope.place).await?;
    let path = format!("/resources/{}", text(&source["id"]));
    let mut body = json!({"stage": to, "revision": revision, "overwrite": overwrite});
    if !input_args.is_empty() {
        // A flag can set a part of an input, so it applies over what the target has.
        let stages = portal.get(&format!("{path}/stages")).await?;
        let mut later = items(&stages).skip_while(|item| item["stage"] != source["stage"]).skip(1);
        let next =
            later.find(|item| to.as_ref().is_none_or(|to| item["stage"] == *to)).unwrap_or(&Value::Null);
        let own = items(&stages["per_stage_inputs"]).map(text);
        let own: Value = own
            .filter_map(|name| Some((name.clone(), next["resource"]["inputs"].get(name)?.clone())))
            .collect();
        let mut inputs = input_args.for_offering(portal, &text(&source["offering"]), &source, &own).await?;
        // Null removes an input that --unset has taken out.
        for name in own.as_object().into_iter().flat_map(|own| own.keys()) {
            inputs[name] = inputs.get(name).cloned().unwrap_or_default();
        }
        body["inputs"] = inputs;
    }
    submit.send_and_report(portal, Method::POST, &format!("{path}/promote"), body, &target.scope.format).await
}

pub async fn stages(portal: &ApiClient, target: &ResourceArgs) -> Result<()> {
    let resource = in_any_stage(portal, target).await?;
    let stages = portal.get(&format!("/resources/{}/stages", text(&resource["id"]))).await?;
    target.scope.format.show(&stages, |stages| {
        if items(stages).next().is_none() {
            return format!("Team {} has no stages.\n", text(&resource["team"]));
        }
        let row = |title: String, cell: &dyn Fn(&Value) -> String| {
            let cells = items(stages)
                .map(|item| cell(&item["resource"]))
                .map(|text| if text.is_empty() { "-".into() } else { text });
            std::iter::once(title).chain(cells).collect::<Vec<_>>()
        };
        let source = |resource: &Value| promotion_source(&resource["promoted_from"]).unwrap_or_default();
        let facts = ["health", "revision"].map(|key| row(key.into(), &|resource| text(&resource[key])));
        let inputs = items(&stages["differing_inputs"]).map(|name| {
            let mark =
                if items(&stages["per_stage_inputs"]).any(|own| own == name) { " (per stage)" } else { "" };
            row(format!("inputs.{}{mark}", text(name)), &|resource| text(&resource["inputs"][text(name)]))
        });
        let names: Vec<_> = items(stages).map(|item| text(&item["stage"])).collect();
        let header: Vec<_> = std::iter::once("STAGE").chain(names.iter().map(String::as_str)).collect();
        table(&header, facts.into_iter().chain([row("promoted_from".into(), &source)]).chain(inputs))
    })
}

/// The view is the same from each stage, so a name that is in several of one team's stages is not ambiguous here.
async fn in_any_stage(portal: &ApiClient, target: &ResourceArgs) -> Result<Value> {
    let place = PlacementArgs { team: target.scope.place.team.clone(), ..PlacementArgs::default() };
    if let Some((offering, name)) = target.resource.split_once('/') {
        let mut found =
            portal.items("/resources", &place.with(json!({"offering": offering, "name": name})), 50).await?;
        if !found.is_empty() && found.iter().all(|resource| resource["team"] == found[0]["team"]) {
            return Ok(found.swap_remove(0));
        }
    }
    portal.resource(&target.resource, &place).await
}
