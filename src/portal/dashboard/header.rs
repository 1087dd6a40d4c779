//! The pauses and counts in every page's header.

use crate::{
    model::{Actor, Result},
    portal::Portal,
    store::{
        header::{self, HeaderStatus},
        requests::Decider,
    },
};

impl Portal {
    pub async fn header_status(&self, actor: &Actor) -> Result<HeaderStatus> {
        let db = &mut *self.db.acquire().await?;
        let decider = Decider::of(actor);
        let mut status =
            header::of(db, actor.as_person(), actor.visible_teams().as_deref(), decider.as_ref()).await?;
        status.pauses.retain(|pause| self.can_see_pause(actor, pause));
        Ok(status)
    }
}
