//! Manifests for the platform team to commit: a first offering for a CRD, and the rights that one needs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Path, Schema, Shape, Step, advice::reach_of, yaml};
use crate::{crd::Target, values::in_words};

/// How many optional fields a starter offers, and how many more it names in comments.
const OFFERED: usize = 4;
const MENTIONED: usize = 6;

const WATCH_VERBS: [&str; 2] = ["list", "watch"];
const TEAM_VERBS: [&str; 5] = ["get", "list", "create", "patch", "delete"];

/// A short offering with what the kind requires, and a few of its plain options.
pub fn offering(target: &Target, schema: &Schema) -> String {
    let title = in_words(&target.kind);
    let description = schema.description.as_deref().map(first_sentence).filter(|text| !text.is_empty());
    let mut lines = vec![
        "apiVersion: automat.internal/v1alpha1".into(),
        "kind: Offering".into(),
        "metadata:".into(),
        format!("  name: {}", title.to_lowercase().replace(' ', "-")),
        "spec:".into(),
        format!("  title: {}", json!(title)),
        format!(
            "  description: {}",
            json!(description.unwrap_or(format!("A {} in your team's namespace.", target.kind)))
        ),
        format!("  target: {{apiVersion: {}, kind: {}}}", target.api_version, target.kind),
    ];
    match schema.properties.get("spec").map(|spec| (spec, spec.shape())) {
        Some((spec, Shape::Object)) if !spec.is_bare() => {
            lines.extend(fields(spec, &Path::of(&["spec"])));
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
        _ => lines.extend(fields(&content(schema), &Path::default())),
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
fn content(object: &Schema) -> Schema {
    let mut content = object.clone();
    ["apiVersion", "kind", "metadata", "status"].iter().for_each(|part| content.remove(&Path::of(&[part]).0));
    content
}

fn fields(spec: &Schema, root: &Path) -> Vec<String> {
    let mut needed = Vec::new();
    collect_needed(spec, root, &mut needed);
    let optional = spec.properties.iter().map(|(name, schema)| (root.key(name), schema));
    let mut optional: Vec<_> = optional
        .filter(|(path, _)| {
            needed.iter().all(|needed: &Path| needed.below(path).is_none()) && reach_of(path).is_none()
        })
        .collect();
    // What the CRD itself insists on or limits to a few choices tends to matter most.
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
        let flow = |text: String| {
            if text.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c))
                && yaml::print(&json!(text)).trim() == text
            {
                text
            } else {
                json!(text).to_string()
            }
        };
        format!("- {{name: {}, path: {}}}", flow(name), flow(path.to_string()))
    };
    let mut lines = vec![
        "  # What requesters choose. Type, help and limits come from the CRD; add default, title or enum."
            .into(),
        "  fields:".into(),
    ];
    lines.extend(
        needed
            .iter()
            .chain(optional.iter().map(|(path, _)| path).take(OFFERED))
            .map(|path| format!("    {}", line(path))),
    );
    lines.extend(
        optional.iter().skip(OFFERED).take(MENTIONED).map(|(path, _)| format!("    # {}", line(path))),
    );
    lines
}

/// What must be given, and what the schema asks for a choice among.
fn collect_needed(schema: &Schema, path: &Path, needed: &mut Vec<Path>) {
    let is_alternative = |name: &String| {
        schema.one_of.iter().chain(&schema.any_of).any(|branch| branch.required.contains(name))
    };
    for (name, property) in
        schema.properties.iter().filter(|(name, _)| schema.demands(name) || is_alternative(name))
    {
        let before = needed.len();
        if schema.demands(name) && matches!(property.shape(), Shape::Object) {
            collect_needed(property, &path.key(name), needed);
        }
        if needed.len() == before {
            needed.push(path.key(name));
        }
    }
}

fn first_sentence(text: &str) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    text.split_inclusive(". ").next().unwrap_or_default().trim().into()
}

/// Verbs on a resource, either in team namespaces or everywhere.
#[derive(Clone)]
pub struct Right {
    pub group: String,
    pub plural: String,
    pub verbs: &'static [&'static str],
    pub everywhere: bool,
}

impl Right {
    /// What it takes to deliver and follow objects of a kind.
    pub fn to_manage(target: &Target, plural: &str) -> [Self; 2] {
        [(&WATCH_VERBS[..], true), (&TEAM_VERBS[..], false)].map(|(verbs, everywhere)| Self {
            group: target.group().into(),
            plural: plural.into(),
            verbs,
            everywhere,
        })
    }

    /// What it takes to follow objects of a kind that others make.
    pub fn to_follow(target: &Target, plural: &str) -> [Self; 2] {
        let [watch, in_teams] = Self::to_manage(target, plural);
        [watch, Self { verbs: &["get", "list"], ..in_teams }]
    }

    pub fn in_teams(target: &Target, plural: &str, verbs: &'static [&'static str]) -> Self {
        Self { group: target.group().into(), plural: plural.into(), verbs, everywhere: false }
    }

    pub fn to_read(target: &Target, plural: &str, namespaced: bool) -> Self {
        Self {
            group: target.group().into(),
            plural: plural.into(),
            verbs: &["get", "list"],
            everywhere: !namespaced,
        }
    }
}

/// The two ClusterRoles that give the portal these rights, by aggregation.
pub fn roles(offering: &str, rights: &[Right]) -> String {
    let role = |everywhere: bool, suffix: &str, aggregate: &str| {
        let mut verbs = BTreeMap::<_, BTreeSet<_>>::new();
        for right in rights.iter().filter(|right| right.everywhere == everywhere) {
            verbs.entry((&right.group, &right.plural)).or_default().extend(right.verbs);
        }
        let rules: Vec<Value> = verbs.into_iter().map(|((group, plural), verbs): (_, BTreeSet<&str>)| json!({"apiGroups": [group], "resources": [plural], "verbs": verbs})).collect();
        let metadata = json!({"name": format!("automat-offering-{offering}{suffix}"), "labels": {format!("automat.internal/aggregate-to-{aggregate}"): "true"}});
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules})
    };
    yaml::print_all(&[role(true, "-watch", "portal"), role(false, "", "team")])
}
