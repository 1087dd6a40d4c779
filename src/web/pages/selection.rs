//! One review for extending, updating or deleting the resources that were ticked in the list.

use askama::Template;
use axum::{http::StatusCode, response::Response};
use serde::Deserialize;

use super::{Frame, PageContext, Section, context::respond, filters};
use crate::{
    catalog::FieldError,
    model::{Plan, Resource},
    portal::{BulkOperation, BulkUpdateResult, Reviewed},
    web::{extract::Fields, problem::Result},
};

#[derive(Deserialize)]
struct Chosen {
    #[serde(rename = "do")]
    operation: Option<BulkOperation>,
}

#[derive(Template)]
#[template(path = "selection.html")]
struct ReviewPage {
    frame: Frame,
    operation: BulkOperation,
    planned: Vec<Planned>,
    /// Each with the reason.
    refused: Vec<(Resource, String)>,
}

struct Planned {
    resource: Resource,
    plan: Plan,
    /// What its own delete page would say, such as that there is no backup.
    notes: Vec<String>,
}

#[derive(Template)]
#[template(path = "selection_result.html")]
struct ResultPage {
    frame: Frame,
    operation: BulkOperation,
    results: Vec<BulkUpdateResult>,
}

impl Planned {
    /// The value of its hidden field. [`parse_reviewed`] reads it.
    fn as_field(&self) -> String {
        let end = self.resource.expires_at.map_or(0, |end| end.timestamp_micros());
        format!("{} {} {end}", self.resource.id, self.plan.digest())
    }
}

fn parse_reviewed(field: &str) -> Option<Reviewed> {
    let [id, digest, end] = field.split(' ').collect::<Vec<_>>()[..] else { return None };
    Some(Reviewed { id: id.parse().ok()?, digest: digest.into(), end: end.into() })
}

/// What must be typed to delete this many resources.
fn confirmation(count: usize) -> String {
    format!("delete {count}")
}

pub async fn review(ctx: PageContext, query: Fields) -> Result<Response> {
    let operation = query.deserialize::<Chosen>()?.operation.unwrap_or(BulkOperation::Extend);
    let ticked = query.all("resource").filter_map(|id| id.parse().ok());
    let (mut planned, mut refused) = (Vec::new(), Vec::new());
    for (resource, plan) in ctx.plan_each(&ctx.actor, operation, ticked.collect()).await? {
        match plan {
            Ok(plan) if operation == BulkOperation::Delete => {
                planned.push(Planned { notes: notes_before_delete(&ctx, &resource).await, resource, plan })
            }
            Ok(plan) => planned.push(Planned { resource, plan, notes: Vec::new() }),
            Err(reason) => refused.push((resource, reason)),
        }
    }
    respond(
        StatusCode::OK,
        ReviewPage { frame: ctx.frame(Section::Resources).await?, operation, planned, refused },
    )
}

async fn notes_before_delete(ctx: &PageContext, resource: &Resource) -> Vec<String> {
    match ctx.inspect_with_components(&ctx.actor, resource).await {
        Ok(inspection) => inspection.notes_before_delete.into_iter().map(|note| note.text).collect(),
        Err(_) => {
            vec![
                "The cluster cannot be read just now, so this may not list everything that is deleted."
                    .into(),
            ]
        }
    }
}

pub async fn submit(ctx: PageContext, form: Fields) -> Result<Response> {
    let operation = form.deserialize::<Chosen>()?.operation.ok_or_else(|| FieldError::required("do"))?;
    let reviewed: Vec<_> = form.all("reviewed").filter_map(parse_reviewed).collect();
    let expected = confirmation(reviewed.len());
    if operation == BulkOperation::Delete && form.get("confirm").trim().to_lowercase() != expected {
        return Err(FieldError::on("", format!("Nothing was deleted. Type \"{expected}\" to go on.")).into());
    }
    let results = ctx.submit_each(&ctx.actor, operation, reviewed, form.get("reason")).await?;
    ctx.respond_with_requests(ResultPage { frame: ctx.frame(Section::Resources).await?, operation, results })
}
