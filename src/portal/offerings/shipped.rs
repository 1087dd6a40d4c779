//! The offerings that ship with Automat, and the state of each on this cluster.

use std::sync::Arc;

use crate::{
    catalog::{Blueprint, KindSchemas, ProblemReason, Schema, guide, lint, yaml},
    crd::{Offering, OfferingSpec},
    model::{Actor, Error, Result},
    portal::Portal,
};

pub struct ShippedOffering {
    pub name: String,
    pub spec: OfferingSpec,
    /// The offering and its roles, to commit.
    pub manifests: String,
    pub state: ShippedState,
    /// Whether the portal has read the schema of its target.
    pub has_schema: bool,
}

#[derive(strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum ShippedState {
    NotApplied,
    WaitingForItsEngine,
    Broken,
    InTheCatalog,
}

impl Portal {
    pub fn shipped_offerings(&self, actor: &Actor) -> Result<Vec<ShippedOffering>> {
        actor.must_see_everything()?;
        Ok(guide::shipped_names().filter_map(|name| Some(self.read_shipped(&name)?.0)).collect())
    }

    /// The returned blueprint may be incomplete, so use it only to preview the form.
    pub fn shipped_offering(&self, actor: &Actor, name: &str) -> Result<(ShippedOffering, Blueprint)> {
        actor.must_see_everything()?;
        let (shipped, offering) = self.read_shipped(name).ok_or(Error::NotFound("offering"))?;
        let catalog = self.catalog();
        let schema =
            |target| catalog.schemas.get(target).cloned().unwrap_or_else(|| Arc::new(Schema::anything()));
        let kinds: KindSchemas =
            offering.spec.targets_with_places().map(|(_, target)| (target.clone(), schema(target))).collect();
        Ok((shipped, Blueprint::compile_partial(&offering, &kinds).0))
    }

    fn read_shipped(&self, name: &str) -> Option<(ShippedOffering, Offering)> {
        let catalog = self.catalog();
        let manifests = guide::shipped(name)?;
        let offering = lint::parse::<crate::crd::Offering>(yaml::documents(&manifests).ok()?.first()?).0?;
        let state = match catalog
            .offerings
            .get(name)
            .map(|listing| listing.problem.as_ref().map(|problem| problem.reason))
        {
            None => ShippedState::NotApplied,
            Some(None) => ShippedState::InTheCatalog,
            Some(Some(ProblemReason::KindNotInstalled)) => ShippedState::WaitingForItsEngine,
            Some(Some(_)) => ShippedState::Broken,
        };
        let has_schema = offering.spec.is_stack() || catalog.schemas.contains_key(&offering.spec.target);
        Some((
            ShippedOffering { name: name.into(), spec: offering.spec.clone(), manifests, state, has_schema },
            offering,
        ))
    }
}
