//! Lets each sending of a form act once, on any replica. The first of its duplicates is handled, and the others wait for it.

use std::time::Duration;

use serde_json::json;

use crate::{
    model::{Actor, Result},
    portal::Portal,
    store::submissions::{self, Done},
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub enum Submission {
    /// Handle it, and then call [`Portal::end_submission`].
    First(Claim),
    Repeated(Done),
}

pub struct Claim(Vec<u8>);

impl Portal {
    /// `content` must hold a value that is unique to the page that the form is on.
    pub async fn begin_submission(
        &self,
        actor: &Actor,
        path: &str,
        content: &[(String, String)],
    ) -> Result<Submission> {
        // The hash is keyed, because the content can hold a secret input.
        let key = self.settings.audit_key.hash(json!(["submission", actor.who.id, path, content]));
        loop {
            let mut db = self.db.acquire().await?;
            if submissions::claim(&mut db, &key).await? {
                return Ok(Submission::First(Claim(key)));
            }
            if let Some(done) = submissions::find_done(&mut db, &key).await? {
                return Ok(Submission::Repeated(done));
            }
            drop(db);
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Without `done` the form had no effect, and may be sent again.
    pub async fn end_submission(&self, Claim(key): Claim, done: Option<Done>) -> Result<()> {
        let db = &mut *self.db.acquire().await?;
        match done {
            Some(done) => submissions::set_done(db, &key, &done).await?,
            None => submissions::release(db, &key).await?,
        }
        Ok(())
    }
}
