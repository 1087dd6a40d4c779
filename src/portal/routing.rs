//! Whether a request goes straight to the cluster, or through Git.

use super::{Conflict, Plan, Portal, Result};
use crate::{
    crd::GitDestination,
    store::{
        objects,
        requests::{Failure, Operation, Request, State},
        steps::{Effect, InGit, Step},
    },
};

impl Plan {
    /// Sends the plan through Git if its resource is there already, or its offering or team says so.
    pub(super) fn routed(mut self, portal: &Portal, so_far: Option<&InGit>) -> Result<Self> {
        let declared = portal.declared_git(&self.subject.offering, &self.subject.team);
        // Its files stay where they are, or the sync would hold on to the old ones.
        let destination = match (
            so_far.filter(|_| self.operation != Operation::Create).map(|git| git.destination.clone()),
            declared,
        ) {
            (Some(old), Some(new)) if old.url == new.url => {
                Some(GitDestination { branch: old.branch, path: old.path, ..new })
            }
            (None, _) if self.operation == Operation::Delete => None,
            (old, new) => old.or(new),
        };
        let Some(destination) = destination.filter(|_| !self.steps.is_empty()) else { return Ok(self) };
        if let Some(why) = self.steps.iter().find_map(unfit_for_git) {
            return Err(Conflict::NotThroughGit.saying(format!(
                "This resource is delivered through Git, where the portal only reads the cluster. {why}"
            )));
        }
        if destination.path.split('/').any(|step| {
            step == ".."
                || step.eq_ignore_ascii_case(".git")
                || step.contains(|c: char| c.is_control() || c == '\\')
        }) {
            return Err(Conflict::OfferingNotReady.saying(
                "The path of its Git delivery leads outside the repository. Tell the platform team.",
            ));
        }
        self.terms.git = Some(InGit {
            destination,
            commit: None,
            commit_url: None,
            pull_request: None,
            pull_request_url: None,
        });
        Ok(self)
    }
}

fn unfit_for_git(step: &Step) -> Option<String> {
    let object = &step.object;
    match &step.effect {
        Effect::Generate { .. } => Some(format!(
            "It cannot generate the {object}, and no secret goes into Git. Ask the platform team to deliver this offering directly."
        )),
        Effect::Create { .. } | Effect::Apply { .. } if object.kind.target.kind == "Secret" => {
            Some(format!("The {object} cannot be delivered, since no secret goes into Git."))
        }
        Effect::Create { .. } if step.role == objects::Role::Product => Some(format!(
            "The sync would make {object} again whenever it has gone, so this action cannot be run."
        )),
        Effect::Patch { .. } | Effect::Discard { .. } => Some(format!(
            "This action would change {object} behind the sync's back. Only one that changes inputs can be run."
        )),
        _ => None,
    }
}

impl Portal {
    pub(super) fn declared_git(&self, offering: &str, team: &str) -> Option<GitDestination> {
        let catalog = self.catalog();
        let offered =
            catalog.offerings.get(offering).and_then(|listing| listing.offering.spec.delivery.as_ref());
        offered
            .or(catalog.teams.get(team).and_then(|listing| listing.team.spec.delivery.as_ref()))?
            .git
            .clone()
    }

    /// A request that has done nothing yet must not go a way that has been closed since it was made.
    pub(super) fn rerouting(&self, request: &Request) -> Option<Failure> {
        let declared = self.declared_git(&request.offering, &request.team)?;
        let is_astray = match &request.terms.git {
            Some(git) => request.operation == Operation::Create && git.destination.url != declared.url,
            None => request.operation != Operation::Delete && !request.steps.is_empty(),
        };
        (is_astray && request.state == State::Queued && request.steps_done == 0 && request.attempts <= 1)
            .then(|| Failure {
                code: "delivery_changed".into(),
                message: format!(
                    "Since this was requested, delivery has moved to {}. Make a new request.",
                    declared.url
                ),
            })
    }
}
