//! What an edit of an offering means for the resources that exist: renamed and immutable inputs, and names.

use super::*;

fn change(previous: &str, live_spec: &str) -> ExprContext {
    ExprContext { previous: value(previous), object: json!({"spec": value(live_spec)}), ..context() }
}

/// The inputs that a change gives, or the fields that it is refused at.
fn changed(blueprint: &Blueprint, context: &ExprContext, given: &str) -> Result<Value, Vec<String>> {
    let declared = blueprint.inputs.for_change(context);
    let (inputs, hidden) = declared.resolve(&value(given), |inputs| context.scope(inputs)).unwrap();
    let errors = [
        declared.check(&inputs, &hidden),
        declared.check_immutable(&inputs, &context.previous),
        blueprint.policy.violations(&declared, &inputs, context).unwrap(),
        blueprint.check_gained_inputs(
            &declared,
            &context.name,
            &blueprint.render(&inputs, context).unwrap(),
            &[&context.object],
        ),
    ];
    let fields: indexmap::IndexSet<_> = errors.concat().iter().map(FieldError::field).collect();
    if fields.is_empty() { Ok(inputs) } else { Err(fields.into_iter().collect()) }
}

#[test]
fn an_immutable_value_stands() {
    let image = |keys: &str| format!("fields: [{{name: image, path: spec.image, immutable: true, {keys}}}]");
    let refused = Err("image");
    let cases = [
        // The offering, the stored inputs, the live spec, what is given, and the result.
        (image("enum: [v2]"), "{image: v1}", "{image: v1}", "{image: v1}", Ok("{image: v1}")),
        (image("enum: [v2]"), "{image: v1}", "{image: v1}", "{image: v2}", refused),
        (image("default: v2"), "{image: v1}", "{image: v1}", "{}", Ok("{image: v1}")),
        (image(""), "{image: v1}", "{image: v1}", "{}", refused),
        (image("default: v2"), "{}", "{image: v1}", "{}", Ok("{image: v1}")),
        (image("default: v2"), "{}", "{image: v1}", "{image: v1}", Ok("{image: v1}")),
        (image("default: v2"), "{}", "{image: v1}", "{image: v2}", refused),
        (image("default: v2"), "{}", "{}", "{}", Ok("{}")),
        (image("required: true"), "{}", "{}", "{}", Ok("{}")),
        (image(""), "{}", "{image: v1}", "{}", Ok("{}")),
        (image(""), "{}", "{}", "{image: v1}", refused),
        (image("renamedFrom: tag, enum: [v2]"), "{tag: v1}", "{image: v1}", "{tag: v1}", Ok("{image: v1}")),
        // The CRD's rule applies only once the field has a value.
        ("fields: [{name: zone, path: spec.zone}]".into(), "{}", "{}", "{zone: a}", Ok("{zone: a}")),
        (
            "fields: [{name: zone, path: spec.zone}]".into(),
            "{zone: a}",
            "{zone: a}",
            "{zone: b}",
            Err("zone"),
        ),
        (
            "fields: [{name: zone, path: spec.zone, default: b}]".into(),
            "{}",
            "{zone: a}",
            "{}",
            Ok("{zone: a}"),
        ),
    ];
    for (spec, previous, live, given, expected) in cases {
        let expected = expected.map(value).map_err(|field| vec![field.to_owned()]);
        assert_eq!(
            changed(&blueprint(&spec), &change(previous, live), given),
            expected,
            "{spec}: {previous} to {given}"
        );
    }
}

#[test]
fn a_gained_input_that_only_feeds_an_expression_cannot_move_the_object() {
    let spec = |from: &str| {
        format!(
            "{{fields: [{{name: tag, default: v2, immutable: true, {from}}}], set: [{{path: spec.image, expr: inputs.tag}}]}}"
        )
    };
    let context = change("{}", "{image: v1}");
    assert_eq!(changed(&blueprint(&spec("")), &context, "{}"), Err(vec!["tag".into()]));
    assert_eq!(changed(&blueprint(&spec("")), &context, "{tag: v1}"), Ok(value("{tag: v1}")));
    assert_eq!(changed(&blueprint(&spec("from: object.spec.image")), &context, "{}"), Ok(value("{tag: v1}")));
}

#[test]
fn a_change_is_held_only_to_the_rules_that_it_could_meet() {
    let with_rule = |rule: &str| {
        let fields = "[{name: image, path: spec.image, immutable: true}, {name: count, path: spec.replicas}]";
        let blueprint = blueprint(&format!("{{fields: {fields}, rules: [{{expr: \"{rule}\"}}]}}"));
        changed(&blueprint, &change("{image: v1, count: 1}", "{}"), "{image: v1, count: 2}").is_ok()
    };
    assert!(with_rule("inputs.image != 'v1'") && with_rule("size(name) < 3"));
    for rule in
        ["inputs.image != 'v1' || inputs.count == 1", "inputs.image != 'v1' || size(inputs) == 1", "false"]
    {
        assert!(!with_rule(rule), "{rule}");
    }
}

#[test]
fn an_earlier_name_works_in_inputs_and_expressions() {
    let spec = "fields: [{name: count, renamedFrom: 'replicas, copies', path: spec.replicas}]";
    let inputs = blueprint(spec).inputs;
    assert_eq!(inputs.given_with_current_names(&value("{copies: 2}")), Ok(value("{count: 2}")));
    assert_eq!(inputs.given_with_current_names(&value("{replicas: 2, count: 2}")), Ok(value("{count: 2}")));
    assert_eq!(
        inputs.given_with_current_names(&value("{replicas: 2, count: 3}")).unwrap_err()[0].field(),
        "count"
    );
    let context = ExprContext { definition: Some(offering(spec).into()), ..change("{replicas: 1}", "{}") };
    let sum = crate::catalog::expr::Expr::compile("inputs.count + previous.count").unwrap();
    assert_eq!(context.scope(&value("{copies: 2}")).value(&sum).unwrap(), 3);
}

#[test]
fn mistakes_in_names_are_found() {
    let cases = [
        (
            "fields: [{name: a, renamedFrom: b}, {name: b}]",
            "spec.fields[0].renamedFrom: \"b\" must be a name that no other input has",
        ),
        (
            "{fields: [{name: a, renamedFrom: b}], rules: [{expr: inputs.b == ''}]}",
            "spec.rules[0].expr: The input \"b\" is now called \"a\".",
        ),
        ("cost: {monthly: team.costCenter}", "spec.cost.monthly: There is no team field \"costCenter\"."),
        (
            "rules: [{expr: \"requester.group == ''\"}]",
            "spec.rules[0].expr: There is no requester field \"group\". Did you mean \"groups\"?",
        ),
        ("objectName: name", "spec.objectName: Only a cluster-scoped target takes this."),
        (
            "patchBeforeDelete: {set: [{path: spec.image, expr: name}]}",
            "spec.patchBeforeDelete.set: Give spec.image a value",
        ),
    ];
    for (spec, start) in cases {
        let errors = messages(&lint::check(&offering(spec), &kinds(), &Catalog::default()).errors);
        assert!(errors.len() == 1 && errors[0].starts_with(start), "{spec}: {errors:?}");
    }
    let known = "rules: [{expr: \"team.name + team.namespace + team.title + team.labels.a + json(team.quota) != requester.email\"}]";
    assert_eq!(lint::check(&offering(known), &kinds(), &Catalog::default()).errors, []);
}

#[test]
fn a_starter_takes_a_free_name() {
    let name = |api_version: &str, kind: &str, taken: &[&str]| {
        let taken: Vec<_> = taken.iter().map(ToString::to_string).collect();
        let target = Target { api_version: api_version.into(), kind: kind.into() };
        value(&starter::offering(&target, &Schema::anything(), &taken))["metadata"]["name"].clone()
    };
    assert_eq!(name("example.com/v1", "Widget", &[]), "widget");
    assert_eq!(name("postgresql.cnpg.io/v1", "Database", &[]), "postgresql-database");
    assert_eq!(name("example.com/v1", "Widget", &["widget", "example-widget"]), "example-widget-2");
    assert_eq!(name("example.com/v1", "WidgetWatch", &["widget"]), "example-widget-watch");
}

#[test]
fn cluster_wide_names_do_not_collide() {
    assert_ne!(names::cluster_wide("a-b", "c"), names::cluster_wide("a", "b-c"));
    let long = |name| names::cluster_wide(&"n".repeat(63), name);
    assert!(long("a") != long("b") && names::validation_error(&long("a")).is_none());
}
