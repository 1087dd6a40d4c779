use super::*;

const OFFERING: &str = "
fields:
  - {name: size, path: spec.storage.size}
  - {name: count, type: integer}
  - {name: standby, type: boolean}
set:
  - {path: spec.image, value: fixed}
  - {path: spec.replicas, expr: 'has(inputs.count) ? inputs.count * 2 : null'}
companions:
  - {name: standby, when: inputs.standby, target: {WIDGET}, set: [{path: spec.zone, expr: name}]}";

fn render(blueprint: &Blueprint, inputs: &str) -> Vec<Value> {
    blueprint.render(&value(inputs), &context()).unwrap()
}

#[test]
fn a_manifest_has_the_inputs_the_settings_and_the_teams_namespace() {
    let expected = json!({
        "apiVersion": "example.com/v1",
        "kind": "Widget",
        "metadata": {
            "name": "orders",
            "namespace": "team-payments",
            "labels": {"automat.internal/team": "payments", "automat.internal/offering": "widget"},
        },
        "spec": {"storage": {"size": "1Gi"}, "image": "fixed", "replicas": 4},
    });
    assert_eq!(render(&blueprint(OFFERING), "{size: 1Gi, count: 2}"), [expected]);
}

#[test]
fn a_null_expression_sets_nothing() {
    assert_eq!(render(&blueprint(OFFERING), "{}")[0]["spec"], json!({"image": "fixed"}));
}

#[test]
fn a_companion_exists_only_while_its_condition_is_true() {
    let blueprint = blueprint(OFFERING);
    assert_eq!(render(&blueprint, "standby: false").len(), 1);
    let manifests = render(&blueprint, "standby: true");
    assert_eq!(manifests[1]["metadata"]["name"], "orders-standby");
    assert_eq!(manifests[1]["spec"], json!({"zone": "orders"}));
    assert_eq!(blueprint.missing_kind_error(blueprint.target()).field(), "standby");
}

#[test]
fn no_input_overrides_a_setting_or_automats_labels() {
    let blueprint = blueprint(
        "{fields: [{name: labels, path: metadata.labels}], set: [{path: metadata.labels.a, value: b}]}",
    );
    let manifests = render(&blueprint, "labels: {a: mine, automat.internal/team: other}");
    assert_eq!(manifests[0]["metadata"]["labels"]["a"], "b");
    assert_eq!(manifests[0]["metadata"]["labels"]["automat.internal/team"], "payments");
}

#[test]
fn a_setting_that_cannot_be_evaluated_fails_the_rendering() {
    let blueprint = blueprint("set: [{path: spec.image, expr: inputs.missing}]");
    assert!(blueprint.render(&json!({}), &context()).is_err());
}

#[test]
fn an_error_in_a_manifest_is_attached_to_the_input_that_caused_it() {
    let blueprint = blueprint(OFFERING);
    let manifests = render(&blueprint, "{size: 1Gi, count: 5, standby: true}");
    assert_eq!(messages(&blueprint.check_manifests(&manifests)), ["count: This must be at most 9."]);
    let cases = [
        (0, "spec.storage.size", "size: No."),
        (0, "metadata.name", "name: No."),
        (0, "spec.image", "Widget spec.image: No."),
        (1, "spec.storage.size", "Widget spec.storage.size: No."),
    ];
    for (position, field, expected) in cases {
        assert_eq!(
            blueprint.error_for_manifest_field(&manifests, position, field, "No.").to_string(),
            expected
        );
    }
}

#[test]
fn a_value_that_is_missing_from_a_manifest_is_a_missing_input() {
    let errors =
        blueprint(OFFERING).check_manifests(&[value(&format!("{{{WIDGET}, spec: {{storage: {{}}}}}}"))]);
    assert_eq!(messages(&errors), ["size: This is required."]);
    assert!(errors[0].is_missing_value());
}

#[test]
fn extracting_reverses_rendering_and_names_what_no_input_controls() {
    let blueprint = blueprint(OFFERING);
    let mut manifest = render(&blueprint, "size: 1Gi").remove(0);
    assert!(blueprint.is_manifest(&manifest));
    assert_eq!(blueprint.extract(&manifest, &context()), (value("size: 1Gi"), Vec::new()));

    manifest["spec"]["image"] = json!("mine");
    manifest["spec"]["zone"] = json!("a");
    let expected = [
        "The offering sets spec.image to \"fixed\". Remove it from the manifest.",
        "The offering does not let you set spec.zone. Remove it from the manifest.",
    ];
    assert_eq!(messages(&blueprint.extract(&manifest, &context()).1), expected);
}

#[test]
fn a_check_is_skipped_only_when_its_condition_is_false() {
    let blueprint = blueprint("checks: [{name: scan, when: inputs.scan, target: {WIDGET}}]");
    let render = |inputs| blueprint.checks[0].render(&blueprint, &value(inputs), &context());
    assert_eq!(blueprint.checks[0].timeout.as_secs(), 600);
    assert_eq!(render("scan: false"), Ok(None));
    assert!(render("{}").is_err());
    let manifest = render("scan: true").unwrap().unwrap();
    assert_eq!(manifest["metadata"]["name"], "orders-scan");
    assert_eq!(manifest["metadata"]["annotations"]["automat.internal/inputs"], r#"{"scan":true}"#);
}
