//! The home page: the catalog of offerings, grouped by category.

use std::collections::BTreeMap;

use askama::Template;
use axum::response::Response;

use super::{Frame, PageContext, Section, filters};
use crate::{catalog::Listing, model::Actor, web::problem::Result};

#[derive(Template)]
#[template(path = "catalog.html")]
struct CatalogPage {
    frame: Frame,
    groups: Vec<(String, Vec<Listing>)>,
    can_request: bool,
    /// Set if the demo's tour is shown: the shell-quoted path of the env file that its commands load.
    tour: Option<String>,
}

#[derive(Template)]
#[template(path = "no_team.html")]
struct NoTeamPage<'a> {
    frame: Frame,
    actor: &'a Actor,
    contact: &'a str,
}

pub async fn show(ctx: PageContext) -> Result<Response> {
    let topic = ctx.list_topic();
    let render = async |ctx: PageContext| {
        let frame = ctx.frame(Section::Catalog).await?;
        if ctx.actor.teams.is_empty() && !ctx.actor.sees_everything() {
            return Ok(NoTeamPage { frame, actor: &ctx.actor, contact: &ctx.settings.contact }.render()?);
        }
        let search = frame.query.get("q").to_lowercase();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for listing in
            ctx.offerings(&ctx.actor).into_iter().filter(|listing| matches_search(listing, &search))
        {
            // Offerings without a category come last.
            let category = listing.offering.spec.category.clone();
            groups.entry((category.is_none(), category.unwrap_or("Other".into()))).or_default().push(listing);
        }
        let groups = groups.into_iter().map(|((_, category), listings)| (category, listings)).collect();
        let can_request = ctx.teams(&ctx.actor).iter().any(|team| ctx.actor.acts_for(&team.name));
        let tour = ctx.app.settings.tour.as_deref().map(crate::values::shell_quote);
        Ok(CatalogPage { frame, groups, can_request, tour }.render()?)
    };
    ctx.serve_live(topic, render).await
}

fn matches_search(listing: &Listing, search: &str) -> bool {
    let spec = &listing.offering.spec;
    let texts = [
        Some(&listing.name),
        Some(&spec.title),
        spec.description.as_ref(),
        spec.category.as_ref(),
        Some(&spec.target.kind),
    ];
    search
        .split_whitespace()
        .all(|word| texts.iter().flatten().any(|text| text.to_lowercase().contains(word)))
}
