//! API routes for tokens, people, delivery pauses, the hold on expiry and clusters.

use axum::{Json, http::StatusCode};

use super::{Paging, single_page};
use crate::{
    model::{PersonId, TokenId},
    portal::{CreateToken, ExpiryHold, IssuedToken, PauseCommand, PersonDetails},
    store::{
        Page,
        pauses::Pause,
        people::{Filter, Person},
        tokens::Token,
    },
    web::{
        extract::{Caller, Id, JsonBody, ListQuery, NoFilter},
        problem::Result,
    },
};

/// The caller's tokens and their teams'. Admins and auditors see all
#[utoipa::path(get, path = "/tokens", params(Paging), responses((status = 200, description = "Newest first", body = Page<Token>)))]
pub async fn list_tokens(
    caller: Caller,
    ListQuery(NoFilter {}, window): ListQuery<NoFilter, TokenId>,
) -> Result<Json<Page<Token>>> {
    Ok(Json(caller.tokens(&caller.actor, window).await?))
}

/// Create a token. This takes a session's cookie, since a token cannot create tokens
#[utoipa::path(post, path = "/tokens", request_body = CreateToken, responses((status = 201, description = "The token, with its secret", body = IssuedToken)))]
pub async fn create_token(
    caller: Caller,
    JsonBody(body, _): JsonBody<CreateToken>,
) -> Result<(StatusCode, Json<IssuedToken>)> {
    Ok((StatusCode::CREATED, Json(caller.create_token(&caller.actor, &body).await?)))
}

/// Revoke a token
#[utoipa::path(delete, path = "/tokens/{id}", params(("id" = TokenId, Path)), responses((status = 200, description = "The token", body = Token)))]
pub async fn revoke_token(caller: Caller, Id(id): Id<TokenId>) -> Result<Json<Token>> {
    Ok(Json(caller.revoke_token(&caller.actor, id).await?))
}

/// Everyone who has signed in, for admins and auditors
#[utoipa::path(get, path = "/people", params(Filter, Paging), responses((status = 200, description = "Newest first", body = Page<Person>)))]
pub async fn list_people(
    caller: Caller,
    ListQuery(filter, window): ListQuery<Filter, PersonId>,
) -> Result<Json<Page<Person>>> {
    Ok(Json(caller.people(&caller.actor, &filter, window).await?))
}

/// One person, with their tokens and the credentials that they have read
#[utoipa::path(get, path = "/people/{id}", params(("id" = PersonId, Path)), responses((status = 200, description = "The person", body = PersonDetails)))]
pub async fn get_person(caller: Caller, Id(id): Id<PersonId>) -> Result<Json<PersonDetails>> {
    Ok(Json(caller.person(&caller.actor, id).await?))
}

/// End a person's sessions, personal tokens and open requests, and bar them from signing in
#[utoipa::path(post, path = "/people/{id}/offboard", params(("id" = PersonId, Path)), responses((status = 200, description = "What they leave behind", body = PersonDetails)))]
pub async fn offboard(caller: Caller, Id(id): Id<PersonId>) -> Result<Json<PersonDetails>> {
    Ok(Json(caller.offboard(&caller.actor, id).await?))
}

/// Let an offboarded person sign in again
#[utoipa::path(post, path = "/people/{id}/reinstate", params(("id" = PersonId, Path)), responses((status = 200, description = "The person", body = PersonDetails)))]
pub async fn reinstate(caller: Caller, Id(id): Id<PersonId>) -> Result<Json<PersonDetails>> {
    Ok(Json(caller.reinstate(&caller.actor, id).await?))
}

/// What delivery is paused for
#[utoipa::path(get, path = "/pauses", responses((status = 200, description = "The pauses", body = Page<Pause>)))]
pub async fn list_pauses(caller: Caller) -> Result<Json<Page<Pause>>> {
    Ok(single_page(caller.pauses(&caller.actor).await?))
}

/// Pause delivery, for everything or for an offering, a cluster or a stage
#[utoipa::path(post, path = "/pauses", request_body = Option<PauseCommand>, responses((status = 200, description = "The pauses", body = Page<Pause>)))]
pub async fn pause(caller: Caller, JsonBody(body, _): JsonBody<PauseCommand>) -> Result<Json<Page<Pause>>> {
    Ok(single_page(caller.set_paused(&caller.actor, &body, true).await?))
}

/// End a pause
#[utoipa::path(post, path = "/pauses/resume", request_body = Option<PauseCommand>, responses((status = 200, description = "The pauses that are left", body = Page<Pause>)))]
pub async fn resume(caller: Caller, JsonBody(body, _): JsonBody<PauseCommand>) -> Result<Json<Page<Pause>>> {
    Ok(single_page(caller.set_paused(&caller.actor, &body, false).await?))
}

/// Whether expiry is held since the portal's database was restored, and what is due, for admins and auditors
#[utoipa::path(get, path = "/expiry", responses((status = 200, description = "The hold", body = ExpiryHold)))]
pub async fn get_expiry_hold(caller: Caller) -> Result<Json<ExpiryHold>> {
    Ok(Json(caller.expiry_hold(&caller.actor).await?))
}

/// Let resources expire again, for admins. Those that are due get a new warning first
#[utoipa::path(post, path = "/expiry/resume", responses((status = 200, description = "The hold, which has ended", body = ExpiryHold)))]
pub async fn resume_expiry(caller: Caller) -> Result<Json<ExpiryHold>> {
    caller.resume_expiry(&caller.actor).await?;
    get_expiry_hold(caller).await
}

/// The clusters, each with its version and offerings, for admins and auditors
#[utoipa::path(get, path = "/clusters", responses((status = 200, description = "By name", body = Page<crate::portal::ClusterReport>)))]
pub async fn list_clusters(caller: Caller) -> Result<Json<Page<crate::portal::ClusterReport>>> {
    Ok(single_page(caller.cluster_reports(&caller.actor)?))
}
