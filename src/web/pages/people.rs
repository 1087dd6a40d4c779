//! Admin pages for the people who have signed in, including offboarding.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{Redirect, Response},
};

use super::{Frame, PageContext, Section, context::respond, filters};
use crate::{
    model::PersonId,
    portal::PersonDetails,
    store::{
        Page,
        people::{Filter, Person},
    },
    web::{
        extract::{Id, ListQuery},
        problem::Result,
    },
};

#[derive(Template)]
#[template(path = "admin/people.html")]
struct PeoplePage {
    frame: Frame,
    page: Page<Person>,
}

pub async fn list(
    ctx: PageContext,
    ListQuery(filter, window): ListQuery<Filter, PersonId>,
) -> Result<Response> {
    let page = ctx.people(&ctx.actor, &filter, window).await?;
    respond(StatusCode::OK, PeoplePage { frame: ctx.frame(Section::Admin).await?, page })
}

#[derive(Template)]
#[template(path = "admin/person.html")]
struct PersonPage {
    frame: Frame,
    details: PersonDetails,
}

impl PersonPage {
    fn is_viewer(&self) -> bool {
        self.frame.actor.as_ref().is_some_and(|actor| actor.person == Some(self.details.person.id))
    }
}

pub async fn show(ctx: PageContext, Id(id): Id<PersonId>) -> Result<Response> {
    let details = ctx.person(&ctx.actor, id).await?;
    respond(StatusCode::OK, PersonPage { frame: ctx.frame(Section::Admin).await?, details })
}

pub async fn offboard(ctx: PageContext, Id(id): Id<PersonId>) -> Result<Redirect> {
    ctx.offboard(&ctx.actor, id).await?;
    Ok(ctx.urls().person(&id).redirect())
}

pub async fn reinstate(ctx: PageContext, Id(id): Id<PersonId>) -> Result<Redirect> {
    ctx.reinstate(&ctx.actor, id).await?;
    Ok(ctx.urls().person(&id).redirect())
}
