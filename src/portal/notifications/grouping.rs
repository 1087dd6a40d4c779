//! Groups notices into notifications, and decides who gets each.

use std::collections::HashMap;

use sqlx::PgConnection;

use crate::{
    crd::TeamSpec,
    model::{PersonId, Result},
    portal::Portal,
    store::{
        dispatches::{self, Receiver},
        notifications::{self, Audience, NoticeGroup, Recipients},
        signals::{self, ChangeSignal},
    },
};

/// The people who have got one notification so far, and whether each wants it by email.
struct Addressing<'a> {
    tx: &'a mut PgConnection,
    notification: i64,
    anyone: Recipients<'static>,
    reached: HashMap<PersonId, bool>,
}

impl Addressing<'_> {
    /// Returns whether that reached anyone.
    async fn add(&mut self, groups: Option<&[String]>, recipients: Recipients<'_>) -> Result<bool> {
        let groups: Option<Vec<_>> =
            groups.map(|groups| groups.iter().map(|group| group.trim().to_owned()).collect());
        let recipients = Recipients { groups: groups.as_deref(), ..recipients };
        let found = notifications::add_recipients(self.tx, self.notification, &recipients).await?;
        let has_reached = !found.is_empty();
        self.reached.extend(found);
        Ok(has_reached)
    }

    async fn address(
        &mut self,
        audience: &Audience,
        team: Option<&TeamSpec>,
        admins: &[String],
    ) -> Result<()> {
        let (members, anyone) = (team.map(TeamSpec::groups).unwrap_or_default(), self.anyone);
        let insiders = [&members[..], admins].concat();
        let guests = Recipients { are_guests: true, ..anyone };
        match audience {
            Audience::Team => _ = self.add(Some(&members), anyone).await?,
            Audience::Requester(None) | Audience::Policy(_) => {}
            Audience::Requester(only) => {
                _ = self.add(Some(&insiders), Recipients { only: *only, ..anyone }).await?
            }
            Audience::Owner(owner) => {
                if !self.add(Some(&insiders), Recipients { only: Some(*owner), ..anyone }).await? {
                    self.add(Some(&members), anyone).await?;
                }
            }
            Audience::Guest(guest) => _ = self.add(None, Recipients { only: Some(*guest), ..guests }).await?,
            Audience::Groups(groups) => _ = self.add(Some(groups), guests).await?,
            Audience::MembersIn(groups) => {
                _ = self.add(Some(groups), Recipients { within: Some(&insiders), ..anyone }).await?
            }
            Audience::Deciders(deciders) => {
                let approvers = team.map_or(&[][..], |team| &team.approvers);
                let others = Recipients { except: deciders.except, ..anyone };
                for groups in deciders.groups_to_notify(approvers, admins) {
                    let recipients = match deciders.groups.iter().find(|entry| entry.groups == groups) {
                        Some(entry) if entry.members_only => Recipients { within: Some(&insiders), ..others },
                        entry => Recipients { are_guests: entry.is_some(), ..others },
                    };
                    if !self.add(Some(groups), recipients).await? {
                        self.add(Some(admins), others).await?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Portal {
    /// Turns each complete group of notices into a notification, and queues its dispatches. Returns false if no
    /// notices were waiting.
    pub async fn group_notices(&self) -> Result<bool> {
        if !notifications::has_notices(&mut *self.db.acquire().await?).await? {
            return Ok(false);
        }
        let mut tx = self.db.begin().await?;
        for notices in notifications::take_notice_groups(&mut tx).await? {
            self.notify(&mut tx, notices).await?;
        }
        tx.commit().await?;
        Ok(true)
    }

    async fn notify(&self, tx: &mut PgConnection, notices: NoticeGroup) -> Result<()> {
        let catalog = self.catalog();
        let team = catalog.teams.get(&notices.team).map(|listing| &listing.team.spec);
        let mut receivers: Vec<_> = match &notices.audience.0 {
            Audience::Policy(name)
                if catalog.policy(name).is_none_or(|policy| policy.spec.webhook.is_none()) =>
            {
                return Ok(());
            }
            Audience::Policy(name) => vec![Receiver::PolicyWebhook(name)],
            _ => {
                let webhooks = team.iter().flat_map(|team| &team.webhooks);
                let wanted = webhooks.filter(|webhook| {
                    webhook.events.as_ref().is_none_or(|events| events.contains(&notices.event))
                });
                wanted.map(|webhook| Receiver::TeamWebhook(&webhook.name)).collect()
            }
        };
        let notification =
            notifications::insert(tx, &notices.team, notices.event, &notices.items, notices.count).await?;
        let anyone = Recipients {
            groups: None,
            within: None,
            are_guests: false,
            only: None,
            except: None,
            confirmed_within: self.settings.groups_max_age,
        };
        let mut addressing = Addressing { tx, notification, anyone, reached: HashMap::new() };
        addressing.address(&notices.audience, team, &self.settings.admin_groups).await?;
        let by_email =
            addressing.reached.into_iter().filter(|(_, wants)| *wants && self.settings.email.is_enabled());
        receivers.extend(by_email.map(|(person, _)| Receiver::Email(person)));
        for receiver in receivers {
            dispatches::insert(tx, notification, receiver).await?;
        }
        Ok(signals::send(tx, ChangeSignal::Team(notices.team)).await?)
    }
}
