//! Decides which events cause a notice, and for whom. Call each function in the transaction that causes the event.

use sqlx::PgConnection;

use crate::{
    crd::Event,
    health::{Health, Verdict},
    model::{Request, ResourceId, Result, State, WhoKind, approvals::Deciders},
    store::{
        audit::Action,
        notifications::{self, Audience, Item},
        requests, resources,
        signals::{self, ChangeSignal},
    },
};

pub async fn of_request(
    tx: &mut PgConnection,
    request: &Request,
    action: Action,
    by: &str,
    remark: Option<&str>,
) -> Result<()> {
    let requester = if request.requested_by.kind == WhoKind::System {
        Audience::Team
    } else {
        Audience::Requester(request.person)
    };
    let what = format!("request to {} it", request.verb());
    let remark = remark.map(|remark| format!(" {remark}")).unwrap_or_default();
    let (event, audience, detail) = match (action, request.state) {
        (
            Action::RequestSubmitted | Action::RequestChecked | Action::RequestRetried,
            State::AwaitingApproval,
        ) => {
            let audience = Audience::Deciders(Deciders::of(request));
            let reason = request.reason.as_ref().map(|reason| format!(" {reason}")).unwrap_or_default();
            (
                Event::ApprovalNeeded,
                audience,
                format!("{} has made a {what}.{reason}", request.requested_by.name),
            )
        }
        (Action::RequestApproved, State::Queued) => {
            (Event::Decided, requester, format!("{by} approved the {what}.{remark}"))
        }
        (_, State::Rejected) => (Event::Decided, requester, format!("{by} rejected the {what}.{remark}")),
        (_, State::Lapsed) => (Event::Decided, requester, format!("The {what} has lapsed.{remark}")),
        (Action::RequestFailed, _) => (Event::Failed, requester, format!("The {what} failed.{remark}")),
        _ => return Ok(()),
    };
    let item = Item {
        offering: request.offering.clone(),
        name: request.name.clone(),
        resource_id: request.resource_id,
        request_id: Some(request.id),
        detail,
    };
    add(tx, &request.team, event, &audience, &item).await
}

/// `is_first_ready` is true when a new or recreated object becomes healthy for the first time.
pub async fn of_health(
    tx: &mut PgConnection,
    id: ResourceId,
    verdict: &Verdict,
    is_first_ready: bool,
) -> Result<()> {
    let event = match verdict.health {
        Health::Failed => Event::Failed,
        Health::Degraded => Event::Degraded,
        Health::Missing => Event::Missing,
        health if health.is_healthy() => Event::Recovered,
        _ => return Ok(()),
    };
    let has_changed = resources::set_in_trouble(tx, id, event != Event::Recovered).await?;
    if is_first_ready {
        let latest = requests::latest(tx, id).await?;
        // The team was told that it was missing, and must not take a new object for the old one.
        if let Some(recreation) = latest.as_ref().filter(|request| request.is_recreation()) {
            let detail = format!("It was recreated as a new object. {}", recreation.terms.cautions.join(" "));
            return of_resource(tx, id, Event::Ready, detail.trim_end()).await;
        }
        let requester = latest.and_then(|request| request.person);
        of_resource_for(tx, id, Event::Ready, Audience::Requester(requester), &verdict.reason).await
    } else if has_changed || event != Event::Recovered {
        of_resource(tx, id, event, &verdict.reason).await
    } else {
        Ok(())
    }
}

pub async fn of_resource(tx: &mut PgConnection, id: ResourceId, event: Event, detail: &str) -> Result<()> {
    of_resource_for(tx, id, event, Audience::Team, detail).await
}

async fn of_resource_for(
    tx: &mut PgConnection,
    id: ResourceId,
    event: Event,
    audience: Audience,
    detail: &str,
) -> Result<()> {
    let Some(resource) = resources::get(tx, id).await?.filter(|resource| resource.managed) else {
        return Ok(());
    };
    let item = Item {
        offering: resource.offering,
        name: resource.name,
        resource_id: id,
        request_id: None,
        detail: detail.into(),
    };
    add(tx, &resource.team, event, &audience, &item).await
}

async fn add(
    tx: &mut PgConnection,
    team: &str,
    event: Event,
    audience: &Audience,
    item: &Item,
) -> Result<()> {
    // Notices are grouped by cause. Messages with the same cause differ only in names and numbers, so drop those.
    let words = item
        .detail
        .split_whitespace()
        .filter(|word| !word.contains(|c: char| c.is_ascii_digit()) && !word.contains(&item.name));
    let cause = if matches!(event, Event::Ready | Event::Recovered) {
        item.offering.clone()
    } else {
        words.collect()
    };
    notifications::add_notice(tx, team, event, &cause, audience, item).await?;
    Ok(signals::send(tx, ChangeSignal::Notices).await?)
}
