//! Revisions, and the requests that take one click.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{Redirect, Response},
};

use super::{Frame, Section, Visit, filters, requests::back_to, visit::respond};
use crate::{
    catalog::FieldError,
    portal::{BulkUpdate, Intent, NewInputs, Raised, Update},
    store::{
        Page, ResourceId,
        resources::{Phase, Resource},
        revisions::Revision,
    },
    values::{Difference, differences},
    web::{
        extract::{Fields, Id, Listed, NoFilter, idempotency_key},
        problem::Result,
    },
};

#[derive(Template)]
#[template(path = "revisions.html")]
struct RevisionsPage {
    frame: Frame,
    resource: Resource,
    page: Page<Revision>,
}

impl RevisionsPage {
    /// What rolling back to it would do to the inputs.
    fn way_back(&self, revision: &Revision) -> Vec<Difference> {
        self.frame
            .changed_inputs(&self.resource.offering, &differences(&self.resource.inputs, &revision.inputs))
    }
}

pub async fn revisions(
    visit: Visit,
    Id(id): Id<ResourceId>,
    Listed(NoFilter {}, window): Listed<NoFilter, i32>,
) -> Result<Response> {
    let resource = visit.resource(&visit.actor, id).await?;
    let page = visit.revisions(&resource, window).await?;
    respond(StatusCode::OK, RevisionsPage { frame: visit.frame(Section::Resources).await?, resource, page })
}

pub async fn roll_back(visit: Visit, Id(id): Id<ResourceId>, form: Fields) -> Result<Redirect> {
    let to = form.get("to").parse().map_err(|_| FieldError::on("to", "Choose a revision."))?;
    let update = Update {
        inputs: NewInputs::OfRevision(to),
        built_on: form.get("revision").parse().ok(),
        overwrite: false,
    };
    let ask = Intent::Update(update).on(id, Some(format!("Roll back to revision {to}.")));
    // What the offering warns of takes more than one click.
    let plan = visit.sketch(&visit.actor, &ask).await?;
    if !plan.terms.cautions.is_empty() {
        return Ok(visit.urls().edit(&id).query("inputs", &plan.inputs).redirect());
    }
    Ok(back_to(&visit, visit.submit(&visit.actor, &ask, None).await?))
}

pub async fn extend(visit: Visit, Id(id): Id<ResourceId>, form: Fields) -> Result<Redirect> {
    // The end that the page showed is the key, so that a double click extends once.
    let seen = Some(form.get("seen")).filter(|seen| !seen.is_empty());
    let key = seen.map(|seen| idempotency_key(format!("POST {}", visit.path()), seen, "")).transpose()?;
    visit.submit(&visit.actor, &Intent::Extend(None).on(id, None::<String>), key.as_ref()).await?;
    Ok(visit.urls().resource(&id).redirect())
}

pub async fn protect(visit: Visit, Id(id): Id<ResourceId>, form: Fields) -> Result<Redirect> {
    visit
        .submit(&visit.actor, &Intent::Protect(form.get("protected") != "false").on(id, None::<String>), None)
        .await?;
    Ok(visit.urls().resource(&id).redirect())
}

#[derive(Template)]
#[template(path = "admin/behind.html")]
struct BehindPage {
    frame: Frame,
    offering: String,
    page: Page<Resource>,
    raised: Vec<Raised>,
}

pub async fn behind(
    visit: Visit,
    Id(offering): Id<String>,
    Listed(NoFilter {}, window): Listed<NoFilter, ResourceId>,
) -> Result<Response> {
    let page = visit.behind(&visit.actor, &offering, window).await?;
    respond(
        StatusCode::OK,
        BehindPage { frame: visit.frame(Section::Admin).await?, offering, page, raised: Vec::new() },
    )
}

pub async fn raise_updates(visit: Visit, Id(offering): Id<String>, form: Fields) -> Result<Response> {
    let chosen = form.iter().filter(|(name, _)| *name == "resource").filter_map(|(_, id)| id.parse().ok());
    let order = BulkUpdate { resources: Some(chosen.collect()), reason: Some(form.get("reason").into()) };
    let raised = visit.raise_updates(&visit.actor, &offering, &order).await?;
    let page = Page { items: Vec::new(), next: None };
    respond(StatusCode::OK, BehindPage { frame: visit.frame(Section::Admin).await?, offering, page, raised })
}
