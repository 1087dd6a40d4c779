//! Starter offerings for the CRDs that have none.

use kube::ResourceExt;

use crate::{
    catalog::{
        Blueprint, Kinds, Mistake, advice,
        starter::{self, Right},
        yaml,
    },
    model::{Actor, Error, Result},
    portal::Portal,
};

pub struct StarterOffering {
    /// The offering and its roles, to commit.
    pub manifests: String,
    pub blueprint: Blueprint,
    pub warnings: Vec<Mistake>,
}

impl Portal {
    pub fn unoffered(&self, actor: &Actor) -> Result<Vec<String>> {
        actor.must_see_everything()?;
        Ok(self.catalog().unoffered.clone())
    }

    /// The proposal, or why the CRD cannot be offered.
    pub async fn propose(
        &self,
        actor: &Actor,
        definition: &str,
    ) -> Result<std::result::Result<StarterOffering, String>> {
        actor.must_see_everything()?;
        let (kind, schema) = match self.clusters.local().client.defined_by(definition).await? {
            Ok(found) => found,
            Err(problem) => return Ok(Err(problem.message)),
        };
        let text = starter::offering(&kind.target, &schema);
        let offering = yaml::parse(&text).ok().and_then(|document| advice::read(&document).0);
        let offering = offering.ok_or_else(|| {
            Error::Internal(anyhow::anyhow!("the starter for {definition} is not an offering"))
        })?;
        let manifests = format!(
            "{text}---\n{}",
            starter::roles(&offering.name_any(), &Right::to_manage(&kind.target, &kind.plural))
        );
        let kinds = Kinds::from([(kind.target, schema.into())]);
        let compiled = Blueprint::compile(&offering, &kinds).map_err(|mistakes| {
            mistakes.into_iter().map(|mistake| mistake.message).collect::<Vec<_>>().join(" ")
        });
        Ok(compiled.map(|blueprint| StarterOffering {
            manifests,
            blueprint,
            warnings: advice::on(&offering, &kinds).warnings,
        }))
    }
}
