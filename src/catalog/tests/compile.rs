use super::*;

fn error_places(spec: &str) -> Vec<String> {
    let (blueprint, errors) = Blueprint::compile_partial(&offering(spec), &kinds());
    let errors = [errors, blueprint.refused_values].concat();
    errors.into_iter().map(|error| error.place).collect()
}

#[test]
fn each_error_names_its_place() {
    let cases = [
        ("fields: [{name: a, path: spec.replica}]", "spec.fields[0].path"),
        ("fields: [{name: a b}]", "spec.fields[0].name"),
        ("fields: [{name: a}, {name: a}]", "spec.fields[1].name"),
        ("fields: [{name: a, path: spec.replicas, type: string}]", "spec.fields[0].type"),
        ("fields: [{name: a, path: spec.replicas, default: 10}]", "spec.fields[0].default"),
        ("fields: [{name: a, path: spec.replicas, enum: [1, 10]}]", "spec.fields[0].enum"),
        ("fields: [{name: a, pattern: '('}]", "spec.fields[0].pattern"),
        ("fields: [{name: a, when: '1 +'}]", "spec.fields[0].when"),
        ("fields: [{name: a, pick: {apiVersion: v1, kind: Secret}}]", "spec.fields[0].pick"),
        ("fields: [{name: a, type: integer, pick: {offering: b}}]", "spec.fields[0].pick"),
        ("fields: [{name: a, describedBy: {field: b, expr: item}}]", "spec.fields[0].describedBy.field"),
        ("{exposeSpec: true, fields: [{name: image}]}", "spec.fields"),
        ("set: [{path: spec.image}]", "spec.set[0]"),
        ("set: [{path: spec.replicas, value: many}]", "spec.set[0].value"),
        ("set: [{path: metadata.namespace, value: a}]", "spec.set[0].path"),
        ("set: [{path: status.phase, value: a}]", "spec.set[0].path"),
        ("set: [{path: metadata.labels.automat.internal/team, value: a}]", "spec.set[0].path"),
        ("rules: [{expr: 'true', field: missing}]", "spec.rules[0].field"),
        ("presets: [{title: A, inputs: {missing: 1}}]", "spec.presets[0].inputs"),
        ("outputs: [{name: a}]", "spec.outputs[0]"),
        ("lifetime: {max: soon}", "spec.lifetime.max"),
        ("lifetime: {default: 3d, max: 1d}", "spec.lifetime.default"),
        ("companions: [{name: a, target: {WIDGET}}, {name: a, target: {WIDGET}}]", "spec.companions[1].name"),
        ("checks: [{name: a, target: {WIDGET}, timeout: soon}]", "spec.checks[0].timeout"),
        ("actions: [{name: a}]", "spec.actions[0]"),
        ("actions: [{name: a, patch: {remove: ['spec.tags[0]']}}]", "spec.actions[0].patch"),
        ("actions: [{name: a, patch: {unlessChanged: [plan]}}]", "spec.actions[0]"),
        (
            "actions: [{name: a, patchStatus: {remove: [spec.image]}}]",
            "spec.actions[0].patchStatus.remove[0]",
        ),
        ("notes: [{from: {apiVersion: v1, kind: Secret, name: name, path: data.a}}]", "spec.notes[0]"),
        ("related: [{title: A, apiVersion: v1, kind: Secret, where: 'true'}]", "spec.related[0].kind"),
        ("children: [{}]", "spec.children[0]"),
    ];
    for (spec, place) in cases {
        assert_eq!(error_places(spec), [place], "{spec}");
    }
}

#[test]
fn all_errors_are_reported_together() {
    let spec = "{fields: [{name: ''}], lifetime: {max: soon}}";
    assert_eq!(error_places(spec), ["spec.fields[0].name", "spec.lifetime.max"]);
}

#[test]
fn a_fixed_value_may_leave_out_required_fields() {
    assert!(error_places("set: [{path: spec.storage, value: {}}]").is_empty());
}

#[test]
fn the_version_changes_with_the_spec() {
    assert_eq!(blueprint("owner: a").version, blueprint("owner: a").version);
    assert_ne!(blueprint("owner: a").version, blueprint("owner: b").version);
}

#[test]
fn the_linter_finds_unknown_variables_and_inputs() {
    let cases: &[(&str, &[&str])] = &[
        ("inputs['size'] == 'inputs.other'", &[]),
        ("[1].all(x, x > math.abs(0))", &[]),
        ("inputs['sise']", &["There is no input \"sise\". Did you mean \"size\"?"]),
        ("name.replace(teem, '')", &["There is no variable \"teem\". Did you mean \"team\"?"]),
    ];
    for (source, expected) in cases {
        let spec = json!({"fields": [{"name": "size"}], "rules": [{"expr": source}]});
        let errors = lint::check(&offering(&spec.to_string()), &kinds(), &Default::default()).errors;
        assert_eq!(
            errors.iter().map(|error| error.message.as_str()).collect::<Vec<_>>(),
            *expected,
            "{source}"
        );
    }
}

#[test]
fn the_linter_warns_when_a_requester_can_name_any_secret() {
    let cases = [
        ("exposeSpec: true", 1),
        ("{exposeSpec: true, omit: [spec.secretName]}", 0),
        ("fields: [{name: a, path: spec.secretName}]", 1),
        ("fields: [{name: a, path: spec.secretName, enum: [b]}]", 0),
        ("{fields: [{name: a}], set: [{path: spec.secretName, expr: \"inputs['a']\"}]}", 1),
    ];
    for (spec, count) in cases {
        assert_eq!(
            lint::check(&offering(spec), &kinds(), &Default::default()).warnings.len(),
            count,
            "{spec}"
        );
    }
}

#[test]
fn an_offering_document_is_checked_against_its_crd() {
    let (_, errors) =
        lint::parse::<crate::crd::Offering>(&value("spec: {title: A, target: {apiVersion: v1}, ownr: b}"));
    let expected = [
        "spec.target.kind: This is required.",
        "spec.ownr: There is no field \"ownr\". Did you mean \"owner\"?",
        "metadata.name: This is required.",
    ];
    assert_eq!(messages(&errors), expected);
}

#[test]
fn a_starter_offering_passes_the_linter() {
    let kinds = kinds();
    let (target, schema) = kinds.first_key_value().unwrap();
    let (offering, errors) =
        lint::parse::<crate::crd::Offering>(&value(&starter::offering(target, schema, &[])));
    assert_eq!(errors, []);
    let report = lint::check(&offering.unwrap(), &kinds, &Default::default());
    assert_eq!(report.errors, []);
    assert_eq!(report.warnings, []);
}

#[test]
fn a_required_field_can_be_inside_a_value_that_is_set_whole() {
    let mut schema = value(WIDGET_SCHEMA);
    schema["properties"]["spec"]["properties"]["storage"]["properties"]["class"] = json!({"type": "string"});
    let kinds =
        kinds().into_keys().map(|target| (target, Arc::new(Schema::of_object(&schema).unwrap()))).collect();
    let class = "{path: spec.storage.class, value: fast}";
    for (set, mistakes) in
        [(class.into(), 1), (format!("{{path: spec.storage, value: {{size: 1Gi}}}}, {class}"), 0)]
    {
        let report = lint::check(&offering(&format!("set: [{set}]")), &kinds, &Default::default());
        assert_eq!(report.errors.len(), mistakes, "{set}");
    }
}
