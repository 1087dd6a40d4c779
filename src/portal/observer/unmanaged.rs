//! Objects that kubectl or Git put into a team's namespace. They are listed, and left alone until adopted.

use serde_json::{Value, json};

use crate::{
    catalog::names,
    cluster::Selector,
    crd::{NAME_ANNOTATION, OFFERING_LABEL, RESOURCE_LABEL, home_namespace},
    model::{Actor, Labels, Phase, Placement, Reference, ResourceId, Result, Role},
    portal::{
        ClusterHandle, Portal,
        resources::{parent_of, status},
    },
    store::{
        audit::{Action, Subject},
        objects::{self, AssessedBy},
        requests, resources, timeline,
    },
    values::storable,
};

impl Portal {
    /// Whether the object has an owner, or was applied for one of the portal's resources.
    pub(super) async fn is_child(&self, cluster: &ClusterHandle, live: &Value) -> Result<bool> {
        Ok(!live["metadata"]["ownerReferences"].is_null()
            || parent_of(&self.db, &cluster.name, live).await?.is_some())
    }

    /// Registers an unclaimed object as an unmanaged resource, if its kind is offered and it is no child. Returns
    /// true if it did. Pass `UrgentRecheck` unless the caller is handling the object's watch event.
    pub(in crate::portal) async fn register_unmanaged(
        &self,
        cluster: &ClusterHandle,
        reference: &Reference,
        live: &Value,
        assessed_by: AssessedBy,
    ) -> Result<bool> {
        let catalog = cluster.catalog();
        let metadata = &live["metadata"];
        if metadata["labels"][crate::crd::CHECK_LABEL].is_string() {
            return Ok(false);
        }
        // A cluster-scoped object is a team's only by its label, which takes cluster-wide permissions to set.
        let Some(namespace) = home_namespace(live) else { return Ok(false) };
        let Some(team) = catalog.owner_of(&cluster.name, namespace) else { return Ok(false) };
        let matching = catalog.offerings.values().filter(|listing| {
            let spec = &listing.offering.spec;
            let kind = &reference.kind.target;
            // A Secret's inputs would be its data.
            kind.kind != "Secret"
                && spec.target.kind == kind.kind
                && spec.target.group() == kind.group()
                && spec.is_open_to(&team.name)
        });
        // Prefer the offering that the object's label names, and then one that is not deprecated.
        let listing = matching.min_by_key(|listing| {
            (metadata["labels"][OFFERING_LABEL] != listing.name, listing.offering.spec.deprecated.is_some())
        });
        let Some(listing) = listing else { return Ok(false) };
        if !metadata["deletionTimestamp"].is_null() || self.is_child(cluster, live).await? {
            return Ok(false);
        }
        let earlier =
            metadata["labels"][RESOURCE_LABEL].as_str().and_then(|id| id.parse::<ResourceId>().ok());
        // A late watch event can be about an object whose deletion is already recorded.
        if earlier.is_some() && !still_exists(cluster, reference, &metadata["uid"]).await? {
            return Ok(false);
        }
        let inputs =
            listing.blueprint.as_ref().map_or(json!({}), |blueprint| storable(blueprint.inputs_of(live)));

        let id = ResourceId::generate();
        let mut tx = self.db.begin().await?;
        let reappeared = match earlier {
            Some(earlier) => {
                resources::find(&mut tx, earlier)
                    .await?
                    .is_some_and(|earlier| earlier.phase == Phase::Deleted)
                    && requests::latest(&mut tx, earlier).await?.is_some_and(|last| !last.is_orphaning)
            }
            None => false,
        };
        let kind = &reference.kind;
        let given_name = metadata["annotations"][NAME_ANNOTATION]
            .as_str()
            .filter(|name| reference.is_cluster_scoped() && names::validation_error(name).is_none());
        let mut name = given_name.unwrap_or(&reference.name).to_owned();
        // Cluster-scoped objects of different names can stand for the same resource name.
        let place =
            Placement { team: team.name.clone(), cluster: cluster.name.clone(), namespace: namespace.into() };
        if reference.is_cluster_scoped()
            && resources::lock_name(&mut tx, &place, &listing.name, &name, id).await?
        {
            let uid = metadata["uid"].as_str().unwrap_or_default();
            name = names::with_suffix(&name, uid.get(..5).unwrap_or(uid), names::MAX_NAME_LENGTH);
        }
        let name = name.as_str();
        let new = resources::New {
            id,
            offering: &listing.name,
            team: &team.name,
            name,
            cluster: &cluster.name,
            namespace,
            target: &kind.target,
            inputs: &inputs,
            monthly_cost: None,
            requester: None,
            labels: &Labels::new(),
        };
        resources::insert(&mut tx, &new).await?;
        if !objects::claim(&mut tx, &cluster.name, reference, id, Role::Target, &json!({})).await? {
            return Ok(false);
        }
        resources::set_unmanaged(&mut tx, id, reappeared).await?;
        resources::set_phase(&mut tx, id, Phase::Live).await?;
        objects::record_write(&mut tx, &cluster.name, reference, metadata["uid"].as_str(), None, assessed_by)
            .await?;
        let message = if reappeared {
            "It has come back after it was deleted through the portal, perhaps by a restore. It is left alone."
        } else {
            "It was found in the cluster, and is not managed here."
        };
        timeline::add(&mut tx, id, timeline::Kind::Warning.entry(message)).await?;
        let subject = Subject {
            team: Some(&team.name),
            stage: team.team.spec.stage_at(&cluster.name, namespace).map(|stage| stage.name.as_str()),
            offering: Some(&listing.name),
            name: Some(name),
            resource: Some(id),
            request: None,
        };
        self.record(
            &mut tx,
            &Actor::system(),
            Action::ResourceFound,
            subject,
            json!({"earlier_resource": earlier, "reappeared": reappeared}),
        )
        .await?;
        status::refresh(&mut tx, id).await?;
        tx.commit().await?;
        Ok(true)
    }
}

/// It lists by name, because the portal may list every watched kind, even where it has lost the permission to get.
async fn still_exists(cluster: &ClusterHandle, reference: &Reference, uid: &Value) -> Result<bool> {
    let selector =
        Selector { name: Some(&reference.name), namespace: reference.address().namespace, labels: None };
    let has_uid = |live: Value| Some(live["metadata"]["uid"] == *uid);
    Ok(cluster.client.list(&reference.kind, selector, has_uid).await?.contains(&true))
}
