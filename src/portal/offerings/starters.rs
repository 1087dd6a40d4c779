//! Starter offerings for the CRDs that have none.

use kube::ResourceExt;

use crate::{
    catalog::{
        Blueprint, Diagnostic, KindSchemas, lint,
        starter::{self, Permission},
        yaml,
    },
    crd::Offering,
    model::{Actor, Error, Kind, Result},
    portal::Portal,
};

pub struct StarterOffering {
    /// The offering and its roles, to commit.
    pub manifests: String,
    pub blueprint: Blueprint,
    pub warnings: Vec<Diagnostic>,
}

impl Portal {
    pub fn unoffered_crds(&self, actor: &Actor) -> Result<Vec<String>> {
        actor.must_see_everything()?;
        Ok(self.catalog().unoffered_crds.clone())
    }

    /// Generates a starter offering for a CRD, or returns why the CRD cannot be offered.
    pub async fn starter_offering(
        &self,
        actor: &Actor,
        definition: &str,
    ) -> Result<std::result::Result<StarterOffering, String>> {
        actor.must_see_everything()?;
        let client = &self.clusters.local().client;
        let (kind, schema) = match client.kind_of_crd(definition).await? {
            Ok(found) => found,
            Err(problem) => return Ok(Err(problem.message)),
        };
        // The catalog may hold only some of the cluster's offerings.
        let taken = client.list_names(&Kind::of::<Offering>()).await?;
        let text = starter::offering(&kind.target, &schema, &taken);
        let offering = yaml::parse(&text).ok().and_then(|document| lint::parse::<Offering>(&document).0);
        let offering = offering.ok_or_else(|| {
            Error::Internal(anyhow::anyhow!("the starter for {definition} is not an offering"))
        })?;
        let manifests = format!(
            "{text}---\n{}",
            starter::roles(
                &offering.name_any(),
                &Permission::to_manage(&kind.target, &kind.plural, !schema.is_cluster_scoped)
            )
        );
        let kinds = KindSchemas::from([(kind.target, schema.into())]);
        let compiled = Blueprint::compile(&offering, &kinds).map_err(|mistakes| {
            mistakes.into_iter().map(|mistake| mistake.message).collect::<Vec<_>>().join(" ")
        });
        Ok(compiled.map(|blueprint| StarterOffering {
            manifests,
            blueprint,
            warnings: lint::check(&offering, &kinds, &self.catalog()).warnings,
        }))
    }
}
