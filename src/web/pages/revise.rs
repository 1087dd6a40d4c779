//! The review step for putting drift back, keeping it, and adopting.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};

use super::{Frame, Section, Visit, filters, requests::back_to, script::Script, visit::respond};
use crate::{
    catalog::yaml,
    health::Health,
    portal::{Ask, Conflict, Error, Intent, Plan},
    store::{ResourceId, requests::Operation, resources::Resource},
    web::{
        extract::{Fields, Id},
        problem::{Problem, Result},
    },
};

#[derive(Template)]
#[template(path = "revise.html")]
struct RevisePage {
    frame: Frame,
    resource: Resource,
    operation: Operation,
    script: Option<Script>,
    /// Or why it cannot be done.
    plan: std::result::Result<Plan, String>,
    reason: String,
    once: uuid::Uuid,
    error: Option<String>,
}

/// The last word of the address says which it is.
fn ask(visit: &Visit, resource: ResourceId, reason: &str) -> (Operation, Ask) {
    let (operation, intent) = match visit.path().rsplit('/').next() {
        Some("adopt") => (Operation::Adopt, Intent::Adopt(Default::default())),
        Some("accept-drift") => (Operation::AcceptDrift, Intent::AcceptDrift),
        _ => (Operation::Reapply, Intent::Reapply),
    };
    (operation, intent.on(resource, Some(reason)))
}

pub async fn review(visit: Visit, Id(id): Id<ResourceId>) -> Result<Response> {
    show(&visit, id, "", None).await
}

pub async fn submit(visit: Visit, Id(id): Id<ResourceId>, form: Fields) -> Result<Response> {
    let key = visit.key_of(&form)?;
    let changed = || {
        Conflict::StaleRevision
            .saying("It changed while you were looking, so nothing was sent. This is what it gives now.")
    };
    let as_reviewed =
        |plan: &Plan| if plan.digest() == form.get("reviewed") { Ok(()) } else { Err(changed()) };
    match visit.submit_if(&visit.actor, &ask(&visit, id, form.get("reason")).1, Some(&key), as_reviewed).await
    {
        Err(error @ (Error::Invalid(_) | Error::Conflict(..))) => {
            show(&visit, id, form.get("reason"), Some(error.to_string())).await
        }
        submitted => Ok(back_to(&visit, submitted?).into_response()),
    }
}

async fn show(visit: &Visit, id: ResourceId, reason: &str, error: Option<String>) -> Result<Response> {
    let (operation, ask) = ask(visit, id, "");
    let (status, plan) = match visit.plan(&visit.actor, &ask).await {
        Err(refusal @ (Error::Invalid(_) | Error::Conflict(..))) => {
            let problem = Problem::from(refusal);
            (problem.status(), Err(problem.detail))
        }
        plan => (if error.is_some() { StatusCode::CONFLICT } else { StatusCode::OK }, Ok(plan?)),
    };
    let (frame, resource) = (visit.frame(Section::Resources).await?, visit.resource(&visit.actor, id).await?);
    respond(
        status,
        RevisePage {
            frame,
            resource,
            operation,
            script: plan.as_ref().ok().map(|plan| Script::of(&ask, plan, &visit.settings.address())),
            plan,
            reason: reason.into(),
            once: uuid::Uuid::new_v4(),
            error,
        },
    )
}

impl RevisePage {
    /// The name of the action, and what it does.
    fn words(&self) -> (&'static str, &'static str) {
        match self.operation {
            Operation::Adopt => (
                "Adopt it",
                "The portal takes the object over and applies this to it. What the offering does not cover stays as it is.",
            ),
            Operation::AcceptDrift => ("Keep it", "The live values become the inputs of a new revision."),
            _ if self.resource.health == Health::Missing => (
                "Make it again",
                "What was approved is created anew. Data that went with the old object does not come back.",
            ),
            _ => ("Put it back", "What was approved is applied again, over the changes that others made."),
        }
    }
}
