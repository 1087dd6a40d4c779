//! The page on which an admin schedules and removes announcements.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{Redirect, Response},
};

use super::{Frame, PageContext, Section, context::respond, filters};
use crate::{
    model::AnnouncementId,
    store::announcements::Announcement,
    web::{
        extract::{Fields, Id},
        problem::Result,
    },
};

#[derive(Template)]
#[template(path = "admin/announcements.html")]
struct ListPage {
    frame: Frame,
    announcements: Vec<Announcement>,
}

pub async fn list(ctx: PageContext) -> Result<Response> {
    ctx.actor.must_see_everything()?;
    let announcements = ctx.announcements(&ctx.actor).await?;
    respond(StatusCode::OK, ListPage { frame: ctx.frame(Section::Admin).await?, announcements })
}

pub async fn create(ctx: PageContext, form: Fields) -> Result<Redirect> {
    ctx.announce(&ctx.actor, &form.deserialize()?).await?;
    Ok(ctx.urls().announcements().redirect())
}

pub async fn remove(ctx: PageContext, Id(id): Id<AnnouncementId>) -> Result<Redirect> {
    ctx.remove_announcement(&ctx.actor, id).await?;
    Ok(ctx.urls().announcements().redirect())
}
