//! Writing and reading the audit log.

use serde_json::Value;
use sqlx::PgConnection;

use super::{Actor, Portal, Result};
use crate::store::{
    Page, Window,
    audit::{self, Action, Entry, Filter, Subject},
    requests::Request,
    resources::Resource,
};

/// Call it in the transaction that makes the change.
pub(super) async fn record(
    tx: &mut PgConnection,
    actor: &Actor,
    action: Action,
    subject: Subject<'_>,
    detail: Value,
) -> Result<()> {
    Ok(audit::insert(tx, &actor.who, action, subject, &detail).await?)
}

impl<'a> From<&'a Request> for Subject<'a> {
    fn from(request: &'a Request) -> Self {
        let Request { team, offering, name, resource_id, id, .. } = request;
        Self {
            team: Some(team),
            offering: Some(offering),
            name: Some(name),
            resource: Some(*resource_id),
            request: Some(*id),
        }
    }
}

impl<'a> From<&'a Resource> for Subject<'a> {
    fn from(resource: &'a Resource) -> Self {
        let Resource { team, offering, name, id, .. } = resource;
        Self {
            team: Some(team),
            offering: Some(offering),
            name: Some(name),
            resource: Some(*id),
            request: None,
        }
    }
}

impl Portal {
    pub async fn audit(&self, actor: &Actor, filter: &Filter, window: Window<i64>) -> Result<Page<Entry>> {
        actor.must_see_everything()?;
        Ok(audit::list(&mut *self.db.acquire().await?, filter, window).await?)
    }
}
