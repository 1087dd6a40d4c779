//! Turns schemas into forms, and a requester's inputs into manifests. This module does no I/O.
//!
//! An `Offering` and the schemas of its kinds compile to a [`Blueprint`]. The blueprint validates a
//! requester's inputs and renders them into manifests. [`form`] carries inputs to and from HTML forms.

mod actions;
mod blueprint;
mod budget;
mod checks;
mod compile;
mod context;
mod cron;
pub mod expr;
mod extract;
mod fields;
pub mod form;
pub mod formats;
pub mod guide;
mod health_rules;
pub mod immutable;
mod inputs;
mod lifetime;
pub mod lint;
pub mod names;
mod page_content;
mod pattern;
mod pattern_words;
mod platform_policy;
mod policy;
mod references;
mod renames;
mod requirement;
mod schema;
pub mod secrets;
pub mod stack;
mod stack_check;
pub mod starter;
#[cfg(test)]
mod tests;
pub mod trust;
mod unknown_names;
mod validate;
pub mod yaml;

use std::{collections::BTreeMap, sync::Arc};

pub use actions::{Action, RenderedAction};
pub use blueprint::Blueprint;
pub use checks::assess_check;
pub use compile::{Diagnostic, KindSchemas};
pub use context::ExprContext;
pub use extract::is_bookkeeping;
pub use inputs::{Inputs, PickField};
pub use lifetime::Lifetime;
pub use page_content::{Excerpt, Note, Related};
pub use platform_policy::PolicyListing;
pub use policy::Policy;
pub use requirement::{Approvers, Requirement};
pub use schema::{Schema, Shape, number};
pub use stack::Stack;
pub use validate::{FieldError, FieldErrorKind, Place};

use crate::crd::{Offering, OfferingSpec, Stage, Target, Team};

/// A snapshot of the offerings, teams and policies in one cluster.
#[derive(Clone, Default)]
pub struct Catalog {
    pub offerings: BTreeMap<String, Listing>,
    pub teams: BTreeMap<String, TeamListing>,
    /// By name. Only the local cluster's catalog has them.
    pub policies: Vec<Arc<PolicyListing>>,
    /// No team may use this namespace, because it holds the portal's own Secrets.
    pub own_namespace: String,
    /// Whether the portal can encrypt secret inputs.
    pub has_secret_key: bool,
    /// The names of the cluster's CRDs.
    pub crd_names: std::collections::BTreeSet<String>,
    /// The names of the CRDs that no offering uses.
    pub unoffered_crds: Vec<String>,
    /// Whether the watches that keep this snapshot up to date are running.
    pub is_current: bool,
    pub schemas: KindSchemas,
    /// The plural name of each kind to watch, as used in Kubernetes API paths.
    pub plurals: BTreeMap<Target, String>,
}

/// An offering, and the result of compiling it.
#[derive(Clone)]
pub struct Listing {
    pub name: String,
    pub offering: Arc<Offering>,
    /// `None` if the offering has errors, or if its schemas have not been read from the cluster yet.
    pub blueprint: Option<Arc<Blueprint>>,
    /// Why the offering cannot be requested.
    pub problem: Option<Problem>,
}

/// A team, and the reason why it cannot be used, if there is one.
#[derive(Clone)]
pub struct TeamListing {
    pub name: String,
    pub team: Arc<Team>,
    pub problem: Option<Problem>,
    pub trust: trust::TrustCache,
}

/// Why an offering, a team or a policy is not ready. It becomes the object's `Ready` condition.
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
    ClusterMissing,
    SecretKeyMissing,
}

impl ProblemReason {
    pub fn because(self, message: impl Into<String>) -> Problem {
        Problem { reason: self, message: message.into() }
    }
}

impl Problem {
    /// Whether the offering works although looking up this kind gave the problem.
    pub fn is_tolerated(&self, spec: &OfferingSpec, kind: &Target) -> bool {
        self.reason == ProblemReason::KindNotInstalled && spec.is_optional_kind(kind)
    }

    pub fn of_mistakes(mistakes: &[Diagnostic]) -> Self {
        ProblemReason::Invalid.because(mistakes.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
    }
}

impl Catalog {
    /// A catalog whose offerings are not compiled yet, and that has no schemas.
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
            trust: Default::default(),
        });
        Self {
            offerings: offerings.map(|listing| (listing.name.clone(), listing)).collect(),
            teams: teams.map(|listing| (listing.name.clone(), listing)).collect(),
            ..Self::default()
        }
    }
    /// An uncompiled catalog of the offerings and teams that are allowed on `cluster`.
    pub fn uncompiled_for(&self, cluster: &str) -> Self {
        let offerings = self.offerings.values().map(|listing| listing.offering.clone());
        let teams = self.teams.values().map(|listing| listing.team.clone());
        let catalog = Self::of(
            offerings.filter(|offering| offering.spec.allows_cluster(cluster)),
            teams.filter(|team| team.spec.may_use(cluster)),
        );
        Self { own_namespace: self.own_namespace.clone(), has_secret_key: self.has_secret_key, ..catalog }
    }

    /// The name of the team that owns each namespace on a cluster.
    pub fn namespace_owners(&self, cluster: &str) -> BTreeMap<&str, &str> {
        let mut claimants = BTreeMap::<_, Vec<_>>::new();
        for listing in self.teams.values() {
            for namespace in listing.team.spec.namespaces_on(cluster) {
                claimants.entry(namespace).or_default().push(&*listing.team);
            }
        }
        claimants.remove(self.own_namespace.as_str());
        let owner = |(namespace, teams)| {
            Some((namespace, Team::owner_of_namespace(cluster, namespace, teams)?.metadata.name.as_deref()?))
        };
        claimants.into_iter().filter_map(owner).collect()
    }

    pub fn owner_of(&self, cluster: &str, namespace: &str) -> Option<&TeamListing> {
        if namespace == self.own_namespace {
            return None;
        }
        let owner =
            Team::owner_of_namespace(cluster, namespace, self.teams.values().map(|listing| &*listing.team))?;
        self.teams.get(owner.metadata.name.as_ref()?)
    }

    /// Why the team cannot have a namespace that it claims.
    pub fn why_not_owned(&self, team: &str, cluster: &str, namespace: &str) -> Option<String> {
        match self.owner_of(cluster, namespace) {
            Some(owner) if owner.name == team => None,
            Some(owner) => Some(format!("The namespace {namespace} belongs to team {}.", owner.name)),
            None => Some(format!("The namespace {namespace} is Automat's own. Give the team another.")),
        }
    }

    pub fn stage(&self, team: &str, name: &str) -> Option<&Stage> {
        self.teams.get(team)?.team.spec.stage(name)
    }

    /// The names of all teams' stages, in the order in which they first appear.
    pub fn stage_names(&self) -> indexmap::IndexSet<&str> {
        self.teams
            .values()
            .flat_map(|listing| &listing.team.spec.stages)
            .map(|stage| stage.name.as_str())
            .collect()
    }

    pub fn policy(&self, name: &str) -> Option<&Arc<PolicyListing>> {
        self.policies.iter().find(|policy| policy.name == name)
    }

    pub fn blueprint(&self, offering: &str) -> Option<&Arc<Blueprint>> {
        self.offerings.get(offering)?.blueprint.as_ref()
    }

    /// A resource's stored inputs, under the names that its offering has for them today.
    pub fn with_current_names(&self, offering: &str, inputs: &serde_json::Value) -> serde_json::Value {
        let fields =
            self.offerings.get(offering).into_iter().flat_map(|listing| &listing.offering.spec.fields);
        renames::with_current_names(fields, inputs)
    }

    /// The schema of a kind in this version, or else in any version that an offering uses.
    pub fn schema(&self, target: &Target) -> Option<&Schema> {
        let of_kind = || self.schemas.iter().find(|(other, _)| other.is_same_kind(target));
        self.schemas.get(target).or_else(|| Some(of_kind()?.1)).map(Arc::as_ref)
    }

    /// The version of a kind that an offering uses.
    pub fn offered_version(&self, offering: &str, kind: &Target) -> Option<&Target> {
        self.offerings.get(offering)?.offering.spec.targets().find(|target| target.is_same_kind(kind))
    }

    /// The offering's title, or its name if it is no longer in the catalog.
    pub fn offering_title<'a>(&'a self, name: &'a str) -> &'a str {
        self.offerings.get(name).map_or(name, |listing| &listing.offering.spec.title)
    }

    pub fn team_title<'a>(&'a self, name: &'a str) -> &'a str {
        self.teams.get(name).map_or(name, TeamListing::title)
    }
}

impl Listing {
    /// Whether the offering has compiled, and has no problem on this cluster.
    pub fn is_working(&self) -> bool {
        self.problem.is_none() && self.blueprint.is_some()
    }

    /// Whether the offering takes new requests.
    pub fn is_available(&self) -> bool {
        self.problem.is_none() && self.offering.spec.deprecated.is_none()
    }

    /// Whether the offering is only waiting for a CRD to be installed.
    pub fn is_waiting_for_crd(&self) -> bool {
        self.problem.as_ref().is_some_and(|problem| problem.reason == ProblemReason::KindNotInstalled)
    }
}

impl TeamListing {
    pub fn title(&self) -> &str {
        self.team.spec.title.as_deref().unwrap_or(&self.name)
    }

    pub fn trust_entries(&self) -> &[trust::TrustEntry] {
        self.trust.entries(&self.team.spec)
    }

    /// A broken entry locks out its own callers, and does not affect the members.
    pub fn trust_problem(&self) -> Option<Problem> {
        let mistakes: Vec<_> =
            self.trust_entries().iter().filter_map(trust::TrustEntry::mistake).cloned().collect();
        (!mistakes.is_empty()).then(|| Problem::of_mistakes(&mistakes))
    }
}
