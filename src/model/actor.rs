//! Who is acting, and what they may see and do.
//!
//! A member sees and manages their team's resources, and an approver also decides on its requests. An admin does
//! all of that for every team, and an auditor only reads. `access` narrows this by stage. What an actor may not see is reported as not found, so
//! that its existence does not leak.

use std::{collections::BTreeMap, fmt, net::IpAddr, sync::Arc};

use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Error, PersonId, ResourceId, Result, TokenId, TokenLimits, allow, text_enum};
use crate::crd::Team;

#[derive(Clone)]
pub struct Actor {
    pub who: Who,
    /// The person, or the creator of the team token.
    pub person: Option<PersonId>,
    pub token: Option<TokenId>,
    pub scope: Scope,
    pub limits: TokenLimits,
    /// Set for a caller that a trust entry has accepted.
    pub workload: Option<Workload>,
    /// Who started the workload's job, as its token names them.
    pub triggered_by: Option<String>,
    /// The names by which a workload's token can name this person, in lowercase.
    pub aliases: Vec<String>,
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

#[derive(Clone)]
pub struct Workload {
    pub issuer: String,
    /// A stage that the entry names is open to it, whatever groups the stage lists.
    pub names_stages: bool,
}

/// The HTTP request in which someone acts.
#[derive(Clone, Copy)]
pub struct Origin {
    pub address: IpAddr,
    pub call: Uuid,
    /// The MCP tool that was called.
    pub tool: Option<&'static str>,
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
        /// A team's token, or a workload that the team trusts.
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
    /// For a workload, whose `name` is that of its trust entry: the subject of its token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
}

impl fmt::Display for Who {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.subject {
            Some(subject) => write!(out, "{} ({subject})", self.name),
            None => out.write_str(&self.name),
        }
    }
}

/// Whether a person's `own` groups include one that a Team or a setting lists, perhaps with spaces around it.
pub fn in_any_group<'a>(own: &[String], listed: impl IntoIterator<Item = &'a String>) -> bool {
    listed.into_iter().any(|group| own.iter().any(|own| own == group.trim()))
}

/// Whether the person with these aliases started a workload's job.
pub fn has_triggered(aliases: &[String], triggered_by: Option<&str>) -> bool {
    triggered_by.is_some_and(|name| aliases.contains(&name.to_lowercase()))
}

impl Actor {
    pub fn without_permissions(id: Uuid, name: &str, kind: WhoKind) -> Self {
        Self {
            who: Who { id, name: name.into(), kind, subject: None },
            person: None,
            token: None,
            scope: Scope::Write,
            limits: TokenLimits::default(),
            workload: None,
            triggered_by: None,
            aliases: Vec::new(),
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

    /// What a resource records as its creator. Each token is a creator of its own.
    pub fn creator_id(&self) -> Uuid {
        self.token.map_or(self.who.id, |token| token.0)
    }

    /// The creator to limit a list to, or `None` for any.
    pub fn only_creator(&self) -> Option<Uuid> {
        self.limits.own_only.then(|| self.creator_id())
    }

    /// Whether the actor is neither a workload nor a token with a limit of any kind.
    pub fn has_no_limits(&self) -> bool {
        self.workload.is_none() && self.limits == TokenLimits::default()
    }

    /// An admin's token with limits reaches every team within them, but overrides no rule.
    pub fn overrides_as_admin(&self) -> bool {
        self.admin && self.has_no_limits()
    }

    /// Guards all that is not about single resources, since limits could not be applied to it.
    pub fn must_be_unlimited(&self) -> Result<()> {
        allow(
            self.workload.is_none() && !self.limits.narrow_reach(),
            "This token works only with the resources within its limits, and with their requests.",
        )
    }

    /// A team token is in no group, although expressions see its creator's.
    pub fn is_in_any(&self, groups: &[String]) -> bool {
        self.as_person().is_some() && in_any_group(&self.groups, groups)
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

    /// The same actor, seeing only their own teams.
    pub fn as_member(&self) -> Self {
        Self { admin: false, auditor: false, shared: Vec::new(), ..self.clone() }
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
        allow(self.sees_everything(), "Only platform admins and auditors can see this.")?;
        self.must_be_unlimited()
    }

    pub fn must_administer(&self) -> Result<()> {
        self.must_write()?;
        allow(self.admin, "Only platform admins can do this.")?;
        self.must_be_unlimited()
    }

    /// The `requester` of expressions.
    pub fn as_requester(&self) -> Value {
        if let Some(requester) = &self.stands_in_for {
            return requester.clone();
        }
        json!({"id": self.who.id, "name": self.who.name, "kind": self.who.kind, "email": self.email.as_deref().unwrap_or_default(), "groups": self.groups})
    }
}
