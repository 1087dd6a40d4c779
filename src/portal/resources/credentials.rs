//! Revealing a resource's Secret. It is read from the cluster each time, and never stored.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::json;

use crate::{
    catalog::{Blueprint, Catalog, KindSchemas},
    cluster::secret_values,
    model::{Actor, Conflict, Phase, Placement, Resource, ResourceId, Result, render},
    portal::Portal,
    store::audit::Action,
};

pub struct Credentials {
    pub values: IndexMap<String, String>,
    /// The keys whose values are not text, and so are in base64.
    pub base64_keys: Vec<String>,
}

impl Portal {
    /// Fails unless the actor may read the resource's credentials and logs.
    pub async fn resource_with_secrets(&self, actor: &Actor, id: ResourceId) -> Result<Resource> {
        let resource = self.resource(actor, id).await?;
        if !actor.reads_credentials_of(&resource) {
            actor.must_read_credentials_in(&Placement::of(&resource))?;
        }
        resource.must_be_managed()?;
        Ok(resource)
    }

    /// Says that a stack has no credentials or logs, and where to look instead.
    pub(super) async fn pointer_to_components(&self, stack: &Resource, what: &str) -> Result<String> {
        let components = self.components(stack).await?.items;
        let names: Vec<_> = components.iter().map(|one| format!("{}/{}", one.offering, one.name)).collect();
        Ok(format!("A stack has no {what} of its own. Ask for those of a component: {}.", names.join(", ")))
    }

    /// If the offering now creates another kind, this is its last version for the resource's kind, compiled without schemas.
    async fn blueprint_for_credentials(
        &self,
        catalog: &Catalog,
        resource: &Resource,
    ) -> Result<Option<Arc<Blueprint>>> {
        if catalog
            .offerings
            .get(&resource.offering)
            .is_none_or(|listing| resource.is_of_kind(&listing.offering.spec.target))
        {
            return Ok(resource.blueprint(catalog).cloned());
        }
        let earlier =
            self.offering_of(resource).await?.filter(|earlier| resource.is_of_kind(&earlier.spec.target));
        Ok(earlier.map(|earlier| Arc::new(Blueprint::compile_partial(&earlier, &KindSchemas::new()).0)))
    }

    pub async fn credentials(&self, actor: &Actor, id: ResourceId) -> Result<Credentials> {
        let resource = self.resource_with_secrets(actor, id).await?;
        let no_credentials = |why: &str| Conflict::NoCredentials.because(why);
        let not_yet =
            || no_credentials("There are no credentials yet. Try again when the resource is ready.");
        if resource.is_stack {
            return Err(no_credentials(&self.pointer_to_components(&resource, "credentials").await?));
        }
        if resource.phase == Phase::Deleted {
            return Err(no_credentials("This resource has been deleted, and its credentials with it."));
        }
        let cluster = self.clusters.get(&resource.cluster)?;
        let catalog = cluster.catalog();
        let blueprint = self.blueprint_for_credentials(&catalog, &resource).await?.ok_or_else(|| no_credentials("The offering is broken or has left the catalog, so the portal cannot tell which Secret to read."))?;
        if !blueprint.has_credentials() {
            return Err(no_credentials("This offering has no credentials."));
        }
        let objects = self.objects(&resource).await?;
        let target = objects.first().ok_or_else(not_yet)?;
        let live = match cluster.client.get(target.reference.address()).await {
            // The offering's ClusterRoles were replaced with its kind. The approved manifest names the Secret too, in most offerings.
            Err(error) if error.is_rbac_denial() && resource.blueprint(&catalog).is_none() => {
                Some(target.manifest.clone())
            }
            live => live?.filter(|live| target.is(live)),
        };
        let live = live.ok_or_else(not_yet)?;
        let context = render::resource_context(&catalog, &resource, &live);
        let name = blueprint.secret_name(&context.scope(&resource.inputs)).ok_or_else(not_yet)?;
        let secret = cluster.client.secret(&resource.namespace, &name).await?.ok_or_else(not_yet)?;

        // Check ownership. The Secret's name proves nothing, because the requester may have chosen it.
        let belongs_to_resource = |uid: &String| {
            live["metadata"]["uid"] == *uid || objects.iter().any(|object| object.uid.as_ref() == Some(uid))
        };
        let owned = secret
            .metadata
            .owner_references
            .iter()
            .flatten()
            .map(|owner| &owner.uid)
            .chain(&secret.metadata.uid)
            .any(belongs_to_resource);
        if !owned && !blueprint.matches_secret(context.scope(&resource.inputs), &json!(secret.metadata)) {
            return Err(no_credentials(&format!(
                "The Secret {name} does not belong to this resource, so it is not shown. Ask the platform team to check the offering's credentials.match."
            )));
        }
        let values = secret_values(&secret);
        let keys = blueprint.secret_keys(values.keys().map(String::as_str).collect());
        let detail = json!({"secret": name, "keys": keys});
        self.record(
            &mut *self.db.acquire().await?,
            actor,
            Action::CredentialsRead,
            (&resource).into(),
            detail,
        )
        .await?;
        let is_binary = |key: &&str| {
            secret
                .data
                .as_ref()
                .and_then(|data| data.get(*key))
                .is_some_and(|value| str::from_utf8(&value.0).is_err())
        };
        Ok(Credentials {
            values: keys.iter().filter_map(|key| Some(((*key).into(), values.get(*key)?.clone()))).collect(),
            base64_keys: keys.into_iter().filter(is_binary).map(Into::into).collect(),
        })
    }
}
