use secrecy::ExposeSecret;

use super::*;
use crate::catalog::secrets::placeholder;

const SPEC: &str = "fields: [{name: token, secret: true, pattern: '^[a-z]+$', maxLength: 9}, {name: note}]";

#[test]
fn a_value_is_replaced_kept_or_removed() {
    let inputs = blueprint(SPEC).inputs;
    let take = |mut given: Value, stored: &Value| {
        let (values, errors) = inputs.take_secrets(&mut given, stored, 3);
        (
            given["token"].clone(),
            values.get("token").map(|value| value.expose_secret().to_owned()),
            errors.len(),
        )
    };
    let (stored, none) = (json!({"token": placeholder(2)}), json!({}));
    assert_eq!(take(json!({"token": "new"}), &stored), (placeholder(3), Some("new".into()), 0));
    assert_eq!(take(json!({}), &stored), (placeholder(2), None, 0));
    assert_eq!(take(json!({"token": placeholder(1)}), &stored), (placeholder(2), None, 0));
    assert_eq!(take(json!({"token": null}), &stored), (Value::Null, None, 0));
    assert_eq!(take(json!({}), &none), (Value::Null, None, 0));
    assert_eq!(take(stored.clone(), &none), (placeholder(3), None, 1));
    // The field was an ordinary one when the resource was created.
    assert_eq!(take(json!({}), &json!({"token": "plain"})), (placeholder(3), Some("plain".into()), 0));
}

#[test]
fn no_error_quotes_the_value() {
    let inputs = blueprint(SPEC).inputs;
    for given in
        [json!("Hush"), json!(" hush "), json!("hushhushhush"), json!(4711), json!(["hush"]), json!("")]
    {
        let message = inputs.secret_value("token", &given).unwrap_err().message.to_lowercase();
        assert!(!message.contains("hush") && !message.contains("4711"), "{message}");
    }
}

#[test]
fn a_placeholder_is_no_value_for_an_ordinary_input() {
    let errors = blueprint(SPEC).inputs.check(&json!({"token": placeholder(1), "note": placeholder(1)}), &[]);
    assert_eq!(errors.iter().map(FieldError::field).collect::<Vec<_>>(), ["note"]);
}

#[test]
fn expressions_see_only_where_the_value_is() {
    let context = ExprContext {
        offering: "widget".into(),
        definition: Some(offering(SPEC).into()),
        previous: json!({"token": "old"}),
        ..context()
    };
    let read = |source, inputs| {
        context.scope(&value(inputs)).value(&crate::catalog::expr::Expr::compile(source).unwrap()).unwrap()
    };
    assert_eq!(read("[inputs, previous]", "{token: hush, note: a}"), json!([{"note": "a"}, {}]));
    assert_eq!(
        read("secrets.token.name + '/' + secrets.token.key", "{token: hush}"),
        "orders-widget-inputs/token"
    );
    assert_eq!(read("has(secrets.token)", "{}"), false);
}

#[test]
fn an_offering_cannot_put_the_value_elsewhere() {
    let token = "fields: [{name: token, secret: true}]";
    let cases = [
        ("fields: [{name: token, secret: true, path: spec.image}]".into(), "spec.fields[0].path"),
        ("fields: [{name: token, secret: true, default: a}]".into(), "spec.fields[0].default"),
        (format!("{{{token}, set: [{{path: spec.image, expr: inputs.token}}]}}"), "spec.set[0].expr"),
        (format!("{{{token}, set: [{{path: spec.image, expr: secrets.tokn.name}}]}}"), "spec.set[0].expr"),
        (format!("{{{token}, presets: [{{title: A, inputs: {{token: a}}}}]}}"), "spec.presets[0].inputs"),
        (format!("{{{token}, delivery: {{git: {{url: 'https://example.com/a.git'}}}}}}"), "spec.delivery"),
        (format!("actions: [{{name: a, {token}, patch: {{}}}}]"), "spec.actions[0].fields[0].secret"),
    ];
    for (spec, place) in cases {
        let errors = lint::check(&offering(&spec), &kinds(), &Catalog::default()).errors;
        assert_eq!(errors.iter().map(|error| &error.place).collect::<Vec<_>>(), [place], "{spec}");
    }
}
