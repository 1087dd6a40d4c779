//! API routes for notifications, notification preferences, and the log of sent emails and webhooks.

use axum::{Json, http::StatusCode};

use super::Paging;
use crate::{
    model::DispatchId,
    portal::{PreferenceChange, SendTest},
    store::{
        Page,
        dispatches::Dispatch,
        notifications::{Notification, Preferences},
    },
    web::{
        extract::{Caller, JsonBody, ListQuery, NoFilter},
        problem::Result,
    },
};

/// The caller's notifications
#[utoipa::path(get, path = "/notifications", params(Paging), responses((status = 200, description = "Newest first", body = Page<Notification>)))]
pub async fn list_notifications(
    caller: Caller,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, i64>,
) -> Result<Json<Page<Notification>>> {
    Ok(Json(caller.notifications(&caller.actor, window).await?))
}

/// How the caller is notified
#[utoipa::path(get, path = "/me/preferences", responses((status = 200, description = "The preferences", body = Preferences)))]
pub async fn get_preferences(caller: Caller) -> Result<Json<Preferences>> {
    Ok(Json(caller.preferences(&caller.actor).await?))
}

/// Turn email on or off, or mark notifications as read
#[utoipa::path(patch, path = "/me/preferences", request_body = PreferenceChange, responses((status = 200, description = "The preferences", body = Preferences)))]
pub async fn change_preferences(
    caller: Caller,
    JsonBody(change, _): JsonBody<PreferenceChange>,
) -> Result<Json<Preferences>> {
    Ok(Json(caller.set_preferences(&caller.actor, &change).await?))
}

/// What was sent to webhooks and by email, with its outcome, for admins and auditors
#[utoipa::path(get, path = "/dispatches", params(Paging), responses((status = 200, description = "Newest first", body = Page<Dispatch>)))]
pub async fn list_dispatches(
    caller: Caller,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, DispatchId>,
) -> Result<Json<Page<Dispatch>>> {
    Ok(Json(caller.dispatches(&caller.actor, window).await?))
}

/// Send a test to a team's webhook, or by email to the caller
#[utoipa::path(post, path = "/dispatches", request_body = Option<SendTest>, responses((status = 202, description = "It is queued, and is tried once", body = Dispatch)))]
pub async fn send_test(
    caller: Caller,
    JsonBody(body, _): JsonBody<SendTest>,
) -> Result<(StatusCode, Json<Dispatch>)> {
    Ok((StatusCode::ACCEPTED, Json(caller.send_test(&caller.actor, &body).await?)))
}
