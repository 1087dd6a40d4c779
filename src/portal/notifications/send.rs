//! From notices to people: in the portal, by email, and through webhooks.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    catalog::FieldError,
    cluster::secret_values,
    crd::{Event, Webhook},
    health::one_line,
    model::{Actor, DispatchId, Error, Result},
    notify::{Message, SendError, webhook},
    portal::Portal,
    store::{
        Page, Window,
        audit::{Action, Subject},
        dispatches::{self, Claimed, Dispatch, DispatchState},
        notifications::{self, Audience, Circle},
        people,
        signals::{self, ChangeSignal},
    },
};

/// With waits that triple from two seconds up to six hours, the last is about a day after the first.
const MOST_ATTEMPTS: i32 = 13;
const LONGEST_WAIT: Duration = Duration::from_hours(6);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = TestOrder)]
pub struct SendTest {
    /// With `webhook`. Left out: an email to the caller.
    pub team: Option<String>,
    pub webhook: Option<String>,
}

impl Portal {
    pub async fn dispatches(&self, actor: &Actor, window: Window<DispatchId>) -> Result<Page<Dispatch>> {
        actor.must_see_everything()?;
        Ok(dispatches::list(&mut *self.db.acquire().await?, None, window).await?)
    }

    pub async fn send_test(&self, actor: &Actor, order: &SendTest) -> Result<Dispatch> {
        actor.must_administer()?;
        let (team, webhook) = (order.team.as_deref().unwrap_or_default(), order.webhook.as_deref());
        match webhook {
            Some(name) if self.webhook(team, name).is_none() => {
                return Err(FieldError::on(
                    "webhook",
                    "That team has no such webhook. They are set in its Team.",
                )
                .into());
            }
            None if !self.settings.email.is_enabled() => {
                return Err(FieldError::on(
                    "webhook",
                    "Name a webhook, or set AUTOMAT_SMTP_URL to send email.",
                )
                .into());
            }
            _ => {}
        }
        let mut tx = self.db.begin().await?;
        let notification = notifications::insert(&mut tx, team, Event::Test, &[], 0).await?;
        let id =
            dispatches::insert(&mut tx, notification, webhook, actor.person.filter(|_| webhook.is_none()))
                .await?;
        self.record(
            &mut tx,
            actor,
            Action::NotificationTested,
            Subject { team: order.team.as_deref(), ..Subject::default() },
            json!({"webhook": webhook}),
        )
        .await?;
        signals::send(&mut tx, ChangeSignal::Notices).await?;
        let dispatch = dispatches::list(&mut tx, Some(id), Window::first(1))
            .await?
            .items
            .pop()
            .ok_or(Error::NotFound("dispatch"))?;
        tx.commit().await?;
        Ok(dispatch)
    }

    fn webhook(&self, team: &str, name: &str) -> Option<Webhook> {
        self.catalog()
            .teams
            .get(team)?
            .team
            .spec
            .webhooks
            .iter()
            .find(|webhook| webhook.name == name)
            .cloned()
    }

    /// Makes a notification of each burst that is over, and addresses it. True while more are to come.
    pub async fn gather_notices(&self) -> Result<bool> {
        if !notifications::are_waiting(&mut *self.db.acquire().await?).await? {
            return Ok(false);
        }
        let (mut tx, catalog) = (self.db.begin().await?, self.catalog());
        for burst in notifications::take_bursts(&mut tx).await? {
            let id =
                notifications::insert(&mut tx, &burst.team, burst.event, &burst.items, burst.count).await?;
            let (team, admins) = (
                catalog.teams.get(&burst.team).map(|listing| &listing.team.spec),
                &self.settings.admin_groups[..],
            );
            let (members, approvers) =
                team.map_or((&[][..], &[][..]), |team| (&team.members[..], &team.approvers[..]));
            let (groups, only, except) = match burst.audience.0 {
                Audience::Team => (vec![members, approvers], None, None),
                Audience::Requester(None) => (Vec::new(), None, None),
                Audience::Requester(person) => (vec![members, approvers, admins], person, None),
                Audience::Deciders(deciders) => {
                    (deciders.groups_to_notify(approvers, admins), None, deciders.except)
                }
            };
            let groups: Vec<_> = groups.concat().iter().map(|group| group.trim().to_owned()).collect();
            let circle =
                Circle { groups: &groups, only, except, confirmed_within: self.settings.groups_max_age };
            for person in notifications::address(&mut tx, id, &circle)
                .await?
                .into_iter()
                .filter(|_| self.settings.email.is_enabled())
            {
                dispatches::insert(&mut tx, id, None, Some(person)).await?;
            }
            for webhook in team
                .iter()
                .flat_map(|team| &team.webhooks)
                .filter(|webhook| webhook.events.as_ref().is_none_or(|events| events.contains(&burst.event)))
            {
                dispatches::insert(&mut tx, id, Some(&webhook.name), None).await?;
            }
            signals::send(&mut tx, ChangeSignal::Team(burst.team)).await?;
        }
        tx.commit().await?;
        Ok(true)
    }

    pub async fn claim_dispatches(&self) -> Result<Vec<Claimed>> {
        Ok(dispatches::claim(&mut *self.db.acquire().await?).await?)
    }

    pub async fn dispatch(&self, claimed: Claimed) -> Result<()> {
        let notification =
            notifications::get(&mut *self.db.acquire().await?, claimed.notification_id).await?;
        let message = Message { notification: &notification, portal_url: &self.settings.base_url() };
        let sent = match (&claimed.webhook, claimed.person_id) {
            (Some(name), _) => self.call_webhook(claimed.id, name, &message).await,
            (None, person) => {
                let person =
                    people::get(&mut *self.db.acquire().await?, person.ok_or(Error::NotFound("person"))?)
                        .await?;
                let address =
                    person.filter(|person| person.offboarded_at.is_none()).and_then(|person| person.email);
                self.settings.email.send(claimed.id, &address.unwrap_or_default(), &message).await
            }
        };
        let (state, outcome) = match sent {
            Ok(answer) => (DispatchState::Sent, answer),
            Err(SendError::Transient(why))
                if claimed.attempts < MOST_ATTEMPTS && notification.event != Event::Test =>
            {
                (DispatchState::Queued, why)
            }
            Err(SendError::Transient(why) | SendError::Permanent(why)) => (DispatchState::Failed, why),
        };
        let wait =
            Duration::from_secs(2 * 3u64.pow(claimed.attempts.clamp(1, MOST_ATTEMPTS).unsigned_abs() - 1))
                .min(LONGEST_WAIT);
        let mut db = self.db.acquire().await?;
        dispatches::conclude(&mut db, claimed.id, state, &one_line(&outcome), wait).await?;
        Ok(signals::send(&mut db, ChangeSignal::Team(notification.team)).await?)
    }

    async fn call_webhook(
        &self,
        id: DispatchId,
        name: &str,
        message: &Message<'_>,
    ) -> std::result::Result<String, SendError> {
        let hook = self
            .webhook(&message.notification.team, name)
            .ok_or_else(|| SendError::Permanent("The team no longer has this webhook.".into()))?;
        let namespace = &self.settings.namespace;
        let secret = self
            .own_secret(&hook.secret)
            .await
            .map_err(|error| SendError::Transient(format!("Its Secret cannot be read: {error}")))?;
        let secret = secret.ok_or_else(|| {
            SendError::Transient(format!("There is no Secret {} in the namespace {namespace}.", hook.secret))
        })?;
        webhook::send(id, hook.format, &secret_values(&secret), message).await
    }
}
