//! Holds expiry after the portal's database has been restored. The dump lacks every later extension and protection, so a
//! resource that it shows as due may not be.

use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    model::{Actor, Conflict, Result, Time},
    portal::Portal,
    store::{
        audit::{Action, Subject},
        lifetimes::{self, Expiring},
        signals::{self, ChangeSignal},
    },
};

const MAX_LISTED: i64 = 500;

#[derive(Default, Serialize, ToSchema)]
pub struct ExpiryHold {
    /// Null unless expiry is held.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub since: Option<Time>,
    /// While it is held: the 500 resources that expire first.
    pub expiring: Vec<Expiring>,
    /// While it is held: how many resources have a lifetime.
    pub total: i64,
}

impl Portal {
    pub async fn expiry_hold(&self, actor: &Actor) -> Result<ExpiryHold> {
        actor.must_see_everything()?;
        let db = &mut *self.db.acquire().await?;
        let Some(since) = lifetimes::held_since(db).await? else { return Ok(ExpiryHold::default()) };
        let (expiring, total) = lifetimes::expiring(db, MAX_LISTED).await?;
        Ok(ExpiryHold { since: Some(since), expiring, total })
    }

    pub async fn resume_expiry(&self, actor: &Actor) -> Result<()> {
        actor.must_administer()?;
        let mut tx = self.db.begin().await?;
        if !lifetimes::release_hold(&mut tx).await? {
            return Err(Conflict::WrongState.because("Expiry is not held."));
        }
        self.record(&mut tx, actor, Action::ExpiryResumed, Subject::default(), json!({})).await?;
        signals::send(&mut tx, ChangeSignal::Everything).await?;
        Ok(tx.commit().await?)
    }

    pub(super) async fn hold_expiry_if_restored(&self) -> Result<()> {
        let db = &mut *self.db.acquire().await?;
        if lifetimes::hold_if_restored(db, false).await? {
            tracing::warn!(
                "The database has been restored, so nothing expires until an admin resumes that under Platform"
            );
            signals::send(db, ChangeSignal::Everything).await?;
        }
        Ok(())
    }
}
