//! What an actor may do in one place of a team.
//!
//! | The place | Requests | Reads credentials and logs |
//! |---|---|---|
//! | The namespace of a team without stages | Every member | Every member |
//! | A stage | Its `requesters` | Its `credentialReaders` |
//! | Any other | Nobody | Nobody |
//!
//! An admin may do both everywhere. A team token has what every member has. A share adds the credentials of one resource.
//! A workload has what a team token has, or else the stages that its trust entry names. A token's limits narrow all of these.

use super::{Actor, Error, Operation, Placement, Request, Resource, Result, Scope, allow};
use crate::{
    catalog::{Catalog, Requirement},
    crd::{Stage, TeamSpec},
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Access {
    pub requests: bool,
    pub reads_credentials: bool,
}

impl Actor {
    pub fn with_team_objects(self, catalog: &Catalog) -> Self {
        // A limit on stages also applies to an admin, who is no member.
        let teams: Vec<_> = match self.limits.stages {
            Some(_) => catalog.teams.values().filter(|team| self.sees(&team.name)).collect(),
            None => self.teams.keys().filter_map(|name| catalog.teams.get(name)).collect(),
        };
        Self {
            team_objects: teams
                .into_iter()
                .map(|listing| (listing.name.clone(), listing.team.clone()))
                .collect(),
            ..self
        }
    }

    pub fn access(&self, place: &Placement) -> Access {
        if self.must_have_stage_of(place).is_err() {
            return Access::default();
        }
        let access = self.access_without_limits(place);
        Access { reads_credentials: access.reads_credentials && self.limits.credentials, ..access }
    }

    fn must_have_stage_of(&self, Placement { team, cluster, namespace }: &Placement) -> Result<()> {
        let stage = self.team_objects.get(team).and_then(|team| team.spec.stage_at(cluster, namespace));
        self.limits.must_cover_stage(stage.map(|stage| stage.name.as_str()))
    }

    fn access_without_limits(&self, place: &Placement) -> Access {
        let acts = self.acts_for(&place.team);
        let Some(team) = self.team_objects.get(&place.team).filter(|_| acts && !self.admin) else {
            return Access { requests: acts, reads_credentials: acts };
        };
        let Some(stage) = team.spec.stage_at(&place.cluster, &place.namespace) else {
            let is_own = team.spec.stages.is_empty() && place.namespace == team.spec.namespace;
            return Access { requests: is_own, reads_credentials: is_own };
        };
        Access {
            requests: self.is_among(stage.requesters.as_deref(), &team.spec),
            reads_credentials: self.is_among(stage.readers(), &team.spec),
        }
    }

    fn is_among(&self, groups: Option<&[String]>, team: &TeamSpec) -> bool {
        if self.as_person().is_some() {
            return groups.is_none_or(|groups| self.is_in_any(groups));
        }
        self.workload.as_ref().is_some_and(|workload| workload.names_stages)
            || team.includes_every_member(groups)
    }

    pub fn sees_resource(&self, resource: &Resource) -> bool {
        self.sees(&resource.team) || self.shared.contains(&resource.id)
    }

    /// The people in a group that must approve a request see that request, and nothing else of its team.
    pub fn sees_request(&self, request: &Request) -> bool {
        let is_asked =
            |approval: &Requirement| !approval.is_for_members() && self.is_in_any(&approval.groups);
        self.sees(&request.team) || request.approvals.iter().any(is_asked)
    }

    /// Whether a policy or an offering names one of the actor's groups as approvers.
    pub fn is_group_approver(&self, catalog: &Catalog) -> bool {
        let of_policies = catalog
            .policies
            .iter()
            .flat_map(|policy| &policy.spec.approvals)
            .map(|approval| &approval.agreement);
        let of_offerings =
            catalog.offerings.values().map(|listing| &listing.offering.spec).flat_map(|spec| {
                let of_actions = spec.actions.iter().flat_map(|action| &action.approvals);
                spec.approvals.iter().map(|approval| &approval.agreement).chain(of_actions)
            });
        of_policies.chain(of_offerings).any(|rule| self.is_in_any(&rule.groups))
    }

    pub fn reads_credentials_of(&self, resource: &Resource) -> bool {
        self.access(&Placement::of(resource)).reads_credentials
            || (self.scope == Scope::Write && self.limits.credentials && self.shared.contains(&resource.id))
    }

    /// Call this and the next two only for something that the actor can see, because the error names the team.
    pub fn must_be_able_to(&self, operation: Operation, place: &Placement) -> Result<()> {
        if operation == Operation::Share {
            self.must_read_credentials_in(place)
        } else {
            self.must_request_in(place)
        }
    }

    pub fn must_request_in(&self, place: &Placement) -> Result<()> {
        if self.access(place).requests {
            return Ok(());
        }
        self.refuse(place, "request and change resources", |stage| stage.requesters.as_deref())
    }

    pub fn must_read_credentials_in(&self, place: &Placement) -> Result<()> {
        if self.access(place).reads_credentials {
            return Ok(());
        }
        allow(
            self.limits.credentials,
            "This token may not read credentials, logs or another stage's backups.",
        )?;
        self.refuse(place, "read credentials, logs and backups", Stage::readers)
    }

    fn refuse(&self, place: &Placement, what: &str, allowed: fn(&Stage) -> Option<&[String]>) -> Result<()> {
        self.must_write()?;
        self.must_have_stage_of(place)?;
        let Placement { team, cluster, namespace } = place;
        let stage = self
            .team_objects
            .get(team)
            .filter(|_| self.acts_for(team))
            .map(|team| team.spec.stage_at(cluster, namespace));
        Err(Error::Forbidden(match stage {
            None => format!("Only members of team {team} can do this."),
            Some(None) => format!(
                "The namespace {namespace} on the cluster {cluster} is not one of team {team}'s stages, so only platform admins can {what} there."
            ),
            Some(Some(stage)) if self.workload.is_some() => format!(
                "This token cannot {what} in the stage {}, because not every member can, and its trust entry does not name the stage.",
                stage.name
            ),
            Some(Some(stage)) if self.as_person().is_none() => format!(
                "A team token cannot {what} in the stage {}, because not every member can. Use a personal token.",
                stage.name
            ),
            Some(Some(stage)) => {
                let who = match allowed(stage).unwrap_or_default() {
                    [] => "platform admins".into(),
                    groups => format!("the team's members in {}", groups.join(" or ")),
                };
                format!("Only {who} can {what} in the stage {}.", stage.name)
            }
        }))
    }
}
