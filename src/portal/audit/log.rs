//! Writing and reading the audit log.

use serde_json::{Value, json};
use sqlx::PgConnection;

use crate::{
    model::{Actor, Conflict, Error, Request, Resource, Result},
    portal::{AuditKey, Portal},
    store::{
        Page, Window,
        audit::{self, Action, CallDetail, Entry, Filter, Subject, WorkloadDetail},
        requests, resources,
    },
};

impl AuditKey {
    pub(in crate::portal) async fn record(
        &self,
        tx: &mut PgConnection,
        actor: &Actor,
        action: Action,
        subject: Subject<'_>,
        mut detail: Value,
    ) -> Result<()> {
        if let (Value::Object(detail), Value::Object(of_call)) = (&mut detail, json!(call_detail(actor))) {
            detail.extend(of_call);
        }
        let (id, at) = audit::next_id_and_time(tx).await?;
        let mut entry = Entry {
            id,
            at,
            action: action.to_string(),
            actor: actor.who.clone(),
            team: subject.team.map(Into::into),
            stage: subject.stage.map(Into::into),
            offering: subject.offering.map(Into::into),
            name: subject.name.map(Into::into),
            resource_id: subject.resource,
            request_id: subject.request,
            source: actor.origin.map(|origin| origin.address.to_string()),
            call_id: actor.origin.map(|origin| origin.call),
            token_id: actor.token,
            detail: serde_json::value::to_raw_value(&detail).map_err(anyhow::Error::from)?,
            signature: Vec::new(),
        };
        entry.signature = self.sign(&entry);
        Ok(audit::insert(tx, &entry).await?)
    }
}

fn call_detail(actor: &Actor) -> CallDetail {
    let tool = actor.origin.and_then(|origin| origin.tool);
    let workload = actor.workload.as_ref().map(|workload| WorkloadDetail {
        issuer: workload.issuer.clone(),
        subject: actor.who.subject.clone().unwrap_or_default(),
        triggered_by: actor.triggered_by.clone(),
    });
    CallDetail { workload, via: tool.map(|_| "mcp".into()), tool: tool.map(Into::into) }
}

impl<'a> From<&'a Request> for Subject<'a> {
    fn from(request: &'a Request) -> Self {
        let Request { team, stage, offering, name, resource_id, id, .. } = request;
        Self {
            stage: stage.as_deref(),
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
        let Resource { team, stage, offering, name, id, .. } = resource;
        Self {
            stage: stage.as_deref(),
            team: Some(team),
            offering: Some(offering),
            name: Some(name),
            resource: Some(*id),
            request: None,
        }
    }
}

impl Portal {
    /// Writes an audit entry. Call it in the transaction that makes the change.
    pub(in crate::portal) async fn record(
        &self,
        tx: &mut PgConnection,
        actor: &Actor,
        action: Action,
        subject: Subject<'_>,
        detail: Value,
    ) -> Result<()> {
        self.settings.audit_key.record(tx, actor, action, subject, detail).await
    }

    /// Audits a refusal. A refusal changes nothing, so the entry needs no transaction.
    pub async fn record_refusal(
        &self,
        actor: &Actor,
        subject: Subject<'_>,
        attempt: &str,
        code: &str,
        why: &str,
    ) -> Result<()> {
        let detail = json!({"attempt": attempt, "code": code, "why": why});
        let db = &mut *self.db.acquire().await?;
        // Fill in the team, offering and name, so that the audit log's filters find the entry.
        if let Some(id) = subject.request
            && let Some(request) = requests::find(db, id).await?
        {
            return self.record(db, actor, Action::Refused, (&request).into(), detail).await;
        }
        if let Some(id) = subject.resource
            && let Some(resource) = resources::find(db, id).await?
        {
            return self.record(db, actor, Action::Refused, (&resource).into(), detail).await;
        }
        self.record(db, actor, Action::Refused, subject, detail).await
    }

    /// Audits `error` as a refusal if it says that the team's quota is exceeded.
    pub(in crate::portal) async fn record_quota_refusal(
        &self,
        actor: &Actor,
        subject: Subject<'_>,
        attempt: &str,
        error: &Error,
    ) -> Result<()> {
        match error {
            Error::Conflict(code @ Conflict::QuotaExceeded, why) => {
                self.record_refusal(actor, subject, attempt, code.into(), why).await
            }
            _ => Ok(()),
        }
    }

    pub async fn audit(&self, actor: &Actor, filter: &Filter, window: Window<i64>) -> Result<Page<Entry>> {
        actor.must_see_everything()?;
        Ok(audit::list(&mut *self.db.acquire().await?, filter, window).await?)
    }
}
