//! Pausing delivery during an incident, for everything or for an offering, a cluster or a stage. The SQL function `pauses_of` applies a pause.

use serde_json::json;

use crate::{
    catalog::{FieldError, names},
    model::{Actor, Error, Result, normalize_note, offering},
    portal::Portal,
    store::{
        audit::{Action, Subject},
        pauses::{self, Pause, Reach},
        signals::{self, ChangeSignal},
    },
};

#[derive(serde::Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = PauseOrder)]
pub struct PauseCommand {
    /// Left out: all offerings.
    pub offering: Option<String>,
    /// Left out: all clusters.
    pub cluster: Option<String>,
    /// Left out: all stages.
    pub stage: Option<String>,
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
        let catalog = self.catalog();
        let teams =
            || catalog.teams.values().filter(|team| actor.sees(&team.name)).map(|team| &team.team.spec);
        actor.sees_everything()
            || (pause.offering.as_ref().is_none_or(|name| offering::find(&catalog, actor, name).is_ok())
                && pause.cluster.as_ref().is_none_or(|name| teams().any(|team| team.may_use(name)))
                && pause.stage.as_ref().is_none_or(|name| teams().any(|team| team.stage(name).is_some())))
    }

    /// A mistyped name would give a pause that holds nothing.
    fn must_exist(&self, actor: &Actor, reach: Reach) -> Result<()> {
        let (catalog, clusters) = (self.catalog(), self.clusters.names());
        if let Some(name) = reach.offering {
            offering::find(&catalog, actor, name)?;
        }
        let clusters: Vec<_> = clusters.iter().map(String::as_str).collect();
        let stages = Vec::from_iter(catalog.stage_names());
        for (field, name, known) in [("cluster", reach.cluster, clusters), ("stage", reach.stage, stages)] {
            if let Some(name) = name.filter(|name| !known.contains(name)) {
                let message =
                    format!("There is no {field} \"{name:.100}\".{}", names::suggestion(name, known));
                return Err(FieldError::on(field, message).into());
            }
        }
        Ok(())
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
        let reach = Reach {
            offering: command.offering.as_deref(),
            cluster: command.cluster.as_deref(),
            stage: command.stage.as_deref(),
        };
        let reason = normalize_note("reason", command.reason.as_deref())?;
        let mut tx = self.db.begin().await?;
        if paused {
            self.must_exist(actor, reach)?;
            pauses::start(&mut tx, reach, &actor.who.name, reason.as_deref()).await?;
        } else if !pauses::end(&mut tx, reach).await? {
            return Err(Error::NotFound("pause"));
        }
        let action = if paused { Action::DeliveryPaused } else { Action::DeliveryResumed };
        self.record(
            &mut tx,
            actor,
            action,
            Subject { offering: reach.offering, stage: reach.stage, ..Subject::default() },
            json!({"reason": reason, "cluster": reach.cluster}),
        )
        .await?;
        signals::send(&mut tx, ChangeSignal::Everything).await?;
        tx.commit().await?;
        self.pauses(actor).await
    }
}
