//! The home page: what needs this person's attention, what they own, and what they could request.

use askama::Template;
use axum::response::{IntoResponse, Response};

use super::{Frame, PageContext, Section, concerns::Concern, filters};
use crate::{
    catalog::Listing,
    model::{Actor, Request, estimate::Price},
    portal::{CatalogEntry, Home},
    web::{problem::Result, urls::Url},
};

const MAX_OFFERINGS: usize = 3;

#[derive(Template)]
#[template(path = "home.html")]
struct HomePage {
    frame: Frame,
    home: Home,
    /// The featured offerings, or else the first of the catalog.
    offerings: Vec<CatalogEntry>,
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

impl HomePage {
    fn concerns(&self) -> Vec<Concern> {
        let Self { frame, home, .. } = self;
        let to_decide = Concern {
            id: "to-decide",
            title: "Waiting for your approval",
            tone: "busy",
            total: frame.undecided,
            url: frame.urls.approvals(),
            examples: home.to_decide.iter().map(|request| frame.example_of_request(request)).collect(),
        };
        let mut concerns = frame.concerns(&home.attention);
        // The teams' waiting requests need no card of their own if this person decides all of them.
        let awaiting = &home.attention.awaiting;
        let is_to_decide = |request: &Request| home.to_decide.iter().any(|own| own.id == request.id);
        if awaiting.total == frame.undecided && awaiting.items.iter().all(is_to_decide) {
            concerns.retain(|concern| concern.id != "waiting");
        }
        if frame.actor.as_ref().is_some_and(|actor| actor.sees_everything() || !actor.shared.is_empty()) {
            for concern in &mut concerns {
                concern.url = concern.url.clone().query("own_teams", true);
            }
        }
        [to_decide].into_iter().chain(concerns).filter(|concern| concern.total > 0).collect()
    }

    fn owned_url(&self, stage: &Option<String>) -> Url {
        self.frame.urls.resources().query("owner", "me").queries(stage.as_deref().map(|name| ("stage", name)))
    }
}

pub async fn show(ctx: PageContext) -> Result<Response> {
    // `/?q=` is a released way to search the catalog.
    let search = ctx.query().get("q");
    if !search.is_empty() {
        return Ok(ctx.urls().catalog().query("q", search).redirect().into_response());
    }
    let topic = ctx.list_topic();
    let render = async |ctx: PageContext| {
        let frame = ctx.frame(Section::Home).await?;
        if ctx.actor.teams.is_empty() && !ctx.actor.sees_everything() {
            return Ok(NoTeamPage { frame, actor: &ctx.actor, contact: &ctx.settings.contact }.render()?);
        }
        let mut listings = ctx.offerings(&ctx.actor);
        listings.retain(Listing::is_available);
        if listings.iter().any(|listing| listing.offering.spec.featured) {
            listings.retain(|listing| listing.offering.spec.featured);
        }
        listings.truncate(MAX_OFFERINGS);
        let page = HomePage {
            frame,
            home: ctx.home(&ctx.actor).await?,
            offerings: ctx.catalog_entries(&ctx.actor, listings).await?,
            tour: ctx.app.settings.tour.as_deref().map(crate::values::shell_quote),
        };
        Ok(page.render()?)
    };
    ctx.serve_live(topic, render).await
}
