//! The page that shows one resource in each of its team's stages, side by side.

use askama::Template;
use axum::response::Response;
use serde_json::Value;

use super::{Frame, PageContext, Section, filters};
use crate::{
    model::{Resource, ResourceId},
    portal::{AcrossStages, Topic},
    web::{extract::Id, problem::Result},
};

#[derive(Template)]
#[template(path = "stages.html")]
struct StagesPage {
    frame: Frame,
    resource: Resource,
    stages: AcrossStages,
}

impl StagesPage {
    /// The inputs that differ, as (title, value, whether it is per stage). `None` stands for one that is not set.
    fn differing(&self, resource: &Resource) -> Vec<(String, Option<String>, bool)> {
        let row = |name: &String| {
            let own: Value =
                resource.inputs.get(name).map(|value| (name.clone(), value.clone())).into_iter().collect();
            let text = self.frame.inputs(&resource.offering, &own).pop().map(|(_, text)| text);
            (
                self.frame.input_title(&resource.offering, name),
                text,
                self.stages.per_stage_inputs.contains(name),
            )
        };
        self.stages.differing_inputs.iter().map(row).collect()
    }
}

pub async fn show(ctx: PageContext, Id(id): Id<ResourceId>) -> Result<Response> {
    let topic = Topic::Team(ctx.resource(&ctx.actor, id).await?.team);
    let render = move |ctx: PageContext| async move {
        let page = StagesPage {
            stages: ctx.across_stages(&ctx.actor, id).await?,
            resource: ctx.resource(&ctx.actor, id).await?,
            frame: ctx.frame(Section::Resources).await?,
        };
        Ok(page.render()?)
    };
    ctx.serve_live(topic, render).await
}
