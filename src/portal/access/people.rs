//! Lists the people who have signed in, and offboards and reinstates them.

use serde_json::json;

use crate::{
    model::{Actor, Error, PersonId, Resource, Result, allow},
    portal::Portal,
    store::{
        Page, Window,
        audit::{self, Action, RevealedCredentials, Subject},
        people::{self, Filter, Person},
        requests, resources, sessions, shares,
        signals::{self, ChangeSignal},
        tokens::{self, Token},
    },
};

/// A person, and what they would leave behind.
#[derive(serde::Serialize, utoipa::ToSchema)]
#[schema(as = Departure)]
pub struct PersonDetails {
    #[serde(flatten)]
    pub person: Person,
    /// Their tokens that still work. After offboarding these are team tokens.
    pub tokens: Vec<Token>,
    /// The credentials that they have read, to rotate.
    pub credentials_read: Vec<RevealedCredentials>,
    /// The newest 200 resources that they own. `GET /resources?owner=ID` lists them all.
    pub owns: Vec<Resource>,
}

const MAX_OWNED: u16 = 200;

impl Portal {
    pub async fn people(
        &self,
        actor: &Actor,
        filter: &Filter,
        window: Window<PersonId>,
    ) -> Result<Page<Person>> {
        actor.must_see_everything()?;
        Ok(people::list(&mut *self.db.acquire().await?, filter, window).await?)
    }

    pub async fn person(&self, actor: &Actor, id: PersonId) -> Result<PersonDetails> {
        actor.must_see_everything()?;
        let mut db = self.db.acquire().await?;
        let owned = resources::Filter { owner: Some(id.to_string()), ..Default::default() };
        let mut owns: Vec<Resource> = Vec::new();
        // A page of large resources ends early.
        while let Some(limit) = MAX_OWNED.checked_sub(owns.len() as u16).filter(|left| *left > 0) {
            let page = resources::list(
                &mut db,
                actor,
                &owned,
                Window { after: owns.last().map(|last| last.id), limit },
            )
            .await?;
            owns.extend(page.items);
            if page.next.is_none() {
                break;
            }
        }
        Ok(PersonDetails {
            person: people::get(&mut db, id).await?.ok_or(Error::NotFound("person"))?,
            tokens: self.with_warnings(tokens::active_created_by(&mut db, id).await?),
            credentials_read: audit::credentials_read_by(&mut db, id).await?,
            owns,
        })
    }

    /// Ends a person's sessions, tokens, shares and open requests, and bars them from signing in.
    pub async fn offboard(&self, actor: &Actor, id: PersonId) -> Result<PersonDetails> {
        actor.must_administer()?;
        allow(actor.person != Some(id), "You cannot offboard yourself. Ask another admin.")?;
        let mut tx = self.db.begin().await?;
        let person = people::set_offboarded(&mut tx, id, true).await?.ok_or(Error::NotFound("person"))?;
        let sessions = sessions::end_all_of(&mut tx, id).await?;
        shares::end(&mut tx, id, None).await?;
        for token in tokens::active_created_by(&mut tx, id).await?.iter().filter(|token| token.team.is_none())
        {
            self.revoke_and_audit(&mut tx, actor, token).await?;
        }
        for request in requests::open_of(&mut tx, id).await? {
            self.cancel_if_possible(&mut tx, actor, &request, "The requester was offboarded.").await?;
        }
        let subject = Subject { name: Some(&person.name), ..Subject::default() };
        self.record(
            &mut tx,
            actor,
            Action::PersonOffboarded,
            subject,
            json!({"person": id, "sessions_ended": sessions}),
        )
        .await?;
        signals::send(&mut tx, ChangeSignal::Everything).await?;
        tx.commit().await?;
        self.person(actor, id).await
    }

    /// Lets an offboarded person sign in again. Their old tokens stay revoked.
    pub async fn reinstate(&self, actor: &Actor, id: PersonId) -> Result<PersonDetails> {
        actor.must_administer()?;
        let mut tx = self.db.begin().await?;
        let person = people::set_offboarded(&mut tx, id, false).await?.ok_or(Error::NotFound("person"))?;
        let subject = Subject { name: Some(&person.name), ..Subject::default() };
        self.record(&mut tx, actor, Action::PersonReinstated, subject, json!({"person": id})).await?;
        tx.commit().await?;
        self.person(actor, id).await
    }
}
