//! Who is acting, and what they may see and do.
//!
//! A member sees and manages their team's resources, and an approver also decides on its requests. An admin does
//! all of that for every team, and an auditor only reads. `access` narrows this by stage. What an actor may not see is reported as not found, so
//! that its existence does not leak.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Error, PersonId, ResourceId, Result, TokenId, allow, text_enum};
use crate::crd::Team;

#[derive(Clone)]
pub struct Actor {
    pub who: Who,
    /// The person, or the creator of the team token.
    pub person: Option<PersonId>,
    pub token: Option<TokenId>,
    pub scope: Scope,
    pub email: Option<String>,
    pub groups: Vec<String>,
    pub groups_withheld: bool,
    pub teams: BTreeMap<String, TeamRole>,
    /// The Team of each of `teams`, which says where they may act.
    pub team_objects: BTreeMap<String, Arc<Team>>,
    /// The resources that are shared with the person now.
    pub shared: Vec<ResourceId>,
    pub admin: bool,
    pub auditor: bool,
    pub origin: Option<Origin>,
    /// The requester whom expressions see, while Automat submits a component's request in their place.
    pub stands_in_for: Option<Value>,
}

/// The HTTP request in which someone acts.
#[derive(Clone, Copy)]
pub struct Origin {
    pub address: IpAddr,
    pub call: Uuid,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, utoipa::ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TeamRole {
    Member,
    Approver,
}

text_enum! {
    #[derive(Default)]
    pub enum Scope {
        #[default]
        Read,
        Write,
    }
}

text_enum! {
    #[derive(strum::EnumString)]
    pub enum WhoKind {
        Person,
        /// A team's token.
        Token,
        /// Someone who did not get signed in.
        Unknown,
        /// Automat itself.
        System,
    }
}

/// Who did something.
#[derive(Clone, Debug, PartialEq, Serialize, utoipa::ToSchema)]
pub struct Who {
    pub id: Uuid,
    pub name: String,
    pub kind: WhoKind,
}

impl Actor {
    pub fn without_permissions(id: Uuid, name: &str, kind: WhoKind) -> Self {
        Self {
            who: Who { id, name: name.into(), kind },
            person: None,
            token: None,
            scope: Scope::Write,
            email: None,
            groups: Vec::new(),
            groups_withheld: false,
            teams: BTreeMap::new(),
            team_objects: BTreeMap::new(),
            shared: Vec::new(),
            admin: false,
            auditor: false,
            origin: None,
            stands_in_for: None,
        }
    }

    /// Automat itself, as the author of what workers record.
    pub fn system() -> Self {
        Self::without_permissions(Uuid::nil(), "Automat", WhoKind::System)
    }

    /// Automat, as it carries out a stack's request. The requester's permissions were checked with that request, and
    /// they may have left since. They still cannot decide on what follows from it.
    pub fn standing_in(requester: Value, person: Option<PersonId>) -> Self {
        Self { admin: true, person, stands_in_for: Some(requester), ..Self::system() }
    }

    /// A caller who has not signed in.
    pub fn anonymous(origin: Origin) -> Self {
        Self { origin: Some(origin), ..Self::without_permissions(Uuid::nil(), "Someone", WhoKind::Unknown) }
    }

    /// The person behind a session or a personal token. `None` for a team token, which must not act as its creator.
    pub fn as_person(&self) -> Option<PersonId> {
        self.person.filter(|person| person.0 == self.who.id)
    }

    /// A team token is in no group, although expressions see its creator's.
    pub fn is_in_any(&self, groups: &[String]) -> bool {
        self.as_person().is_some()
            && groups.iter().any(|group| self.groups.iter().any(|own| own == group.trim()))
    }

    pub fn sees_everything(&self) -> bool {
        self.admin || self.auditor
    }

    pub fn sees(&self, team: &str) -> bool {
        self.sees_everything() || self.teams.contains_key(team)
    }

    pub fn acts_for(&self, team: &str) -> bool {
        self.scope == Scope::Write && (self.admin || self.teams.contains_key(team))
    }

    pub fn approver_of(&self) -> Vec<String> {
        self.teams
            .iter()
            .filter(|(_, role)| **role == TeamRole::Approver)
            .map(|(team, _)| team.clone())
            .collect()
    }

    pub fn is_decider(&self) -> bool {
        self.admin || !self.approver_of().is_empty()
    }

    /// The teams to limit a list to, or `None` for all teams.
    pub fn visible_teams(&self) -> Option<Vec<String>> {
        (!self.sees_everything()).then(|| self.teams.keys().cloned().collect())
    }

    pub fn must_see(&self, team: &str, what: &'static str) -> Result<()> {
        if self.sees(team) { Ok(()) } else { Err(Error::Hidden(what)) }
    }

    pub fn must_write(&self) -> Result<()> {
        allow(self.scope == Scope::Write, "This token can only read. Use one with the write scope.")
    }

    pub fn must_act_for(&self, team: &str, what: &'static str) -> Result<()> {
        self.must_see(team, what)?;
        self.must_write()?;
        allow(self.acts_for(team), format!("Only members of team {team} can do this."))
    }

    pub fn must_see_everything(&self) -> Result<()> {
        allow(self.sees_everything(), "Only platform admins and auditors can see this.")
    }

    pub fn must_administer(&self) -> Result<()> {
        self.must_write()?;
        allow(self.admin, "Only platform admins can do this.")
    }

    /// The `requester` of expressions.
    pub fn as_requester(&self) -> Value {
        if let Some(requester) = &self.stands_in_for {
            return requester.clone();
        }
        json!({"id": self.who.id, "name": self.who.name, "kind": self.who.kind, "email": self.email.as_deref().unwrap_or_default(), "groups": self.groups})
    }
}
