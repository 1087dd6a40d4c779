use serde_json::{Value, json};

use super::LiveObject;
use crate::{
    catalog::{Blueprint, Schema, yaml},
    crd::{Offering, Target},
};

const SPEC_SCHEMA: &str = "
type: object
properties:
  on: {type: boolean}
  count: {type: integer}
  text: {type: string}
  mode: {type: string, enum: [1m, 60s]}
  retries: {type: integer, default: 3}
  cpu: {x-kubernetes-int-or-string: true, pattern: '[KMGTPE]i'}
  switch: {type: object}
  group: {type: object, properties: {on: {type: boolean}, text: {type: string}}}
  labels: {type: object, additionalProperties: {type: string}}
  selector: {type: object, additionalProperties: {type: string}, x-kubernetes-map-type: atomic}
  raw: {type: object, x-kubernetes-preserve-unknown-fields: true}
  list: {type: array, items: {type: string}}
  set: {type: array, items: {type: string}, x-kubernetes-list-type: set}
  steps: {type: array, items: {type: object, properties: {name: {type: string}, text: {type: string}}}}
  ports:
    type: array
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [port, protocol]
    items: {type: object, properties: {port: {type: integer}, protocol: {type: string, default: TCP}, text: {type: string}}}
  fixed: {type: string}";

const FIELDS: &str = "
- {name: on, path: spec.on}
- {name: count, path: spec.count}
- {name: retries, path: spec.retries}
- {name: note, path: spec.group.text}
- {name: ports, path: spec.ports}
- {name: first, path: 'spec.steps[0].text'}
- {name: size, from: 'int(object.spec.fixed)', type: integer}";

/// A widget with an approved spec and a live one.
struct Case {
    approved: Value,
    live: Value,
    schema: Schema,
    blueprint: Blueprint,
}

fn value(text: &str) -> Value {
    yaml::parse(text).unwrap()
}

fn widget(spec: &str) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "one"}, "spec": value(spec)})
}

impl Case {
    fn new(approved: &str, live: &str) -> Self {
        let schema =
            Schema::of_object(&json!({"type": "object", "properties": {"spec": value(SPEC_SCHEMA)}}))
                .unwrap();
        let target = Target { api_version: "example.com/v1".into(), kind: "Widget".into() };
        let spec = json!({"title": "Widget", "target": target, "fields": value(FIELDS)});
        let offering = Offering::new("widget", serde_json::from_value(spec).unwrap());
        let blueprint = Blueprint::compile(&offering, &[(target, schema.clone().into())].into()).unwrap();
        Self { approved: widget(approved), live: widget(live), schema, blueprint }
    }

    /// Gives the whole live spec to one field manager. The one called `operator` also writes the status.
    fn by(mut self, manager: &str) -> Self {
        self.live["metadata"]["managedFields"] = json!([
            {"manager": manager, "time": "2030-01-02T03:04:05Z", "fieldsV1": {"f:spec": {}}},
            {"manager": "operator", "subresource": "status", "fieldsV1": {"f:status": {}}},
            {"manager": "kubectl-patch", "subresource": "status", "fieldsV1": {"f:status": {}}},
        ]);
        self
    }

    fn object(&self) -> LiveObject<'_> {
        let Self { approved, live, schema, blueprint } = self;
        LiveObject { live, approved, schema: Some(schema), blueprint: Some(blueprint), is_in_git: false }
    }

    fn drift(&self) -> Vec<String> {
        self.object().drift().into_iter().map(|drift| drift.path).collect()
    }

    fn changes(&self, spec: &str, overwrite: bool) -> Value {
        let changes = self.object().applying(&widget(spec), overwrite).changes;
        changes.into_iter().map(|change| json!([change.path, change.live, change.proposed])).collect()
    }

    fn removals(&self, spec: &str, overwrite: bool) -> Vec<String> {
        self.object().applying(&widget(spec), overwrite).removals.iter().map(ToString::to_string).collect()
    }

    fn is_contested(&self, spec: &str) -> bool {
        self.object().applying(&widget(spec), false).contested.is_some()
    }
}

#[test]
fn an_equal_form_is_no_drift_no_live_change_and_no_conflict() {
    let cases = [
        ("{on: false, count: 0, text: '', list: [], labels: {}, group: {}}", "{}"),
        ("{group: {on: false}}", "{}"),
        ("{text: 4h}", "{text: 4h0m0s}"),
        ("{text: 1.5h}", "{text: 1h30m0s}"),
        ("{text: -1h}", "{text: -1h0m0s}"),
        ("{text: .5h}", "{text: 30m0s}"),
        ("{text: 24h}", "{text: 1d}"),
        ("{text: 1024Mi}", "{text: 1Gi}"),
        ("{text: '2030-01-01T02:00:00.5+02:00'}", "{text: '2030-01-01T00:00:00Z'}"),
        ("{cpu: '0.5'}", "{cpu: 500m}"),
        ("{cpu: '1.0'}", "{cpu: '1'}"),
        ("{cpu: 1}", "{cpu: '1'}"),
        ("{raw: {n: 1.0}}", "{raw: {n: 1}}"),
        ("{}", "{retries: 3}"),
        ("{set: [a, b]}", "{set: [b, a]}"),
        ("{ports: [{port: 1}, {port: 2}]}", "{ports: [{port: 2, protocol: TCP}, {port: 1, protocol: TCP}]}"),
        ("{steps: [{name: a}]}", "{steps: [{name: a, text: ''}]}"),
        ("{}", "{on: false, group: {text: ''}}"),
    ];
    for (approved, live) in cases {
        let case = Case::new(approved, live).by("rewriter");
        assert_eq!(case.drift(), [""; 0], "{approved} against {live}");
        assert_eq!(case.changes(approved, true), json!([]), "{approved} against {live}");
        assert!(!case.is_contested("{text: other, cpu: 2, set: [c], on: true}"), "{approved} against {live}");
    }
}

#[test]
fn a_change_in_meaning_is_drift() {
    let cases = [
        ("{count: 1}", "{count: 2}", "spec.count"),
        ("{count: 9007199254740992}", "{count: 9007199254740993}", "spec.count"),
        ("{group: {on: true}}", "{}", "spec.group.on"),
        ("{text: '1.1'}", "{text: '1.10'}", "spec.text"),
        ("{text: 1Gi}", "{text: 1G}", "spec.text"),
        ("{text: 1M}", "{text: 30.44d}", "spec.text"),
        ("{text: 1h}", "{text: -1h}", "spec.text"),
        ("{}", "{fixed: '5'}", "spec.fixed"),
        ("{mode: 1m}", "{mode: 60s}", "spec.mode"),
        ("{retries: 0}", "{retries: 3}", "spec.retries"),
        ("{switch: {}}", "{}", "spec.switch"),
        ("{labels: {a: ''}}", "{labels: {}}", "spec.labels.a"),
        ("{raw: {on: false}}", "{raw: {}}", "spec.raw.on"),
        ("{list: [a, b]}", "{list: [a]}", "spec.list"),
        ("{set: [a]}", "{set: [b, a]}", "spec.set"),
        ("{steps: [{name: a}, {name: b}]}", "{steps: [{name: b}, {name: a}]}", "spec.steps"),
        ("{steps: [{name: a}]}", "{steps: [{name: a}, {name: b}]}", "spec.steps[1]"),
        ("{selector: {a: b}}", "{selector: {a: b, c: d}}", "spec.selector.c"),
        ("{ports: [{port: 1}, {port: 2}]}", "{ports: [{port: 2, protocol: TCP}]}", "spec.ports[0]"),
    ];
    for (approved, live, path) in cases {
        assert_eq!(Case::new(approved, live).by("kubectl-edit").drift(), [path], "{approved} against {live}");
    }
}

#[test]
fn a_value_at_an_unset_input_is_drift_unless_the_operator_or_a_default_put_it_there() {
    let cases = [
        ("{count: 2}", "kubectl-patch", true),
        ("{count: 2}", "script", true),
        ("{group: {text: a}}", "script", true),
        ("{ports: [{port: 1}]}", "script", true),
        ("{steps: [{text: a}]}", "script", true),
        ("{retries: 0}", "script", true),
        ("{count: 0}", "kubectl-patch", true),
        ("{count: 0}", "script", false),
        ("{count: 2}", "operator", false),
        ("{count: 2}", "automat-action", false),
        ("{retries: 3}", "kubectl-patch", false),
        ("{steps: [{name: a}]}", "kubectl-patch", false),
        ("{text: a}", "kubectl-patch", false),
    ];
    for (live, manager, is_drift) in cases {
        assert_eq!(!Case::new("{}", live).by(manager).drift().is_empty(), is_drift, "{live} by {manager}");
    }
    assert_eq!(Case::new("{}", "{count: 2}").drift(), [""; 0]);
}

#[test]
fn drift_names_the_tool_and_the_time_and_ignores_actions() {
    let drift = Case::new("{count: 1}", "{count: 5}").by("kubectl-edit").object().drift();
    assert_eq!(
        json!([drift[0].manager, drift[0].changed_at]),
        json!(["kubectl-edit", "2030-01-02T03:04:05Z"])
    );
    assert_eq!(Case::new("{count: 1}", "{count: 5}").by("automat-action-scale").drift(), [""; 0]);
}

#[test]
fn a_field_that_another_version_lacks_is_no_drift() {
    let mut case = Case::new("{renamed: a, group: text, count: 1}", "{group: {text: a}, count: 2}");
    case.approved["apiVersion"] = json!("example.com/v1beta1");
    assert_eq!(case.drift(), ["spec.count"]);
}

#[test]
fn live_changes_are_the_values_that_change_or_go() {
    let case = Case::new("{count: 1, text: a, retries: 5}", "{count: 1, text: a, retries: 5, fixed: b}")
        .by("automat");
    let expected = json!([["spec.count", 1, 2], ["spec.text", "a", null], ["spec.retries", 5, 3]]);
    assert_eq!(case.changes("{count: 2, on: true}", false), expected);
    assert_eq!(case.removals("{count: 2, on: true}", false), [""; 0]);

    let case = Case::new("{steps: [{name: a}]}", "{steps: [{name: b}, {name: a, text: c}]}").by("operator");
    let expected = json!([["spec.steps[0].text", "c", null], ["spec.steps[0]", {"name": "b"}, null]]);
    assert_eq!(case.changes("{steps: [{name: a}]}", false), expected);
}

#[test]
fn only_overwriting_removes_what_others_set_in_place_of_an_input() {
    let case = Case::new(
        "{ports: [{port: 1}]}",
        "{group: {text: a}, ports: [{port: 3}, {port: 1}, {port: 2}], fixed: b}",
    );
    let mut case = case.by("kubectl-patch");
    case.live["spec"]["ports"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|port| port["protocol"] = json!("TCP"));
    let approved = "{ports: [{port: 1}]}";
    assert_eq!(case.changes(approved, false), json!([]));
    assert!(!case.is_contested(approved));
    assert_eq!(case.removals(approved, true), ["spec.ports[2]", "spec.ports[0]", "spec.group"]);
    assert_eq!(
        Case::new("{set: [a]}", "{set: [b, a]}").by("script").removals("{set: [a]}", true),
        ["spec.set[0]"]
    );
}

#[test]
fn a_value_is_contested_if_someone_else_has_changed_its_meaning() {
    let cases = [
        ("{count: 1}", "{count: 5}", "kubectl-patch", "{count: 2}", true),
        ("{count: 1}", "{count: 5}", "kubectl-patch", "{count: 1}", true),
        ("{count: 1}", "{count: 5}", "kubectl-patch", "{}", true),
        ("{count: 1}", "{count: 5}", "kubectl-patch", "{count: 5}", false),
        ("{count: 1}", "{count: 5}", "operator", "{count: 2}", true),
        ("{count: 1}", "{count: 5}", "automat-action", "{count: 2}", false),
        ("{count: 1}", "{count: 1}", "kubectl-patch", "{}", false),
        ("{count: 1}", "{}", "kubectl-patch", "{count: 2}", false),
        ("{}", "{count: 5}", "kubectl-patch", "{count: 2}", true),
        ("{}", "{count: 5}", "operator", "{count: 2}", false),
        ("{}", "{fixed: a}", "kubectl-patch", "{fixed: b}", true),
    ];
    for (approved, live, manager, next, expected) in cases {
        assert_eq!(
            Case::new(approved, live).by(manager).is_contested(next),
            expected,
            "{approved} {live} {manager} {next}"
        );
    }
}

#[test]
fn inputs_are_read_from_the_live_values() {
    let approved = "{count: 1, on: true, fixed: '1', steps: [{name: a, text: x}]}";
    let live = "{count: 2, group: {text: b}, fixed: '4', steps: [{name: new}, {name: a, text: y}]}";
    let inputs = value("{count: 1, on: true, size: 1, first: x}");
    let expected = value("{count: 2, note: b, size: 4, first: y}");
    assert_eq!(Case::new(approved, live).by("script").object().drifted_inputs(&inputs), expected);
    let patched = Case::new(approved, live).by("automat-action");
    assert_eq!(patched.object().live_inputs(&inputs), expected);
    assert_eq!(patched.object().drifted_inputs(&inputs)["count"], 1);
}

#[test]
fn a_patch_lists_the_values_that_it_replaces() {
    let case = Case::new("{}", "{count: 1, text: a, on: true}");
    let changes = case.object().patching(&value("spec: {count: 2, text: null, on: true, fixed: b}"));
    let changes: Vec<_> =
        changes.iter().map(|change| json!([change.object, change.path, change.proposed])).collect();
    assert_eq!(changes, [json!(["Widget one", "spec.count", 2]), json!(["Widget one", "spec.text", null])]);
}

#[test]
fn the_values_of_a_secret_are_compared_but_never_shown() {
    let approved = value("{apiVersion: v1, kind: Secret, stringData: {same: a, key: old}}");
    let live = value("{apiVersion: v1, kind: Secret, data: {same: YQ==, key: bmV3}}");
    let secret =
        LiveObject { live: &live, approved: &approved, schema: None, blueprint: None, is_in_git: false };
    let (drift, changes) = (secret.drift(), secret.applying(&approved, true).changes);
    let shown = json!([drift.len(), drift[0].approved, drift[0].live, changes[0].live, changes[0].proposed]);
    assert_eq!(shown, json!([1, "(hidden)", "(hidden)", "(hidden)", "(hidden)"]));
}
