use super::*;

fn resolve(blueprint: &Blueprint, given: &str) -> Result<Value, String> {
    let (inputs, _) = blueprint.inputs.resolve(&value(given), |inputs| context().scope(inputs))?;
    Ok(inputs)
}

#[test]
fn defaults_are_applied_and_hidden_inputs_are_dropped() {
    let blueprint = blueprint(
        "
        fields:
          - {name: backups, default: true}
          - {name: schedule, default: daily, when: inputs.backups}
          - {name: hour, default: 2, when: inputs.schedule == 'daily'}",
    );
    let cases = [
        ("{}", "{backups: true, schedule: daily, hour: 2}"),
        ("{hour: null}", "{backups: true, schedule: daily, hour: 2}"),
        ("{schedule: hourly}", "{backups: true, schedule: hourly}"),
        ("{backups: false, hour: 5}", "{backups: false}"),
    ];
    for (given, expected) in cases {
        assert_eq!(resolve(&blueprint, given), Ok(value(expected)), "{given}");
    }
}

#[test]
fn conditions_that_never_settle_are_an_error() {
    let blueprint = blueprint("fields: [{name: a, default: 1, when: '!has(inputs.a)'}]");
    assert!(resolve(&blueprint, "{}").is_err());
}

#[test]
fn a_hidden_input_is_not_required() {
    let inputs = blueprint("fields: [{name: a, required: true, when: 'false'}]").inputs;
    assert_eq!(messages(&inputs.check(&json!({}), &[])), ["a: This is required."]);
    assert_eq!(inputs.check(&json!({}), &["a"]), []);
}

#[test]
fn a_field_can_narrow_the_crds_limits_but_not_widen_them() {
    let inputs = blueprint("fields: [{name: count, path: spec.replicas, minimum: 0, maximum: 5}]").inputs;
    for (count, is_valid) in [(0, false), (1, true), (5, true), (6, false)] {
        assert_eq!(inputs.check(&json!({"count": count}), &[]).is_empty(), is_valid, "{count}");
    }
}

#[test]
fn a_default_such_as_10gi_implies_a_quantity() {
    let inputs = blueprint("fields: [{name: size, default: 10Gi}]").inputs;
    assert_eq!(inputs.check(&value("size: large"), &[]).len(), 1);
}

#[test]
fn an_exposed_spec_leaves_out_what_the_offering_controls() {
    let blueprint = blueprint(
        "
        exposeSpec: true
        omit: [spec.secretName]
        fields: [{name: size, path: spec.storage.size}]
        set: [{path: spec.image, value: fixed}]",
    );
    let names: Vec<_> = blueprint.inputs.schema.properties.keys().collect();
    assert_eq!(names, ["size", "replicas", "zone", "tags"]);
    for (path, input) in
        [("spec.storage.size", Some("size")), ("spec.tags[1]", Some("tags[1]")), ("spec.image", None)]
    {
        let found = blueprint.inputs.input_for_path(&path.parse().unwrap());
        assert_eq!(found.map(|path| path.to_string()).as_deref(), input, "{path}");
    }
}

#[test]
fn the_json_schema_requires_only_what_a_caller_must_send() {
    let blueprint = blueprint(
        "
        fields:
          - {name: a, required: true}
          - {name: b, required: true, default: 1}
          - {name: c, required: true, when: 'true'}",
    );
    let schema = blueprint.inputs.to_json_schema();
    assert_eq!(schema["required"], json!(["a"]));
    assert_eq!(schema["properties"]["b"], json!({"type": "integer", "title": "B", "default": 1}));
    assert_eq!(schema["additionalProperties"], false);
}
