//! A person's notifications in the portal, and their preferences.

use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    model::{Actor, Error, PersonId, Result},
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
