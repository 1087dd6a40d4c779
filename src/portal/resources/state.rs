//! Loads what planning and admission need to know about a resource.

use sqlx::PgConnection;

use crate::{
    model::{LiveResource, Resource, ResourceId, ResourceState, Result, StoredResource},
    portal::{ClusterHandle, Portal},
    store::{references, requests, resources},
};

/// Locks the resource until the transaction ends, and reads its state.
pub async fn lock_state(db: &mut PgConnection, id: ResourceId) -> Result<ResourceState> {
    let StoredResource { phase, revision, managed, protected, expires_at, expired, .. } =
        resources::lock(db, id).await?;
    let open_request = requests::open(db, id).await?;
    let users = references::users_of(db, id).await?;
    Ok(ResourceState { phase, revision, managed, protected, expires_at, expired, open_request, users })
}

impl Portal {
    /// Reads each of a live resource's objects from the cluster.
    pub(in crate::portal) async fn read_live(
        &self,
        cluster: &ClusterHandle,
        resource: &Resource,
    ) -> Result<LiveResource> {
        resource.phase.must_be_live()?;
        let mut objects = Vec::new();
        for object in self.objects(resource).await? {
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
