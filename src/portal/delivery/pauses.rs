//! Pausing delivery during an incident, for one offering or for all. The SQL function `pauses_of` applies a pause.

use serde_json::json;

use crate::{
    model::{Actor, Error, Result, normalize_note, offering},
    portal::Portal,
    store::{
        audit::{Action, Subject},
        pauses::{self, Pause},
        signals::{self, ChangeSignal},
    },
};

#[derive(serde::Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = PauseOrder)]
pub struct PauseCommand {
    /// Left out: all offerings.
    pub offering: Option<String>,
    pub reason: Option<String>,
}

impl Portal {
    /// The pauses that the actor can see.
    pub async fn pauses(&self, actor: &Actor) -> Result<Vec<Pause>> {
        let mut pauses = pauses::all(&mut *self.db.acquire().await?).await?;
        pauses.retain(|pause| self.can_see_pause(actor, pause));
        Ok(pauses)
    }

    pub(in crate::portal) fn can_see_pause(&self, actor: &Actor, pause: &Pause) -> bool {
        actor.sees_everything()
            || pause.offering.as_ref().is_none_or(|name| offering::find(&self.catalog(), actor, name).is_ok())
    }

    /// Pauses or resumes delivery. During a pause, requests are still accepted and wait in the queue, and an attempt
    /// in progress finishes.
    pub async fn set_paused(
        &self,
        actor: &Actor,
        command: &PauseCommand,
        paused: bool,
    ) -> Result<Vec<Pause>> {
        actor.must_administer()?;
        let offering = command.offering.as_deref();
        let reason = normalize_note("reason", command.reason.as_deref())?;
        let mut tx = self.db.begin().await?;
        if paused {
            if let Some(name) = offering {
                offering::find(&self.catalog(), actor, name)?;
            }
            pauses::start(&mut tx, offering, &actor.who.name, reason.as_deref()).await?;
        } else if !pauses::end(&mut tx, offering).await? {
            return Err(Error::NotFound("pause"));
        }
        let action = if paused { Action::DeliveryPaused } else { Action::DeliveryResumed };
        self.record(
            &mut tx,
            actor,
            action,
            Subject { offering, ..Subject::default() },
            json!({"reason": reason}),
        )
        .await?;
        signals::send(&mut tx, ChangeSignal::Everything).await?;
        tx.commit().await?;
        self.pauses(actor).await
    }
}
