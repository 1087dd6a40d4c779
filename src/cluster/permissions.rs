//! The RBAC permissions that the portal needs for an offering, and whether it has them.

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::{Api, api::PostParams};

use super::{
    client::{Cluster, with_timeout},
    discovery::{Lookup, kind_not_installed},
    error::Result,
};
use crate::{catalog::starter::Permission, crd::OfferingSpec};

impl Cluster {
    /// Every permission that the portal needs for an offering.
    pub async fn required_permissions(&self, offering: &OfferingSpec) -> Result<Lookup<Vec<Permission>>> {
        let mut permissions = Vec::new();
        for target in offering.targets() {
            match self.discover(target).await? {
                Some((kind, namespaced)) => {
                    permissions.extend(Permission::to_manage(target, &kind.plural, namespaced))
                }
                None if offering.is_optional_kind(target) => {}
                None => return Ok(Err(kind_not_installed(target))),
            }
        }
        for target in offering.read_kinds() {
            let Some((kind, namespaced)) = self.discover(&target).await? else {
                return Ok(Err(kind_not_installed(&target)));
            };
            permissions.push(Permission::to(&["list"], &target, &kind.plural, namespaced));
        }
        for (target, subresource, verbs) in offering.extra_permissions() {
            let Some((kind, namespaced)) = self.discover(&target).await? else {
                return Ok(Err(kind_not_installed(&target)));
            };
            permissions.push(Permission::to(
                verbs,
                &target,
                &format!("{}{subresource}", kind.plural),
                namespaced,
            ));
        }
        if let Some(target) = offering.health_child_kind() {
            let Some((kind, namespaced)) = self.discover(target).await? else {
                return Ok(Err(kind_not_installed(target)));
            };
            permissions.extend(Permission::to_watch(target, &kind.plural, namespaced));
        }
        Ok(Ok(permissions))
    }

    /// The permissions to show child objects in a resource's tree. The offering works without them.
    pub async fn child_permissions(&self, offering: &OfferingSpec) -> Result<Vec<Permission>> {
        let mut permissions = Vec::new();
        for target in offering.child_kinds() {
            if let Some((kind, namespaced)) = self.discover(&target).await? {
                permissions.push(Permission::to(&["get", "list"], &target, &kind.plural, namespaced));
            }
        }
        Ok(permissions)
    }

    /// The verbs of a permission that the portal is denied, in one namespace or cluster-wide.
    pub async fn denied_verbs(
        &self,
        permission: &Permission,
        namespace: Option<&str>,
    ) -> Result<Vec<&'static str>> {
        let reviews = permission.verbs.iter().map(|verb| self.is_allowed(permission, verb, namespace));
        let allowed = futures::future::try_join_all(reviews).await?;
        Ok(permission
            .verbs
            .iter()
            .zip(allowed)
            .filter(|(_, is_allowed)| !is_allowed)
            .map(|(verb, _)| *verb)
            .collect())
    }

    async fn is_allowed(&self, permission: &Permission, verb: &str, namespace: Option<&str>) -> Result<bool> {
        let mut parts = permission.plural.split('/').map(String::from);
        let attributes = ResourceAttributes {
            verb: Some(verb.into()),
            group: Some(permission.group.clone()),
            resource: parts.next(),
            subresource: parts.next(),
            namespace: namespace.map(Into::into),
            ..ResourceAttributes::default()
        };
        let spec =
            SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
        let review = SelfSubjectAccessReview { spec, ..Default::default() };
        let reviews = Api::<SelfSubjectAccessReview>::all(self.client.clone());
        let review = with_timeout(reviews.create(&PostParams::default(), &review)).await?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }
}
