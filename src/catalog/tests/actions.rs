use super::*;

/// An offering with the inputs `count` and `note`, and one action called `run` with the keys in `action`.
fn with_action(action: &str) -> Blueprint {
    let fields = "[{name: count, path: spec.replicas}, {name: note}]";
    blueprint(&format!("{{fields: {fields}, actions: [{{name: run, {action}}}]}}"))
}

fn run(action: &str, inputs: &str) -> RenderedAction {
    let blueprint = with_action(action);
    let context =
        ExprContext { previous: value("{count: 1, note: a}"), request: Some(value("id: r1")), ..context() };
    blueprint.actions[0].render(&blueprint, &value(inputs), &context, "x1").unwrap()
}

#[test]
fn a_patch_of_a_path_that_an_input_controls_changes_that_input() {
    let cases = [
        ("patch: {set: [{path: spec.image, expr: request.id}]}", "{}", "spec: {image: r1}", None),
        ("patch: {remove: [spec.image]}", "{}", "spec: {image: null}", None),
        (
            "patch: {set: [{path: spec.replicas, expr: inputs.count + 1}]}",
            "{}",
            "{}",
            Some("{count: 2, note: a}"),
        ),
        ("patch: {remove: [inputs.note]}", "{}", "{}", Some("count: 1")),
        ("fields: [{name: to, path: spec.replicas}], patch: {}", "to: 3", "{}", Some("{count: 3, note: a}")),
    ];
    for (action, given, expected_patch, expected_inputs) in cases {
        let RenderedAction::Patch { patch, inputs, .. } = run(action, given) else {
            panic!("{action} is a patch")
        };
        assert_eq!(patch, value(expected_patch), "{action}");
        assert_eq!(inputs, expected_inputs.map(value), "{action}");
    }
}

#[test]
fn a_patch_of_another_object_changes_no_input() {
    let action = "patch: {of: {WIDGET, name: name}, set: [{path: spec.replicas, value: 2}]}";
    let RenderedAction::Patch { of: Some((_, name)), patch, inputs: None, .. } = run(action, "{}") else {
        panic!()
    };
    assert_eq!(name, "orders");
    assert_eq!(patch, value("spec: {replicas: 2}"));
}

#[test]
fn a_created_object_is_named_after_the_resource_and_the_action() {
    let RenderedAction::Create { manifest, owned: false } = run("create: {target: {WIDGET}}", "{}") else {
        panic!()
    };
    assert_eq!(manifest["metadata"]["name"], "orders-run-x1");
    assert_eq!(manifest["metadata"]["namespace"], "team-payments");
}

#[test]
fn a_delete_evaluates_the_name() {
    let action = "delete: {WIDGET, name: name + '-0'}";
    assert!(
        matches!(run(action, "{}"), RenderedAction::Delete { name, recreated: false, .. } if name == "orders-0")
    );
}

#[test]
fn a_request_starts_from_the_resources_inputs() {
    let RenderedAction::Request { name, inputs } = run("request: {inputs: \"{'note': name}\"}", "{}") else {
        panic!()
    };
    assert_eq!(name, "orders-x1");
    assert_eq!(inputs, value("{count: 1, note: orders}"));
}

#[test]
fn an_action_is_available_only_while_its_condition_is_true() {
    let blueprint = with_action("when: inputs.count > 1, patch: {}");
    for (inputs, is_available) in [("count: 2", true), ("count: 1", false), ("{}", false)] {
        assert_eq!(blueprint.actions[0].is_available(&scope(inputs), &json!({})), is_available, "{inputs}");
    }
}

#[test]
fn an_action_that_only_changes_inputs_does_not_write_to_the_cluster() {
    let cases = [
        ("patch: {set: [{path: spec.replicas, value: 2}]}", false),
        ("request: {}", false),
        ("patch: {set: [{path: spec.image, value: a}]}", true),
        ("patchStatus: {set: [{path: status.phase, value: a}]}", true),
        ("create: {target: {WIDGET}}", true),
    ];
    for (action, expected) in cases {
        let blueprint = with_action(action);
        assert_eq!(blueprint.actions[0].writes_to_cluster(&blueprint), expected, "{action}");
    }
}
