//! Generates manifests for the platform team to commit: a starter offering for a CRD, and the ClusterRoles
//! that an offering needs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Schema, Shape, guide, lint::sensitive_choice, names, yaml};
use crate::{
    crd::Target,
    values::{Path, Step, humanize},
};

/// How many optional fields a starter offering declares.
const MAX_OPTIONAL_FIELDS: usize = 4;
/// How many more optional fields it lists as comments.
const MAX_COMMENTED_FIELDS: usize = 6;

const WATCH_SUFFIX: &str = "-watch";
const WATCH_VERBS: [&str; 2] = ["list", "watch"];
const TEAM_VERBS: [&str; 5] = ["get", "list", "create", "patch", "delete"];

/// A name for the kind's offering that is not `taken` and that no shipped offering has, and whose ClusterRoles would replace
/// none of theirs.
fn free_name(target: &Target, taken: &[String]) -> String {
    let taken: Vec<_> = taken.iter().cloned().chain(guide::shipped_names()).collect();
    let is_free = |name: &String| {
        taken.iter().all(|other| {
            name != other
                && *name != format!("{other}{WATCH_SUFFIX}")
                && format!("{name}{WATCH_SUFFIX}") != *other
        })
    };
    let mut name = humanize(&target.kind).to_lowercase().replace(' ', "-");
    if !is_free(&name) {
        name = format!("{}-{name}", target.group().split('.').next().unwrap_or_default());
    }
    let numbered =
        (2..).map(|number| names::with_suffix(&name, &number.to_string(), names::MAX_LABEL_LENGTH));
    [name.clone()]
        .into_iter()
        .chain(numbered)
        .find(|name| is_free(name) && name.len() <= names::MAX_LABEL_LENGTH)
        .unwrap_or_default()
}

/// A short offering with the fields that the kind requires, and a few simple optional ones. `taken` has the names of the
/// cluster's offerings.
pub fn offering(target: &Target, schema: &Schema, taken: &[String]) -> String {
    let title = humanize(&target.kind);
    let description = schema.description.as_deref().map(first_sentence).filter(|text| !text.is_empty());
    let mut lines = vec![
        "apiVersion: automat.internal/v1alpha1".into(),
        "kind: Offering".into(),
        "metadata:".into(),
        format!("  name: {}", free_name(target, taken)),
        "spec:".into(),
        format!("  title: {}", json!(title)),
        format!(
            "  description: {}",
            json!(description.unwrap_or(format!("A {} for your team.", target.kind)))
        ),
        format!("  target: {{apiVersion: {}, kind: {}}}", target.api_version, target.kind),
    ];
    match schema.properties.get("spec").map(|spec| (spec, spec.shape())) {
        Some((spec, Shape::Object)) if !spec.has_no_fields() => {
            lines.extend(field_lines(spec, &Path::of(&["spec"])));
            lines.push(
                "  # exposeSpec: true      # or open all the rest of the spec, with every power that it has"
                    .into(),
            );
        }
        Some((_, Shape::Object | Shape::Map(_) | Shape::Free)) => {
            lines.extend([
                "  # The CRD names no fields in its spec, so requesters write it whole.".into(),
                "  exposeSpec: true".into(),
            ]);
        }
        _ => lines.extend(field_lines(&without_standard_fields(schema), &Path::default())),
    }
    lines.push(
        "  # set:                  # what requesters do not choose
  #   - {path: metadata.labels.example.com/owner, expr: team.name}
  # approvals:
  #   - {by: team}
  # outputs:              # facts to show from the live object
  #   - {name: created, expr: object.metadata.creationTimestamp}\n"
            .into(),
    );
    lines.join("\n")
}

/// An object's schema without the parts that every object has.
fn without_standard_fields(object: &Schema) -> Schema {
    let mut content = object.clone();
    ["apiVersion", "kind", "metadata", "status"].iter().for_each(|part| content.remove(&Path::of(&[part]).0));
    content
}

fn field_lines(spec: &Schema, root: &Path) -> Vec<String> {
    let mut required = Vec::new();
    collect_required(spec, root, &mut required);
    let optional = spec.properties.iter().map(|(name, schema)| (root.key(name), &**schema));
    let mut optional: Vec<_> = optional
        .filter(|(path, _)| {
            required.iter().all(|required: &Path| required.strip_prefix(path).is_none())
                && sensitive_choice(path).is_none()
        })
        .collect();
    // List first what tends to matter most: required fields that have a default, then scalars, then enums.
    optional.sort_by_key(|(path, schema)| {
        let is_listed = spec.required.iter().any(|name| *path == root.key(name));
        (!is_listed, !schema.is_scalar(), schema.choices.is_empty())
    });
    let mut taken = BTreeSet::new();
    let mut line = |path: &Path| {
        let words = path.0[root.0.len()..].iter().filter_map(|step| {
            if let Step::Key(name) = step {
                Some(name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
            } else {
                None
            }
        });
        let mut name = words.collect::<Vec<_>>().join("_");
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        let yaml_scalar = |text: String| {
            if text.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c))
                && yaml::print(&json!(text)).trim() == text
            {
                text
            } else {
                json!(text).to_string()
            }
        };
        format!("- {{name: {}, path: {}}}", yaml_scalar(name), yaml_scalar(path.to_string()))
    };
    let mut lines = vec![
        "  # What requesters choose. Type, help and limits come from the CRD; add default, title or enum."
            .into(),
        "  fields:".into(),
    ];
    lines.extend(
        required
            .iter()
            .chain(optional.iter().map(|(path, _)| path).take(MAX_OPTIONAL_FIELDS))
            .map(|path| format!("    {}", line(path))),
    );
    lines.extend(
        optional
            .iter()
            .skip(MAX_OPTIONAL_FIELDS)
            .take(MAX_COMMENTED_FIELDS)
            .map(|(path, _)| format!("    # {}", line(path))),
    );
    lines
}

/// Collects the paths of required fields, and of fields that a `oneOf` or `anyOf` chooses between.
fn collect_required(schema: &Schema, path: &Path, required: &mut Vec<Path>) {
    let is_alternative = |name: &String| {
        schema.one_of.iter().chain(&schema.any_of).any(|branch| branch.required.contains(name))
    };
    for (name, property) in
        schema.properties.iter().filter(|(name, _)| schema.requires_value(name) || is_alternative(name))
    {
        let before = required.len();
        if schema.requires_value(name) && matches!(property.shape(), Shape::Object) {
            collect_required(property, &path.key(name), required);
        }
        if required.len() == before {
            required.push(path.key(name));
        }
    }
}

fn first_sentence(text: &str) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    text.split_inclusive(". ").next().unwrap_or_default().trim().into()
}

/// An RBAC permission: verbs on one resource type, in team namespaces or cluster-wide.
#[derive(Clone)]
pub struct Permission {
    pub group: String,
    pub plural: String,
    pub verbs: &'static [&'static str],
    pub cluster_wide: bool,
}

impl Permission {
    /// In team namespaces for a namespaced kind, and otherwise cluster-wide.
    pub fn to(verbs: &'static [&'static str], target: &Target, plural: &str, namespaced: bool) -> Self {
        Self { group: target.group().into(), plural: plural.into(), verbs, cluster_wide: !namespaced }
    }

    /// The permissions to deliver and watch objects of a kind.
    pub fn to_manage(target: &Target, plural: &str, namespaced: bool) -> [Self; 2] {
        [Self::to(&WATCH_VERBS, target, plural, false), Self::to(&TEAM_VERBS, target, plural, namespaced)]
    }

    /// The permissions to watch objects of a kind that something else creates.
    pub fn to_watch(target: &Target, plural: &str, namespaced: bool) -> [Self; 2] {
        [
            Self::to(&WATCH_VERBS, target, plural, false),
            Self::to(&["get", "list"], target, plural, namespaced),
        ]
    }
}

/// The two aggregated ClusterRoles that grant these permissions: one cluster-wide, one for team namespaces.
pub fn roles(offering: &str, permissions: &[Permission]) -> String {
    let role = |cluster_wide: bool, suffix: &str, aggregate: &str| {
        let mut verbs = BTreeMap::<_, BTreeSet<_>>::new();
        for permission in permissions.iter().filter(|permission| permission.cluster_wide == cluster_wide) {
            verbs.entry((&permission.group, &permission.plural)).or_default().extend(permission.verbs);
        }
        let rules = verbs.into_iter().map(|((group, plural), verbs): (_, BTreeSet<&str>)| {
            json!({"apiGroups": [group], "resources": [plural], "verbs": verbs})
        });
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {
                "name": format!("automat-offering-{offering}{suffix}"),
                "labels": {format!("automat.internal/aggregate-to-{aggregate}"): "true"},
            },
            "rules": rules.collect::<Value>(),
        })
    };
    yaml::print_all(&[role(true, WATCH_SUFFIX, "portal"), role(false, "", "team")])
}
