//! What every page tells of, whatever it is about.

use super::{Actor, Portal, Result};
use crate::store::attention::{self, Attention};

impl Portal {
    pub async fn attention(&self, actor: &Actor) -> Result<Attention> {
        let (db, decider) = (&mut *self.db.acquire().await?, actor.as_decider());
        let mut attention =
            attention::of(db, actor.as_person().ok(), actor.visible_teams().as_deref(), decider.as_ref())
                .await?;
        attention.pauses.retain(|pause| self.concerns(actor, pause));
        Ok(attention)
    }
}
