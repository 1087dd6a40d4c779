//! Warns that a resource's lifetime is about to end, and then requests its deletion. A finished run leaves Git the same way.

use serde_json::json;
use sqlx::PgConnection;

use crate::{
    crd::Event,
    model::{Actor, Conflict, Error, Plan, Resource, ResourceId, Result},
    portal::{
        Portal,
        notifications::notices,
        planning::Quota,
        resources::{lock_state, status},
    },
    store::{audit::Action, lifetimes, notifications::Audience, requests, resources, timeline},
};

impl Portal {
    /// Gives the warnings that are due, and requests the deletion of each resource that has expired.
    pub async fn enforce_lifetimes(&self) -> Result<()> {
        self.hold_expiry_if_restored().await?;
        lifetimes::begin_round(&mut *self.db.acquire().await?).await?;
        while self.warn_next().await? {}
        let mut after = None;
        loop {
            let overdue = lifetimes::overdue(&mut *self.db.acquire().await?, after).await?;
            let Some(last) = overdue.last() else { return Ok(()) };
            after = Some(*last);
            for id in overdue {
                // One resource that cannot be deleted must not keep the later ones from expiring.
                if let Err(error) = self.expire(id).await {
                    tracing::warn!("Could not expire the resource {id}: {error:#}");
                }
            }
        }
    }

    /// Returns false if no warning is due.
    async fn warn_next(&self) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let Some((id, end)) = lifetimes::warn_next(&mut tx).await? else { return Ok(false) };
        let resource = resources::get(&mut tx, id).await?;
        let warning =
            format!("It expires at {}, and is then deleted. Extend it to keep it.", end.format("%F %R UTC"));
        timeline::add(&mut tx, id, timeline::Kind::Expiry.entry(&warning)).await?;
        notices::of_resource(&mut tx, id, Event::Expiring, &warning).await?;
        self.record(
            &mut tx,
            &Actor::system(),
            Action::ResourceExpiring,
            (&resource).into(),
            json!({"expires_at": end}),
        )
        .await?;
        status::refresh(&mut tx, id).await?;
        tx.commit().await?;
        Ok(true)
    }

    async fn expire(&self, id: ResourceId) -> Result<()> {
        let system = Actor::system();
        let mut tx = self.db.begin().await?;
        if !lifetimes::mark_expired(&mut tx, id).await? {
            return Ok(());
        }
        if let Some(open) = requests::open(&mut tx, id).await?
            && !self.cancel_if_possible(&mut tx, &system, &open, "The resource has expired.").await?.is_final
        {
            // Its delivery has begun, or its pull request is still being closed. A later round tries again.
            lifetimes::unmark_expired(&mut tx, id).await?;
            return Ok(tx.commit().await?);
        }
        let resource = resources::get(&mut tx, id).await?;
        let plan = match self.plan_expiry(&mut tx, &resource).await {
            // The resource stays for as long as it is in use, and its page says so.
            Err(Error::Conflict(Conflict::InUse, _)) => return Ok(()),
            // Nobody can extend it while a policy's lifetime cannot be read.
            Err(Error::Conflict(Conflict::PolicyNotReady, _)) => return Ok(()),
            admitted => admitted?,
        };
        self.store_request(&mut tx, &system, &plan).await?;
        if resource.expiring {
            let owner = resource.owner.map_or(Audience::Team, |owner| Audience::Owner(owner.id.into()));
            notices::of_resource_for(
                &mut tx,
                id,
                Event::Expired,
                owner,
                "Its lifetime has ended, so it is being deleted.",
            )
            .await?;
        }
        Ok(tx.commit().await?)
    }

    async fn plan_expiry(&self, tx: &mut PgConnection, resource: &Resource) -> Result<Plan> {
        let system = Actor::system();
        let plan = self.plan_delete_with_components(tx, &system, resource, false).await?;
        let reason = if resource.expiring {
            "Its lifetime has ended."
        } else {
            "The run has ended. Its files leave Git, so that the sync does not run it again."
        };
        let plan = Plan { is_expiry: true, reason: Some(reason.into()), ..plan };
        let mut plan = plan.routed(&self.catalog(), resource.git.as_deref())?;
        let state = lock_state(tx, resource.id).await?;
        self.admit(tx, &system, &mut plan, Some(&state), Quota::Skip).await?;
        Ok(plan)
    }
}
