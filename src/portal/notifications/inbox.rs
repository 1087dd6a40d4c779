//! A person's notifications in the portal, and their preferences.

use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    model::{Actor, Error, PersonId, RequestId, ResourceId, Result},
    portal::Portal,
    store::{
        Page, Window,
        audit::{Action, Subject},
        notifications::{self, Notification, Preferences},
    },
};

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PreferenceChange {
    pub email: Option<bool>,
    /// Marks the notifications up to this id as read.
    #[schema(minimum = 0)]
    pub read_up_to: Option<i64>,
}

impl Portal {
    pub async fn notifications(&self, actor: &Actor, window: Window<i64>) -> Result<Page<Notification>> {
        Ok(notifications::of(
            &mut *self.db.acquire().await?,
            reader(actor)?,
            actor.visible_teams().as_deref(),
            window,
        )
        .await?)
    }

    /// Marks what the actor has read by opening the page of a request, or without one that of the resource. `opened` is the
    /// notification whose link they followed.
    pub async fn mark_read(
        &self,
        actor: &Actor,
        opened: Option<i64>,
        resource: ResourceId,
        request: Option<RequestId>,
    ) -> Result<()> {
        let Some(person) = actor.as_person().filter(|_| actor.token.is_none()) else { return Ok(()) };
        let about = json!({"resource_id": resource, "request_id": request});
        Ok(notifications::mark_read(&mut *self.db.acquire().await?, person, opened, &about).await?)
    }

    pub async fn preferences(&self, actor: &Actor) -> Result<Preferences> {
        Ok(notifications::preferences(&mut *self.db.acquire().await?, reader(actor)?, None, None).await?)
    }

    pub async fn set_preferences(&self, actor: &Actor, change: &PreferenceChange) -> Result<Preferences> {
        actor.must_write()?;
        let mut tx = self.db.begin().await?;
        let updated =
            notifications::preferences(&mut tx, reader(actor)?, change.email, change.read_up_to).await?;
        self.record(&mut tx, actor, Action::PreferencesChanged, Subject::default(), json!(updated)).await?;
        tx.commit().await?;
        Ok(updated)
    }
}

/// A team token has no notifications of its own, and must not reach those of its creator.
fn reader(actor: &Actor) -> Result<PersonId> {
    actor.must_be_unlimited()?;
    actor
        .as_person()
        .ok_or_else(|| Error::Forbidden("Notifications are for people. Use a personal token.".into()))
}
