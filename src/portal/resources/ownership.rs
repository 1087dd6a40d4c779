//! Changes a resource's owner and labels, and lists and ends its shares. None of these is a request, because none touches
//! the cluster or gives anyone access.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sqlx::PgConnection;

use crate::{
    catalog::FieldError,
    model::{
        Actor, Conflict, Error, Labels, NamedPerson, PersonId, Phase, Placement, Resource, ResourceId,
        Result, Share, in_any_group, ownership::check_labels,
    },
    portal::Portal,
    store::{
        audit::Action,
        ownership,
        people::{self, Person},
        resources, shares,
        signals::{self, ChangeSignal},
        timeline,
    },
};

/// The one person whom `text` names: by `me`, an id, an email address or a name. `field` is where it was entered.
pub async fn find_person(db: &mut PgConnection, actor: &Actor, field: &str, text: &str) -> Result<Person> {
    let text = text.trim();
    let own_id = actor.who.id.to_string();
    let mut found = people::called(db, if text == "me" { &own_id } else { text }).await?.into_iter();
    let message = match (found.next(), found.next()) {
        (Some(person), None) => return Ok(person),
        (Some(_), Some(_)) => {
            format!("Several people are called \"{text}\". Give their email address or their id.")
        }
        (None, _) if text.is_empty() => "Enter a person's email address or name.".into(),
        (None, _) => format!(
            "Nobody who has signed in is called \"{text:.200}\". Check the spelling, or ask them to sign in once."
        ),
    };
    Err(FieldError::on(field, message).into())
}

impl Portal {
    pub async fn set_owner(&self, actor: &Actor, id: ResourceId, person: &str) -> Result<Resource> {
        self.resource_to_change(actor, id).await?;
        let mut tx = self.db.begin().await?;
        let person = find_person(&mut tx, actor, "owner", person).await?;
        let resource = lock_managed(&mut tx, id).await?;
        let of_team = self.catalog().teams.get(&resource.team).map(|listing| listing.team.spec.groups());
        let eligible = of_team.iter().flatten().chain(&self.settings.admin_groups);
        if !in_any_group(&person.groups, eligible) {
            let message = format!(
                "{} was not in team {} at their last sign-in. Choose a member.",
                person.name, resource.team
            );
            return Err(FieldError::on("owner", message).into());
        }
        let owner = NamedPerson { id: person.id.0, name: person.name };
        if resource.owner.as_deref() != Some(&owner) {
            ownership::set_owner(&mut tx, id, &owner).await?;
            let detail = json!({"before": resource.owner, "after": owner});
            let message = format!("{} owns it now.", owner.name);
            self.record_edit(&mut tx, actor, &resource, Action::OwnerChanged, &message, detail).await?;
        }
        tx.commit().await?;
        self.resource(actor, id).await
    }

    /// `None` removes a label. The labels that are not named stay.
    pub async fn change_labels(
        &self,
        actor: &Actor,
        id: ResourceId,
        patch: &BTreeMap<String, Option<String>>,
    ) -> Result<Resource> {
        self.resource_to_change(actor, id).await?;
        let mut tx = self.db.begin().await?;
        let resource = lock_managed(&mut tx, id).await?;
        let kept = resource.labels.0.clone().into_iter().filter(|(key, _)| !patch.contains_key(key));
        let labels: Labels =
            kept.chain(patch.iter().filter_map(|(key, value)| Some((key.clone(), value.clone()?)))).collect();
        check_labels(&labels)?;
        if labels != resource.labels.0 {
            ownership::set_labels(&mut tx, id, &labels).await?;
            let detail = json!({"before": resource.labels, "after": labels});
            self.record_edit(
                &mut tx,
                actor,
                &resource,
                Action::LabelsChanged,
                "Its labels were changed.",
                detail,
            )
            .await?;
        }
        tx.commit().await?;
        self.resource(actor, id).await
    }

    /// Someone outside the team sees only their own share.
    pub async fn shares(&self, actor: &Actor, resource: &Resource) -> Result<Vec<Share>> {
        let mut shares = shares::of(&mut *self.db.acquire().await?, resource.id).await?;
        shares.retain(|share| actor.sees(&resource.team) || share.person.id == actor.who.id);
        Ok(shares)
    }

    pub async fn unshare(&self, actor: &Actor, id: ResourceId, person: PersonId) -> Result<Vec<Share>> {
        let resource = self.resource(actor, id).await?;
        let place = Placement::of(&resource);
        if !actor.access(&place).requests {
            actor.must_read_credentials_in(&place)?;
        }
        let mut tx = self.db.begin().await?;
        resources::lock(&mut tx, id).await?;
        let mut left = shares::of(&mut tx, id).await?;
        let position =
            left.iter().position(|share| share.person.id == person.0).ok_or(Error::NotFound("share"))?;
        let ended = left.remove(position);
        shares::end(&mut tx, person, Some(id)).await?;
        let message = format!("It is no longer shared with {}.", ended.person.name);
        self.record_edit(&mut tx, actor, &resource, Action::ResourceUnshared, &message, json!(ended)).await?;
        tx.commit().await?;
        Ok(left)
    }

    async fn record_edit(
        &self,
        tx: &mut PgConnection,
        actor: &Actor,
        resource: &Resource,
        action: Action,
        message: &str,
        detail: Value,
    ) -> Result<()> {
        self.record(tx, actor, action, resource.into(), detail).await?;
        let by = actor.who.to_string();
        let entry = timeline::New { actor: Some(&by), ..timeline::Kind::Ownership.entry(message) };
        timeline::add(tx, resource.id, entry).await?;
        Ok(signals::send(tx, ChangeSignal::Resource { id: resource.id, team: resource.team.clone() }).await?)
    }
}

async fn lock_managed(tx: &mut PgConnection, id: ResourceId) -> Result<Resource> {
    resources::lock(tx, id).await?;
    let resource = resources::get(tx, id).await?;
    resource.must_be_managed()?;
    if let Some(stack) = resource.parent_id {
        return Err(Conflict::PartOfStack(stack)
            .because("A component has its stack's owner and labels. Change those on the stack instead."));
    }
    if resource.phase == Phase::Deleted {
        resource.phase.must_be_live()?;
    }
    Ok(resource)
}
