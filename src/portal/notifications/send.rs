//! Sends notifications by email and to webhooks.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    catalog::FieldError,
    cluster::secret_values,
    crd::{Event, WebhookReceiver},
    model::{Actor, DispatchId, Error, Result},
    notify::{Message, SendError, webhook},
    portal::Portal,
    store::{
        Page, Window,
        audit::{Action, Subject},
        dispatches::{self, ClaimedDispatch, Dispatch, DispatchState, Receiver},
        notifications, people,
        signals::{self, ChangeSignal},
    },
    values::one_line,
};

/// The delay triples from 2 seconds up to 6 hours, so the last attempt is about a day after the first.
const MAX_ATTEMPTS: i32 = 13;
const MAX_RETRY_DELAY: Duration = Duration::from_hours(6);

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

    pub async fn send_test(&self, actor: &Actor, command: &SendTest) -> Result<Dispatch> {
        actor.must_administer()?;
        let team = command.team.as_deref().unwrap_or_default();
        let webhook = command.webhook.as_deref();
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
        let receiver = webhook.map(Receiver::TeamWebhook).or(actor.person.map(Receiver::Email));
        let id =
            dispatches::insert(&mut tx, notification, receiver.ok_or(Error::NotFound("person"))?).await?;
        self.record(
            &mut tx,
            actor,
            Action::NotificationTested,
            Subject { team: command.team.as_deref(), ..Subject::default() },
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

    fn webhook(&self, team: &str, name: &str) -> Option<WebhookReceiver> {
        self.catalog()
            .teams
            .get(team)?
            .team
            .spec
            .webhooks
            .iter()
            .find(|webhook| webhook.name == name)
            .map(|webhook| webhook.receiver.clone())
    }

    pub async fn claim_dispatches(&self) -> Result<Vec<ClaimedDispatch>> {
        Ok(dispatches::claim(&mut *self.db.acquire().await?).await?)
    }

    pub async fn dispatch(&self, claimed: ClaimedDispatch) -> Result<()> {
        let notification =
            notifications::get(&mut *self.db.acquire().await?, claimed.notification_id).await?;
        let message = Message {
            notification: &notification,
            portal_url: &self.settings.base_url(),
            currency: &self.settings.currency,
        };
        let sent = match (&claimed.webhook, &claimed.policy, claimed.person_id) {
            (Some(name), ..) => {
                self.call_webhook(claimed.id, self.webhook(&notification.team, name), &message).await
            }
            (_, Some(policy), _) => {
                let hook = self.catalog().policy(policy).and_then(|policy| policy.spec.webhook.clone());
                self.call_webhook(claimed.id, hook, &message).await
            }
            (.., person) => {
                let person =
                    people::get(&mut *self.db.acquire().await?, person.ok_or(Error::NotFound("person"))?)
                        .await?;
                let address =
                    person.filter(|person| person.offboarded_at.is_none()).and_then(|person| person.email);
                self.settings.email.send(claimed.id, &address.unwrap_or_default(), &message).await
            }
        };
        let (state, outcome) = match sent {
            Ok(response) => (DispatchState::Sent, response),
            Err(SendError::Transient(cause))
                if claimed.attempts < MAX_ATTEMPTS && notification.event != Event::Test =>
            {
                (DispatchState::Queued, cause)
            }
            Err(SendError::Transient(cause) | SendError::Permanent(cause)) => (DispatchState::Failed, cause),
        };
        let retry_in =
            Duration::from_secs(2 * 3u64.pow(claimed.attempts.clamp(1, MAX_ATTEMPTS).unsigned_abs() - 1))
                .min(MAX_RETRY_DELAY);
        let mut db = self.db.acquire().await?;
        dispatches::record_attempt(&mut db, claimed.id, state, &one_line(&outcome), retry_in).await?;
        Ok(signals::send(&mut db, ChangeSignal::Team(notification.team)).await?)
    }

    async fn call_webhook(
        &self,
        id: DispatchId,
        hook: Option<WebhookReceiver>,
        message: &Message<'_>,
    ) -> std::result::Result<String, SendError> {
        let hook = hook.ok_or_else(|| SendError::Permanent("This webhook no longer exists.".into()))?;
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
