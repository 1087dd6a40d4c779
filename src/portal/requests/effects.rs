//! What a request changes in Automat's own records: lifetimes, protection, shares, and where a resource was promoted from.

use std::time::Duration;

use sqlx::PgConnection;

use crate::{
    model::{Operation, ResourceId, Result, Terms},
    portal::Portal,
    store::{self, lifetimes, resources, revisions, shares},
};

impl Portal {
    /// Carries out an operation that has no steps in the cluster. Call it when the request is delivered.
    pub(super) async fn change_records(
        &self,
        tx: &mut PgConnection,
        operation: Operation,
        id: ResourceId,
        terms: &Terms,
    ) -> Result<()> {
        match (operation, &terms.share) {
            (Operation::Extend, _) => {
                // Another extension may have moved the end further since this one was planned.
                if let Some(end) = resources::lock(tx, id).await?.expires_at.max(terms.expires_at) {
                    lifetimes::set_end(tx, id, end, self.settings.expiry_warning).await?;
                }
            }
            (Operation::SetLifetime, _) => self.start_lifetime_or_protection(tx, id, terms).await?,
            (Operation::Protect, _) => lifetimes::set_protected(tx, id, true).await?,
            (Operation::Unprotect, _) => lifetimes::set_protected(tx, id, false).await?,
            (Operation::Share, Some(share)) => shares::put(tx, id, share).await?,
            (Operation::Update, _) if terms.unchanged => {
                if let Some(promotion) = &terms.promotion {
                    revisions::set_promoted_from(tx, id, promotion).await?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(in crate::portal) async fn start_lifetime_or_protection(
        &self,
        tx: &mut PgConnection,
        id: ResourceId,
        terms: &Terms,
    ) -> Result<()> {
        if terms.protected_by.is_some() {
            lifetimes::set_protected(tx, id, true).await?;
        } else if let Some(seconds) = terms.lifetime_seconds {
            let end = store::now(tx).await? + Duration::from_secs(seconds);
            lifetimes::set_end(tx, id, end, self.settings.expiry_warning).await?;
        }
        Ok(())
    }
}
