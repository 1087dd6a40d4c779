//! What every page tells of, whatever it is about.

use crate::{
    model::{Actor, Result},
    portal::Portal,
    store::{
        attention::{self, Attention},
        requests::Decider,
    },
};

impl Portal {
    pub async fn attention(&self, actor: &Actor) -> Result<Attention> {
        let (db, decider) = (&mut *self.db.acquire().await?, Decider::of(actor));
        let mut attention =
            attention::of(db, actor.as_person(), actor.visible_teams().as_deref(), decider.as_ref()).await?;
        attention.pauses.retain(|pause| self.concerns(actor, pause));
        Ok(attention)
    }
}
