//! What an actor may do in one place of a team.
//!
//! | The place | Requests | Reads credentials and logs |
//! |---|---|---|
//! | The namespace of a team without stages | Every member | Every member |
//! | A stage | Its `requesters` | Its `credentialReaders` |
//! | Any other | Nobody | Nobody |
//!
//! An admin may do both everywhere. A team token has what every member has. A share adds the credentials of one resource.

use super::{Actor, Error, Operation, Placement, Request, Resource, Result, Scope};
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
        let own = self.teams.keys().filter_map(|name| catalog.teams.get(name));
        Self {
            team_objects: own.map(|listing| (listing.name.clone(), listing.team.clone())).collect(),
            ..self
        }
    }

    pub fn access(&self, place: &Placement) -> Access {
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
        groups.is_none_or(|groups| match self.as_person() {
            Some(_) => self.is_in_any(groups),
            None => !team.members.is_empty() && team.members.iter().all(|group| groups.contains(group)),
        })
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
            || (self.scope == Scope::Write && self.shared.contains(&resource.id))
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
        self.refuse(place, "read credentials, logs and backups", Stage::readers)
    }

    fn refuse(&self, place: &Placement, what: &str, allowed: fn(&Stage) -> Option<&[String]>) -> Result<()> {
        self.must_write()?;
        let Placement { team, cluster, namespace } = place;
        let stage = self.team_objects.get(team).map(|team| team.spec.stage_at(cluster, namespace));
        Err(Error::Forbidden(match stage {
            None => format!("Only members of team {team} can do this."),
            Some(None) => format!(
                "The namespace {namespace} on the cluster {cluster} is not one of team {team}'s stages, so only platform admins can {what} there."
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
