//! Decides which events cause a notice, and for whom. Call each function in the transaction that causes the event.

use std::collections::BTreeSet;

use sqlx::PgConnection;

use crate::{
    crd::Event,
    health::{Health, Verdict},
    model::{Actor, Request, ResourceId, Result, Share, State, WhoKind, approvals::Deciders},
    store::{
        audit::Action,
        notifications::{self, Audience, Decision, Item},
        requests, resources,
        signals::{self, ChangeSignal},
    },
};

pub async fn of_request(
    tx: &mut PgConnection,
    request: &Request,
    action: Action,
    actor: &Actor,
    remark: Option<&str>,
) -> Result<()> {
    for (event, audience, detail) in request_notices(request, action, actor, remark) {
        let is_for_policy = matches!(audience, Audience::Policy(_));
        let item = Item {
            offering: request.offering.clone(),
            name: request.name.clone(),
            stage: request.stage.clone(),
            resource_id: request.resource_id,
            // Someone with a share cannot see the request.
            request_id: (event != Event::Shared).then_some(request.id),
            detail,
            decision: (event == Event::Decided).then(|| decision_on(request)),
            changes: if is_for_policy { request.changes_in_words() } else { Vec::new() },
            monthly_cost: request.monthly_cost.filter(|_| is_for_policy),
        };
        add(tx, &request.team, event, &audience, &item).await?;
    }
    Ok(())
}

fn decision_on(request: &Request) -> Decision {
    match request.state {
        State::Queued if !request.withdrawn => Decision::Approved,
        State::Rejected => Decision::Rejected,
        State::Lapsed => Decision::Lapsed,
        _ => Decision::Cancelled,
    }
}

fn request_notices(
    request: &Request,
    action: Action,
    actor: &Actor,
    remark: Option<&str>,
) -> Vec<(Event, Audience, String)> {
    let by = &actor.who;
    let what = format!("request to {} it", request.verb());
    let remark = remark.map(|remark| format!(" {remark}")).unwrap_or_default();
    let requester = if request.requested_by.kind == WhoKind::System && request.person.is_none() {
        Audience::Team
    } else {
        Audience::Requester(request.person)
    };
    let with_policies = |event, audience, detail: String| {
        let policies: BTreeSet<_> =
            request.approvals.iter().filter_map(|approval| approval.policy.clone()).collect();
        let audiences = [audience].into_iter().chain(policies.into_iter().map(Audience::Policy));
        audiences.map(|audience| (event, audience, detail.clone())).collect::<Vec<_>>()
    };
    let mut notices = Vec::new();
    if action == Action::RequestBreakGlass {
        let groups = |for_members: bool| -> Vec<_> {
            let asked = request.approvals.iter().filter(|approval| approval.is_for_members() == for_members);
            asked.flat_map(|approval| approval.groups.clone()).collect()
        };
        let (anyone_in, mut members_in) = (groups(false), groups(true));
        members_in.retain(|group| !anyone_in.contains(group));
        let detail =
            format!("{by} broke the glass, and approved the {what} in the group's place. Reason:{remark}");
        let audiences = [(anyone_in, Audience::Groups as fn(_) -> _), (members_in, Audience::MembersIn)];
        let mut audiences = audiences
            .into_iter()
            .filter(|(groups, _)| !groups.is_empty())
            .map(|(groups, audience)| audience(groups));
        if let Some(first) = audiences.next() {
            notices = with_policies(Event::BreakGlass, first, detail.clone());
        }
        notices.extend(audiences.map(|audience| (Event::BreakGlass, audience, detail.clone())));
    }
    // A request with a pull request counts as cancelled when it is withdrawn, and not again when that has been closed.
    let is_cancellation =
        action == Action::RequestWithdrawn || (action == Action::RequestCancelled && !request.withdrawn);
    notices.push(match (action, request.state, &request.terms.share) {
        (
            Action::RequestSubmitted | Action::RequestChecked | Action::RequestRetried,
            State::AwaitingApproval,
            _,
        ) => {
            let reason = request.reason.as_ref().map(|reason| format!(" {reason}")).unwrap_or_default();
            let detail = format!("{} has submitted a {what}.{reason}", request.requested_by);
            return with_policies(Event::ApprovalNeeded, Audience::Deciders(Deciders::of(request)), detail);
        }
        (Action::RequestApproved | Action::RequestBreakGlass, State::Queued, _) => {
            (Event::Decided, requester, format!("{by} approved the {what}.{remark}"))
        }
        (_, State::Rejected, _) => (Event::Decided, requester, format!("{by} rejected the {what}.{remark}")),
        (_, State::Lapsed, _) => (Event::Decided, requester, format!("The {what} has lapsed.{remark}")),
        (Action::RequestFailed, ..) => (Event::Failed, requester, format!("The {what} failed.{remark}")),
        (_, State::Delivered, Some(Share { person, until })) => {
            let detail = format!(
                "{} has shared it with {} until {}.",
                request.requested_by,
                person.name,
                until.format("%F %R UTC")
            );
            (Event::Shared, Audience::Guest(person.id.into()), detail)
        }
        _ if is_cancellation && actor.person != request.person => {
            (Event::Decided, requester, format!("{by} cancelled the {what}.{remark}"))
        }
        _ => return notices,
    });
    notices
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

pub async fn of_resource_for(
    tx: &mut PgConnection,
    id: ResourceId,
    event: Event,
    audience: Audience,
    detail: &str,
) -> Result<()> {
    let resource = resources::get(tx, id).await?;
    if !resource.managed {
        return Ok(());
    }
    let item = Item {
        offering: resource.offering,
        name: resource.name,
        stage: resource.stage,
        resource_id: id,
        request_id: None,
        detail: detail.into(),
        decision: None,
        changes: Vec::new(),
        monthly_cost: None,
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
    // Trouble in one stage must not hide behind the same trouble in another.
    let cause = format!("{}{cause}", item.stage.as_deref().unwrap_or_default());
    notifications::add_notice(tx, team, event, &cause, audience, item).await?;
    Ok(signals::send(tx, ChangeSignal::Notices).await?)
}
