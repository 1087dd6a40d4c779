//! Pure: schemas to forms, and inputs to manifests.
//!
//! An `Offering` and the schemas of its kinds compile to a [`Blueprint`]. The blueprint checks a
//! requester's inputs and renders them into manifests. [`form`] carries inputs to and from HTML forms.

mod actions;
pub mod advice;
mod blueprint;
mod budget;
mod checks;
mod compile;
pub mod expr;
mod extract;
mod fields;
pub mod form;
pub mod formats;
pub mod guide;
mod inputs;
mod lifetime;
pub mod names;
mod policy;
mod references;
mod schema;
pub mod starter;
mod telling;
mod validate;
mod watching;
pub mod yaml;

use std::{collections::BTreeMap, sync::Arc};

pub use crate::values::{Path, Step, plain};
pub use actions::{Action, Deed};
pub use blueprint::{Blueprint, Circumstances};
pub use checks::judge_check;
pub use compile::{Kinds, Mistake};
pub use inputs::{Inputs, Picking};
pub use lifetime::Lifetime;
pub use policy::{Policy, Requirement};
pub use schema::{Schema, Shape, number};
pub use telling::{Excerpt, Note};
pub use validate::{FieldError, FieldErrorKind, Place};

use crate::crd::{Offering, Target, Team};

/// The offerings and teams, as last seen.
#[derive(Clone, Default)]
pub struct Catalog {
    pub offerings: BTreeMap<String, Listing>,
    pub teams: BTreeMap<String, TeamListing>,
    /// The names of the cluster's CRDs.
    pub definitions: std::collections::BTreeSet<String>,
    /// Those that no offering uses.
    pub unoffered: Vec<String>,
    /// Whether the cluster is keeping this up to date.
    pub is_current: bool,
    pub schemas: Kinds,
    /// What the kinds to watch are called in URLs.
    pub plurals: BTreeMap<Target, String>,
}

#[derive(Clone)]
pub struct Listing {
    pub name: String,
    pub offering: Arc<Offering>,
    /// Absent while there is a mistake in the offering, or the cluster has not yet given its schemas.
    pub blueprint: Option<Arc<Blueprint>>,
    /// Why it cannot be requested.
    pub problem: Option<Problem>,
}

#[derive(Clone)]
pub struct TeamListing {
    pub name: String,
    pub team: Arc<Team>,
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub reason: ProblemReason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
pub enum ProblemReason {
    Invalid,
    KindNotInstalled,
    RightsMissing,
    NamespaceMissing,
    NamespaceTaken,
}

impl ProblemReason {
    pub fn saying(self, message: impl Into<String>) -> Problem {
        Problem { reason: self, message: message.into() }
    }
}

impl Catalog {
    /// One that no cluster has been asked about yet.
    pub fn of(
        offerings: impl Iterator<Item = Arc<Offering>>,
        teams: impl Iterator<Item = Arc<Team>>,
    ) -> Self {
        let offerings = offerings.map(|offering| Listing {
            name: offering.metadata.name.clone().unwrap_or_default(),
            offering,
            blueprint: None,
            problem: None,
        });
        let teams = teams.map(|team| TeamListing {
            name: team.metadata.name.clone().unwrap_or_default(),
            team,
            problem: None,
        });
        Self {
            offerings: offerings.map(|listing| (listing.name.clone(), listing)).collect(),
            teams: teams.map(|listing| (listing.name.clone(), listing)).collect(),
            ..Self::default()
        }
    }
    /// The offerings and teams that may go to a cluster, before it has been asked about them.
    pub fn bare_for(&self, cluster: &str) -> Self {
        let offerings = self.offerings.values().map(|listing| listing.offering.clone());
        let teams = self.teams.values().map(|listing| listing.team.clone());
        Self::of(
            offerings.filter(|offering| offering.spec.may_go_to(cluster)),
            teams.filter(|team| team.spec.may_use(cluster)),
        )
    }

    pub fn blueprint(&self, offering: &str) -> Option<&Arc<Blueprint>> {
        self.offerings.get(offering)?.blueprint.as_ref()
    }

    /// The offering's title, or its name once it has left the catalog.
    pub fn offering_title<'a>(&'a self, name: &'a str) -> &'a str {
        self.offerings.get(name).map_or(name, |listing| &listing.offering.spec.title)
    }

    pub fn team_title<'a>(&'a self, name: &'a str) -> &'a str {
        self.teams.get(name).map_or(name, TeamListing::title)
    }
}

impl Listing {
    /// Whether all that it lacks is a CRD.
    pub fn is_waiting(&self) -> bool {
        self.problem.as_ref().is_some_and(|problem| problem.reason == ProblemReason::KindNotInstalled)
    }
}

impl TeamListing {
    pub fn title(&self) -> &str {
        self.team.spec.title.as_deref().unwrap_or(&self.name)
    }
}
