use std::collections::BTreeMap;

use askama::Template;
use axum::response::Response;

use super::{Frame, Section, Visit, filters};
use crate::{catalog::Listing, portal::Actor, web::problem::Result};

#[derive(Template)]
#[template(path = "catalog.html")]
struct CatalogPage {
    frame: Frame,
    groups: Vec<(String, Vec<Listing>)>,
    can_request: bool,
    /// The env file as a word for a shell.
    tour: Option<String>,
}

#[derive(Template)]
#[template(path = "no_team.html")]
struct NoTeamPage<'a> {
    frame: Frame,
    actor: &'a Actor,
    contact: &'a str,
}

pub async fn show(visit: Visit) -> Result<Response> {
    let topic = visit.list_topic();
    let render = async |visit: Visit| {
        let frame = visit.frame(Section::Catalog).await?;
        if visit.actor.teams.is_empty() && !visit.actor.sees_everything() {
            return Ok(NoTeamPage { frame, actor: &visit.actor, contact: &visit.settings.contact }.render()?);
        }
        let wanted = frame.query.get("q").to_lowercase();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for listing in visit.offerings(&visit.actor).into_iter().filter(|listing| matches(listing, &wanted)) {
            // Those without a category come last.
            let category = listing.offering.spec.category.clone();
            groups.entry((category.is_none(), category.unwrap_or("Other".into()))).or_default().push(listing);
        }
        let groups = groups.into_iter().map(|((_, category), listings)| (category, listings)).collect();
        let can_request = visit.teams(&visit.actor).iter().any(|team| visit.actor.acts_for(&team.name));
        let tour = visit.app.settings.tour.as_deref().map(crate::values::shell_word);
        Ok(CatalogPage { frame, groups, can_request, tour }.render()?)
    };
    visit.live(topic, render).await
}

fn matches(listing: &Listing, wanted: &str) -> bool {
    let spec = &listing.offering.spec;
    let texts = [
        Some(&listing.name),
        Some(&spec.title),
        spec.description.as_ref(),
        spec.category.as_ref(),
        Some(&spec.target.kind),
    ];
    wanted
        .split_whitespace()
        .all(|word| texts.iter().flatten().any(|text| text.to_lowercase().contains(word)))
}
