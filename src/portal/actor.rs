//! Who is acting, and what they may see and do.
//!
//! A member sees and manages their team's resources. An admin does so for every team. What an actor
//! may not see is not found, so that its existence does not show.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use uuid::Uuid;

use super::{Error, Result, Settings};
use crate::{
    catalog::Catalog,
    store::people::{Person, Who, WhoKind},
};

#[derive(Clone)]
pub struct Actor {
    pub who: Who,
    pub email: Option<String>,
    pub groups: Vec<String>,
    pub teams: BTreeMap<String, TeamRole>,
    pub admin: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, utoipa::ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TeamRole {
    Member,
    Approver,
}

impl Actor {
    /// Automat itself, as the author of what workers record.
    pub fn system() -> Self {
        let who = Who { id: Uuid::nil(), name: "Automat".into(), kind: WhoKind::System };
        Self { who, email: None, groups: Vec::new(), teams: BTreeMap::new(), admin: false }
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
            teams: teams.collect(),
            admin: in_any(&settings.admin_groups),
            who: Who { id: person.id.0, name: person.name, kind: WhoKind::Person },
            email: person.email,
            groups: person.groups,
        }
    }

    pub fn sees_everything(&self) -> bool {
        self.admin
    }

    pub fn sees(&self, team: &str) -> bool {
        self.sees_everything() || self.teams.contains_key(team)
    }

    pub fn acts_for(&self, team: &str) -> bool {
        self.admin || self.teams.contains_key(team)
    }

    /// The teams to hold a list to, or `None` for all.
    pub(super) fn visible_teams(&self) -> Option<Vec<String>> {
        (!self.sees_everything()).then(|| self.teams.keys().cloned().collect())
    }

    pub(super) fn must_see(&self, team: &str, what: &'static str) -> Result<()> {
        if self.sees(team) { Ok(()) } else { Err(Error::NotFound(what)) }
    }

    pub(super) fn must_act_for(&self, team: &str, what: &'static str) -> Result<()> {
        self.must_see(team, what)?;
        allow(self.acts_for(team), format!("Only members of team {team} can do this."))
    }

    pub(super) fn must_see_everything(&self) -> Result<()> {
        allow(self.sees_everything(), "Only platform admins can see this.")
    }

    /// The `requester` of expressions.
    pub(super) fn as_requester(&self) -> Value {
        json!({"id": self.who.id, "name": self.who.name, "kind": self.who.kind, "email": self.email.as_deref().unwrap_or_default(), "groups": self.groups})
    }
}

pub(super) fn allow(allowed: bool, otherwise: impl Into<String>) -> Result<()> {
    if allowed { Ok(()) } else { Err(Error::Forbidden(otherwise.into())) }
}
