use askama::Template;
use axum::{
    http::StatusCode,
    response::{Redirect, Response},
};

use super::{Frame, Section, Visit, filters, visit::respond};
use crate::{
    portal::Departure,
    store::{
        Page, PersonId,
        people::{Filter, Person},
    },
    web::{
        extract::{Id, Listed},
        problem::Result,
    },
};

#[derive(Template)]
#[template(path = "admin/people.html")]
struct PeoplePage {
    frame: Frame,
    page: Page<Person>,
}

pub async fn list(visit: Visit, Listed(filter, window): Listed<Filter, PersonId>) -> Result<Response> {
    let page = visit.people(&visit.actor, &filter, window).await?;
    respond(StatusCode::OK, PeoplePage { frame: visit.frame(Section::Admin).await?, page })
}

#[derive(Template)]
#[template(path = "admin/person.html")]
struct PersonPage {
    frame: Frame,
    departure: Departure,
}

pub async fn show(visit: Visit, Id(id): Id<PersonId>) -> Result<Response> {
    let departure = visit.person(&visit.actor, id).await?;
    respond(StatusCode::OK, PersonPage { frame: visit.frame(Section::Admin).await?, departure })
}

pub async fn offboard(visit: Visit, Id(id): Id<PersonId>) -> Result<Redirect> {
    visit.offboard(&visit.actor, id).await?;
    Ok(visit.urls().person(&id).redirect())
}

pub async fn reinstate(visit: Visit, Id(id): Id<PersonId>) -> Result<Redirect> {
    visit.reinstate(&visit.actor, id).await?;
    Ok(visit.urls().person(&id).redirect())
}
