//! Recognises an object that Argo CD, Flux or Helm has applied, from the labels and annotations that they add.

use serde_json::Value;

use super::{Kind, Reference};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Tool {
    ArgoCd,
    FluxKustomize,
    FluxHelm,
    Helm,
}

/// The application, kustomization or release that an object belongs to.
#[derive(Clone, Debug, PartialEq)]
pub struct Applier {
    tool: Tool,
    namespace: String,
    name: String,
}

impl Applier {
    pub fn of(object: &Value) -> Option<Self> {
        let metadata = &object["metadata"];
        let label = |key: &str| metadata["labels"][key].as_str();
        let annotation = |key: &str| metadata["annotations"][key].as_str();
        let applier = |tool, namespace: Option<&str>, name: &str| Self {
            tool,
            namespace: namespace.or(metadata["namespace"].as_str()).unwrap_or_default().into(),
            name: name.into(),
        };
        let flux = |tool, group: &str| {
            Some(applier(tool, label(&format!("{group}/namespace")), label(&format!("{group}/name"))?))
        };
        let argo_cd = || {
            // An application outside Argo CD's own namespace is written as NAMESPACE_NAME.
            let application = argo_cd_application(object)?;
            Some(match application.split_once('_') {
                Some((namespace, name)) => applier(Tool::ArgoCd, Some(namespace), name),
                None => applier(Tool::ArgoCd, None, application),
            })
        };
        let helm = || {
            let release = annotation("meta.helm.sh/release-name").or_else(|| {
                let is_helms = label("app.kubernetes.io/managed-by") == Some("Helm");
                is_helms.then(|| label("app.kubernetes.io/instance").unwrap_or_default())
            });
            Some(applier(Tool::Helm, annotation("meta.helm.sh/release-namespace"), release?))
        };
        flux(Tool::FluxHelm, "helm.toolkit.fluxcd.io")
            .or_else(|| flux(Tool::FluxKustomize, "kustomize.toolkit.fluxcd.io"))
            .or_else(argo_cd)
            .or_else(helm)
    }

    /// The object that stands for the applier in the cluster. Its version is a guess, so compare it with `is_same`.
    pub fn reference(&self) -> Reference {
        Reference { kind: self.tool.kind(), namespace: self.namespace.clone(), name: self.name.clone() }
    }

    /// Whether objects of this kind apply other objects.
    pub fn is_kind(kind: &Kind) -> bool {
        [Tool::ArgoCd, Tool::FluxKustomize, Tool::FluxHelm]
            .iter()
            .any(|tool| tool.kind().target.is_same_kind(&kind.target))
    }

    /// What someone who adopts the object should know.
    pub fn warning(&self) -> String {
        let (tool, owner, source) = match self.tool {
            Tool::ArgoCd => ("Argo CD", "Application", "Git"),
            Tool::FluxKustomize => ("Flux", "Kustomization", "Git"),
            Tool::FluxHelm => ("Flux", "HelmRelease", "the chart"),
            Tool::Helm => ("Helm", "release", "the chart"),
        };
        let through =
            if self.name.is_empty() { String::new() } else { format!(" through the {owner} {}", self.name) };
        format!(
            "{tool} manages this object{through}, and may overwrite or delete it. First remove it from {source} in a way that leaves it in the cluster."
        )
    }
}

impl Tool {
    fn kind(self) -> Kind {
        match self {
            Self::ArgoCd => Kind::new("argoproj.io/v1alpha1", "Application", "applications"),
            Self::FluxKustomize => {
                Kind::new("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations")
            }
            Self::FluxHelm | Self::Helm => {
                Kind::new("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases")
            }
        }
    }
}

fn argo_cd_application(object: &Value) -> Option<&str> {
    let metadata = &object["metadata"];
    if let Some(id) = metadata["annotations"]["argocd.argoproj.io/tracking-id"].as_str() {
        return id.split(':').next();
    }
    // Charts and operators use the older tracking label too, so it counts only if Argo CD has written to the object.
    let mut managers = metadata["managedFields"].as_array().into_iter().flatten();
    let is_argo_cds =
        managers.any(|entry| entry["manager"].as_str().is_some_and(|name| name.starts_with("argocd")));
    let label = |key: &str| metadata["labels"][key].as_str();
    label("argocd.argoproj.io/instance")
        .or(is_argo_cds.then(|| label("app.kubernetes.io/instance").unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applier(metadata: &str) -> Option<String> {
        let mut object = serde_json::json!({"metadata": serde_saphyr::from_str::<Value>(metadata).unwrap()});
        object["metadata"]["namespace"] = "own".into();
        Applier::of(&object).map(|found| format!("{:?} {}/{}", found.tool, found.namespace, found.name))
    }

    #[test]
    fn each_tool_is_recognised_by_its_marks() {
        let cases = [
            (
                "annotations: {argocd.argoproj.io/tracking-id: 'apps_shop:g/Kind:own/a'}",
                Some("ArgoCd apps/shop"),
            ),
            ("labels: {argocd.argoproj.io/instance: shop}", Some("ArgoCd own/shop")),
            (
                "{labels: {app.kubernetes.io/instance: shop}, managedFields: [{manager: argocd-controller}]}",
                Some("ArgoCd own/shop"),
            ),
            ("labels: {app.kubernetes.io/instance: shop}", None),
            (
                "labels: {kustomize.toolkit.fluxcd.io/name: a, kustomize.toolkit.fluxcd.io/namespace: flux}",
                Some("FluxKustomize flux/a"),
            ),
            (
                "{labels: {helm.toolkit.fluxcd.io/name: a}, annotations: {meta.helm.sh/release-name: b}}",
                Some("FluxHelm own/a"),
            ),
            ("annotations: {meta.helm.sh/release-name: b}", Some("Helm own/b")),
            (
                "labels: {app.kubernetes.io/managed-by: Helm, app.kubernetes.io/instance: b}",
                Some("Helm own/b"),
            ),
            ("labels: {app: shop}", None),
        ];
        for (metadata, expected) in cases {
            assert_eq!(applier(metadata).as_deref(), expected, "{metadata}");
        }
    }
}
