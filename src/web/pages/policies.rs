//! The admin page that lists the platform policies, each in words.

use askama::Template;
use axum::response::Response;

use super::{Frame, PageContext, Section, filters};
use crate::{
    catalog::Requirement,
    crd::PolicyMatch,
    portal::{PolicyReport, Topic},
    web::problem::Result,
};

#[derive(Template)]
#[template(path = "admin/policies.html")]
struct PoliciesPage {
    frame: Frame,
    policies: Vec<PolicyReport>,
}

/// The lists that a policy's `match` gives, as (label, names).
fn matched(matches: &PolicyMatch) -> Vec<(&str, String)> {
    let PolicyMatch { stages, teams, categories, offerings } = matches;
    let lists = [("Stages", stages), ("Teams", teams), ("Categories", categories), ("Offerings", offerings)];
    lists.into_iter().filter_map(|(label, names)| Some((label, names.as_ref()?.join(", ")))).collect()
}

pub async fn list(ctx: PageContext) -> Result<Response> {
    let render = async |ctx: PageContext| {
        Ok(PoliciesPage {
            policies: ctx.policies(&ctx.actor).await?,
            frame: ctx.frame(Section::Admin).await?,
        }
        .render()?)
    };
    ctx.serve_live(Topic::AllTeams, render).await
}
