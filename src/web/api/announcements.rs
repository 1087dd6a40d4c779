//! API routes for announcements.

use axum::{Json, http::StatusCode};

use super::single_page;
use crate::{
    model::AnnouncementId,
    portal::NewAnnouncement,
    store::{Page, announcements::Announcement},
    web::{
        extract::{Caller, Id, JsonBody},
        problem::Result,
    },
};

/// The announcements that show now. Admins and auditors also get those that have not started
#[utoipa::path(get, path = "/announcements", responses((status = 200, description = "By their start", body = Page<Announcement>)))]
pub async fn list_announcements(caller: Caller) -> Result<Json<Page<Announcement>>> {
    Ok(single_page(caller.announcements(&caller.actor).await?))
}

/// Show a message on every page for a time, for admins
#[utoipa::path(post, path = "/announcements", request_body = NewAnnouncement, responses((status = 201, description = "The announcement", body = Announcement)))]
pub async fn create_announcement(
    caller: Caller,
    JsonBody(body, _): JsonBody<NewAnnouncement>,
) -> Result<(StatusCode, Json<Announcement>)> {
    Ok((StatusCode::CREATED, Json(caller.announce(&caller.actor, &body).await?)))
}

/// Remove an announcement before its end, for admins
#[utoipa::path(delete, path = "/announcements/{id}", params(("id" = AnnouncementId, Path)), responses((status = 200, description = "The announcement that was removed", body = Announcement)))]
pub async fn remove_announcement(caller: Caller, Id(id): Id<AnnouncementId>) -> Result<Json<Announcement>> {
    Ok(Json(caller.remove_announcement(&caller.actor, id).await?))
}
