//! Who is acting, and what they may see and do.
//!
//! A member sees and manages their team's resources, and an approver also decides on its requests. An
//! admin does all of that for every team, and an auditor only looks. What an actor may not see is not
//! found, so that its existence does not show.

use std::{collections::BTreeMap, net::IpAddr};

use serde_json::{Value, json};
use uuid::Uuid;

use super::{Error, Result, Settings};
use crate::{
    catalog::Catalog,
    store::{
        PersonId, TokenId,
        people::{Person, Who, WhoKind},
        tokens::{Scope, Token},
    },
};

#[derive(Clone)]
pub struct Actor {
    pub who: Who,
    /// The person, or the maker of the team token.
    pub person: Option<PersonId>,
    pub token: Option<TokenId>,
    pub scope: Scope,
    pub email: Option<String>,
    pub groups: Vec<String>,
    pub groups_withheld: bool,
    pub teams: BTreeMap<String, TeamRole>,
    pub admin: bool,
    pub auditor: bool,
    pub origin: Option<Origin>,
}

/// The HTTP call in which someone acts.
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

impl Actor {
    fn without_rights(id: Uuid, name: &str, kind: WhoKind) -> Self {
        Self {
            who: Who { id, name: name.into(), kind },
            person: None,
            token: None,
            scope: Scope::Write,
            email: None,
            groups: Vec::new(),
            groups_withheld: false,
            teams: BTreeMap::new(),
            admin: false,
            auditor: false,
            origin: None,
        }
    }

    /// Automat itself, as the author of what workers record.
    pub(super) fn system() -> Self {
        Self::without_rights(Uuid::nil(), "Automat", WhoKind::System)
    }

    pub(super) fn stranger(origin: Origin) -> Self {
        Self { origin: Some(origin), ..Self::without_rights(Uuid::nil(), "Someone", WhoKind::Unknown) }
    }

    /// Roles are worked out on every call, so that an edited team takes effect at once.
    pub(super) fn of(person: Person, catalog: &Catalog, settings: &Settings) -> Self {
        let in_any = |groups: &[String]| {
            groups.iter().any(|group| person.groups.iter().any(|own| own == group.trim()))
        };
        let teams = catalog.teams.values().filter_map(|listing| {
            let spec = &listing.team.spec;
            let role = in_any(&spec.approvers)
                .then_some(TeamRole::Approver)
                .or(in_any(&spec.members).then_some(TeamRole::Member));
            Some((listing.name.clone(), role?))
        });
        Self {
            person: Some(person.id),
            teams: teams.collect(),
            admin: in_any(&settings.admin_groups),
            auditor: in_any(&settings.auditor_groups),
            email: person.email,
            groups: person.groups,
            groups_withheld: person.groups_withheld,
            ..Self::without_rights(person.id.0, &person.name, WhoKind::Person)
        }
    }

    /// A member of one team and nothing more, whatever its maker is. Expressions see the maker's groups,
    /// so that a token is no way round a rule about them.
    pub(super) fn of_team_token(token: &Token, team: &str, maker: Person, catalog: &Catalog) -> Self {
        let teams = catalog.teams.get(team).map(|_| (team.into(), TeamRole::Member)).into_iter().collect();
        Self {
            person: Some(token.maker_id),
            groups: token.groups.clone(),
            email: maker.email,
            teams,
            ..Self::without_rights(token.id.0, &format!("{} (team token)", token.name), WhoKind::Token)
        }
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

    /// The teams to hold a list to, or `None` for all.
    pub(super) fn visible_teams(&self) -> Option<Vec<String>> {
        (!self.sees_everything()).then(|| self.teams.keys().cloned().collect())
    }

    pub(super) fn must_see(&self, team: &str, what: &'static str) -> Result<()> {
        if self.sees(team) { Ok(()) } else { Err(Error::Hidden(what)) }
    }

    pub(super) fn must_write(&self) -> Result<()> {
        allow(self.scope == Scope::Write, "This token can only read. Use one with the write scope.")
    }

    pub(super) fn must_act_for(&self, team: &str, what: &'static str) -> Result<()> {
        self.must_see(team, what)?;
        self.must_write()?;
        allow(self.acts_for(team), format!("Only members of team {team} can do this."))
    }

    pub(super) fn must_see_everything(&self) -> Result<()> {
        allow(self.sees_everything(), "Only platform admins and auditors can see this.")
    }

    pub(super) fn must_administer(&self) -> Result<()> {
        self.must_write()?;
        allow(self.admin, "Only platform admins can do this.")
    }

    /// The `requester` of expressions.
    pub(super) fn as_requester(&self) -> Value {
        json!({"id": self.who.id, "name": self.who.name, "kind": self.who.kind, "email": self.email.as_deref().unwrap_or_default(), "groups": self.groups})
    }
}

pub(super) fn allow(allowed: bool, otherwise: impl Into<String>) -> Result<()> {
    if allowed { Ok(()) } else { Err(Error::Forbidden(otherwise.into())) }
}
