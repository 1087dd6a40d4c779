//! Lifetimes and protection. A resource has one or the other, never both.

use std::time::Duration;

use serde_json::json;
use sqlx::PgConnection;

use super::{Actor, Conflict, Error, Plan, Portal, Result, delete::deletion, revise::must_be_live, status};
use crate::{
    catalog::{FieldError, Lifetime},
    store::{
        self, ResourceId,
        audit::Action,
        lifetimes,
        requests::{self, Operation},
        resources::{self, Locked, Resource},
        steps::Terms,
        timeline,
    },
    values::{duration, exact_span},
};

/// What one click adds where the offering has no lifetime of its own.
const USUAL_EXTENSION: Duration = Duration::from_secs(86400);

impl Portal {
    /// Removing or breaking an offering does not lift its maximum.
    async fn lifetime_of(&self, offering: &str) -> Result<Lifetime> {
        let declared =
            self.last_seen_offering(offering).await?.and_then(|offering| offering.spec.lifetime.clone());
        Ok(declared.as_ref().map(Lifetime::of).unwrap_or_default())
    }

    /// Adds `by` to the end. Left out, it adds the usual lifetime, as far as the maximum allows.
    pub(super) async fn sketch_extension(&self, resource: &Resource, by: Option<&str>) -> Result<Plan> {
        let (lifetime, db) = (self.lifetime_of(&resource.offering).await?, &mut *self.db.acquire().await?);
        let wrong = |message| Error::from(FieldError::on("lifetime", message));
        let wanted = by.filter(|text| !text.trim().is_empty()).map(duration).transpose().map_err(wrong)?;
        let (now, end) = (store::now(db).await?, extendable(db, resource.id).await?);
        let mut new_end = end.max(now) + wanted.or(lifetime.usual).unwrap_or(USUAL_EXTENSION);
        if let Some(longest) = lifetime.longest.filter(|longest| new_end > now + *longest) {
            let room = (now + longest - end).to_std().unwrap_or_default();
            if wanted.is_some() || room.as_secs() < 60 {
                let left = if room.as_secs() < 60 {
                    "Try again nearer the end.".into()
                } else {
                    format!("You can add up to {}.", exact_span(room))
                };
                return Err(wrong(format!("The end can be at most {} away. {left}", exact_span(longest))));
            }
            new_end = now + longest;
        }
        Ok(Plan {
            terms: Terms { expires_at: Some(new_end), ..Terms::default() },
            ..Plan::on(resource, Operation::Extend)
        })
    }

    /// Protection ends a lifetime, which must not be a way round the offering's maximum.
    pub async fn can_be_protected(&self, resource: &Resource) -> Result<bool> {
        Ok(resource.expires_at.is_none() || self.lifetime_of(&resource.offering).await?.longest.is_none())
    }

    pub(super) async fn sketch_protection(&self, resource: &Resource, protected: bool) -> Result<Plan> {
        if protected {
            staying(&mut *self.db.acquire().await?, resource.id).await?;
            if !self.can_be_protected(resource).await? {
                return Err(Conflict::HasLifetime.saying(
                    "Its offering limits how long it lives, so it cannot be protected. Extend it instead.",
                ));
            }
        }
        must_be_live(resource.phase)?;
        Ok(Plan::on(resource, if protected { Operation::Protect } else { Operation::Unprotect }))
    }

    pub(super) async fn carry_out_at_once(&self, tx: &mut PgConnection, plan: &Plan) -> Result<()> {
        let id = plan.subject.id;
        if let Some(end) = plan.terms.expires_at {
            let end = extendable(tx, id).await?.max(end);
            return Ok(lifetimes::set_end(tx, id, end, self.settings.expiry_warning).await?);
        }
        if plan.operation == Operation::Protect {
            staying(tx, id).await?;
        }
        Ok(lifetimes::set_protected(tx, id, plan.operation == Operation::Protect).await?)
    }

    /// Counts the request's lifetime, if it has one, from now.
    pub(super) async fn begin_lifetime(
        &self,
        tx: &mut PgConnection,
        id: ResourceId,
        terms: &Terms,
    ) -> Result<()> {
        let Some(seconds) = terms.lifetime_seconds else { return Ok(()) };
        let end = store::now(tx).await? + Duration::from_secs(seconds);
        Ok(lifetimes::set_end(tx, id, end, self.settings.expiry_warning).await?)
    }

    /// Gives the warnings that are due, and asks for the deletion of what has run out.
    pub async fn attend_to_lifetimes(&self) -> Result<()> {
        lifetimes::begin_round(&mut *self.db.acquire().await?).await?;
        while self.warn_next().await? {}
        let mut after = None;
        loop {
            let overdue = lifetimes::overdue(&mut *self.db.acquire().await?, after).await?;
            for id in &overdue {
                self.expire(*id).await?;
            }
            let Some(last) = overdue.last() else { return Ok(()) };
            after = Some(*last);
        }
    }

    async fn warn_next(&self) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let Some((id, end)) = lifetimes::warn_next(&mut tx).await? else { return Ok(false) };
        let resource = resources::get(&mut tx, id).await?.ok_or(Error::NotFound("resource"))?;
        let warning =
            format!("It expires at {}, and is then deleted. Extend it to keep it.", end.format("%F %R UTC"));
        timeline::add(&mut tx, id, timeline::Kind::Expiry.saying(&warning)).await?;
        super::notices::of_resource(&mut tx, id, crate::crd::Event::Expiring, &warning).await?;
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
        let (mut tx, system) = (self.db.begin().await?, Actor::system());
        if !lifetimes::mark_expired(&mut tx, id).await? {
            return Ok(());
        }
        if let Some(open) = requests::latest(&mut tx, id).await?.filter(|latest| !latest.is_final) {
            let open = requests::lock(&mut tx, open.id).await?;
            // A delivery that is under way ends first.
            if !open.can_be_cancelled() {
                return Ok(());
            }
            if !self.withdraw(&mut tx, &system, &open, Some("The resource has expired.")).await?.is_final {
                // Its pull request is closed first.
                lifetimes::unmark_expired(&mut tx, id).await?;
                return Ok(tx.commit().await?);
            }
        }
        let resource = resources::get(&mut tx, id).await?.ok_or(Error::NotFound("resource"))?;
        let plan =
            Plan { reason: Some("Its lifetime has ended.".into()), ..deletion(&mut tx, &resource).await? };
        match self.store_in(&mut tx, &system, &plan.routed(self, resource.git.as_deref())?).await {
            // It stays for as long as it is in use, and its page says so.
            Err(Error::Conflict(Conflict::InUse, _)) => Ok(()),
            stored => Ok(stored.map(|_| tx.commit())?.await?),
        }
    }
}

/// Locks the resource, and refuses if expiry or a deletion has been first.
async fn staying(tx: &mut PgConnection, id: ResourceId) -> Result<Locked> {
    let resource = resources::lock(tx, id).await?;
    let is_going = requests::latest(tx, id)
        .await?
        .is_some_and(|latest| latest.operation == Operation::Delete && !latest.is_final);
    if resource.expired && (is_going || must_be_live(resource.phase).is_err()) {
        return Err(Conflict::Expired
            .saying("This came too late: the resource has expired, and is deleted. Request a new one."));
    }
    must_be_live(resource.phase)?;
    if is_going {
        Err(Conflict::OpenRequest.saying("There is an open request to delete it. Cancel that first."))
    } else {
        Ok(resource)
    }
}

async fn extendable(tx: &mut PgConnection, id: ResourceId) -> Result<store::Time> {
    staying(tx, id).await?.expires_at.ok_or_else(|| {
        Conflict::WrongState.saying("This resource has no lifetime, so it stays until it is deleted.")
    })
}
