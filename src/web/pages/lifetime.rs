//! The buttons that keep a resource from being deleted: extend its lifetime, and protect it.

use axum::response::Redirect;

use super::{PageContext, requests::redirect_to_request};
use crate::{
    model::{ResourceCommand, ResourceId},
    web::{
        extract::{Fields, Id, idempotency_key},
        problem::Result,
    },
};

pub async fn extend(ctx: PageContext, Id(id): Id<ResourceId>, form: Fields) -> Result<Redirect> {
    // The expiry time that the page showed is the idempotency key, so that a double click extends only once.
    let key = match form.get("seen") {
        "" => None,
        shown_expiry => Some(idempotency_key(format!("POST {}", ctx.path()), shown_expiry, "")?),
    };
    ctx.submit(&ctx.actor, &ResourceCommand::Extend(None).on(id, None::<String>), key.as_ref()).await?;
    Ok(ctx.urls().resource(&id).redirect())
}

pub async fn protect(ctx: PageContext, Id(id): Id<ResourceId>, form: Fields) -> Result<Redirect> {
    let protected = form.get("protected") != "false";
    let request =
        ctx.submit(&ctx.actor, &ResourceCommand::Protect(protected).on(id, None::<String>), None).await?;
    Ok(if request.is_final {
        ctx.urls().resource(&id).redirect()
    } else {
        redirect_to_request(&ctx, request)
    })
}
