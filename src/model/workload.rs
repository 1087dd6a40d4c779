//! The actor that a pipeline's verified OIDC token stands for.

use serde_json::Value;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{Actor, TeamRole, TokenLimits, WhoKind, actor::Workload};
use crate::{
    catalog::{Catalog, TeamListing},
    crd::{TeamSpec, Trust},
    values::one_line,
};

/// The actor of the first trust entry that accepts the claims. Teams are tried by name, after the `preferred` one.
pub fn actor_for(catalog: &Catalog, claims: &Value, preferred: Option<&str>) -> Option<Actor> {
    let first = preferred.and_then(|name| catalog.teams.get(name));
    first.into_iter().chain(catalog.teams.values()).find_map(|team| {
        let entry = team.trust_entries().iter().find(|entry| entry.accepts(claims))?;
        let mut actor = entry_actor(team, &entry.spec).with_team_objects(catalog);
        actor.who.subject = Some(subject_of(claims));
        actor.triggered_by = entry.triggered_by(claims).as_deref().map(one_line);
        Some(actor)
    })
}

pub fn subject_of(claims: &Value) -> String {
    one_line(claims["sub"].as_str().unwrap_or_default())
}

fn entry_actor(team: &TeamListing, trust: &Trust) -> Actor {
    Actor {
        teams: [(team.name.clone(), TeamRole::Member)].into(),
        limits: limits_of(&team.team.spec, trust),
        workload: Some(Workload { issuer: trust.issuer.clone(), names_stages: trust.stages.is_some() }),
        ..Actor::without_permissions(entry_id(&team.name, &trust.name), &trust.name, WhoKind::Token)
    }
}

pub fn limits_of(team: &TeamSpec, trust: &Trust) -> TokenLimits {
    let open = team.stages.iter().filter(|stage| team.includes_every_member(stage.requesters.as_deref()));
    let open = (!team.stages.is_empty()).then(|| open.map(|stage| stage.name.clone()).collect());
    TokenLimits {
        offerings: trust.offerings.clone(),
        stages: trust.stages.clone().or(open),
        credentials: trust.credentials,
        own_only: trust.own_only,
    }
}

/// Resources store this id as their creator, so its derivation must never change.
fn entry_id(team: &str, entry: &str) -> Uuid {
    let hash: [u8; 32] = Sha256::digest(format!("trust {team} {entry}")).into();
    uuid::Builder::from_custom_bytes(std::array::from_fn(|index| hash[index])).into_uuid()
}
