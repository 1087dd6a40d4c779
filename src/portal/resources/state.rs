//! Loads what planning and admission need to know about a resource.

use serde_json::Value;
use sqlx::PgConnection;

use crate::{
    model::{
        LiveResource, NamedResource, Phase, Reference, Resource, ResourceId, ResourceState, Result,
        StoredResource, applier::Applier,
    },
    portal::{ClusterHandle, Portal},
    store::{Pool, objects, references, requests, resources},
};

/// Locks the resource until the transaction ends, and reads its state.
pub async fn lock_state(tx: &mut PgConnection, id: ResourceId) -> Result<ResourceState> {
    resources::lock(tx, id).await?;
    read_state(tx, id).await
}

/// Reads without locking, so the result can be stale.
pub async fn read_state(db: &mut PgConnection, id: ResourceId) -> Result<ResourceState> {
    let StoredResource {
        phase, revision, managed, protected, expires_at, expired, is_stack, parent_id, ..
    } = resources::stored(db, id).await?;
    let open_request = requests::open(db, id).await?;
    let users = references::users_of(db, id).await?;
    let stack = match parent_id {
        Some(id) => resources::find(db, id).await?.map(|Resource { offering, name, .. }| NamedResource {
            id,
            offering,
            name,
        }),
        None => None,
    };
    Ok(ResourceState {
        phase,
        revision,
        managed,
        protected,
        expires_at,
        expired,
        open_request,
        users,
        is_stack,
        stack,
    })
}

/// The resource's object for which Argo CD, Flux or Helm has applied `live`, if there is one.
pub async fn parent_of(db: &Pool, cluster: &str, live: &Value) -> Result<Option<Reference>> {
    let Some(applier) = Applier::of(live) else { return Ok(None) };
    let parent = objects::find(&mut *db.acquire().await?, cluster, &applier.reference()).await?;
    // An application can manage its own manifest.
    let parent = parent.filter(|parent| !parent.is(live) && !parent.is_missing());
    Ok(parent.map(|parent| parent.reference))
}

impl Portal {
    /// Reads each object of a resource that is live or being deleted from the cluster.
    pub(in crate::portal) async fn read_live(
        &self,
        cluster: &ClusterHandle,
        resource: &Resource,
    ) -> Result<LiveResource> {
        if resource.phase != Phase::Deleting {
            resource.phase.must_be_live()?;
        }
        let mut objects = Vec::new();
        let catalog = cluster.catalog();
        for mut object in self.objects(resource).await? {
            // The offering's expressions and manifests are written for its own version of the kind.
            let kind = &mut object.reference.kind;
            if let Some(offered) = catalog.offered_version(&resource.offering, &kind.target) {
                *kind = kind.in_version(&offered.api_version);
            }
            let mut live = cluster.client.get(object.reference.address()).await?;
            match &live {
                Some(found) if !object.is(found) => return Err(object.reference.name_taken()),
                // Until the first sync, the manifest in Git stands in for the object.
                None if resource.git.is_some() && object.uid.is_none() => {
                    live = Some(object.manifest.clone())
                }
                _ => {}
            }
            objects.push((object, live));
        }
        Ok(LiveResource { resource: resource.clone(), objects })
    }
}
