//! Whether a request is applied directly to its cluster, or delivered through Git.

use super::{
    Conflict, Effect, Failure, FailureCode, InGit, Operation, Placement, Plan, Request, Result, Role, State,
    Step,
};
use crate::{catalog::Catalog, crd::GitDestination};

/// Where a request is delivered. Each destination has its own concurrency limit, so a slow one delays no other.
#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    Cluster(String),
    /// Holds the repository's URL.
    Repository(String),
}

/// The Git destination that the offering declares, or else the stage, or else the team.
pub fn declared_git(catalog: &Catalog, offering: &str, place: &Placement) -> Option<GitDestination> {
    let of_offering =
        catalog.offerings.get(offering).and_then(|listing| listing.offering.spec.delivery.as_ref());
    let of_stage = place.stage(catalog).and_then(|stage| stage.delivery.as_ref());
    let of_team = catalog.teams.get(&place.team).and_then(|listing| listing.team.spec.delivery.as_ref());
    of_offering.or(of_stage).or(of_team)?.git.clone()
}

impl Plan {
    /// Sends the plan through Git if the resource is there already (`current`), or its offering or team says so.
    pub fn routed(mut self, catalog: &Catalog, current: Option<&InGit>) -> Result<Self> {
        // Git no longer has an object that is being deleted, so an action on it goes to the cluster.
        if self.steps.is_empty() || self.terms.while_deleting {
            return Ok(self);
        }
        // An action can plan a new resource, which does not follow the one that the action was run on.
        let current = if self.operation == Operation::Create {
            None
        } else {
            current.map(|git| git.destination.clone())
        };
        let destination = match (current, declared_git(catalog, &self.offering, &self.placement)) {
            // The files stay where they are, because the sync would keep applying the old ones.
            (Some(old), Some(new)) if old.url == new.url => {
                GitDestination { branch: old.branch, path: old.path, ..new }
            }
            (Some(old), _) => old,
            (None, Some(new)) if self.operation != Operation::Delete => new,
            (None, _) => return Ok(self),
        };
        let from_stage = self
            .terms
            .source_stage
            .as_ref()
            .map(|stage| format!("It cannot take data from the stage {stage}."));
        if let Some(why) = from_stage.or_else(|| self.steps.iter().find_map(unfit_for_git)) {
            return Err(Conflict::NotThroughGit.because(format!(
                "This resource is delivered through Git, where the portal only reads the cluster. {why}"
            )));
        }
        if destination.path.split('/').any(is_unsafe_segment) {
            return Err(Conflict::OfferingNotReady.because(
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

fn is_unsafe_segment(segment: &str) -> bool {
    segment == ".."
        || segment.eq_ignore_ascii_case(".git")
        || segment.contains(|c: char| c.is_control() || c == '\\')
}

fn unfit_for_git(step: &Step) -> Option<String> {
    let object = &step.object;
    match &step.effect {
        Effect::Generate { .. } => Some(format!(
            "It cannot generate the {object}, and no secret goes into Git. Ask the platform team to deliver this offering directly."
        )),
        Effect::StoreSecrets { .. } => {
            Some("It cannot take a secret input, since no secret goes into Git. Ask the platform team to deliver this offering directly.".into())
        }
        Effect::Create { .. } | Effect::Apply { .. } if object.kind.target.kind == "Secret" => {
            Some(format!("The {object} cannot be delivered, since no secret goes into Git."))
        }
        Effect::Create { .. } if step.role == Role::Product => Some(format!(
            "The sync would recreate {object} whenever it has gone, so this action cannot be run."
        )),
        Effect::Patch { .. } | Effect::Discard { .. } => Some(format!(
            "This action would bypass Git to change {object}. Only one that changes inputs can be run."
        )),
        _ => None,
    }
}

/// Fails a request that has done nothing yet, if its offering or team has moved to another repository since.
pub fn destination_changed(catalog: &Catalog, request: &Request) -> Option<Failure> {
    if request.state != State::Queued || request.steps_done > 0 || request.attempts > 1 {
        return None;
    }
    let declared = declared_git(catalog, &request.offering, &Placement::of_request(request))?;
    let has_changed = match &request.terms.git {
        Some(git) => request.operation == Operation::Create && git.destination.url != declared.url,
        None => {
            request.operation != Operation::Delete
                && !request.steps.is_empty()
                && !request.terms.while_deleting
        }
    };
    let message =
        format!("Since this was requested, delivery has moved to {}. Submit a new request.", declared.url);
    has_changed.then(|| FailureCode::DeliveryChanged.because(message))
}
