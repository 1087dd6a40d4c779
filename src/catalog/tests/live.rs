//! The parts of an offering that are evaluated against live objects.

use super::*;
use crate::{crd::CheckResultRules, health::Health};

fn with_status(status: &str) -> Scope {
    ExprContext { object: json!({"status": value(status)}), ..context() }.scope(&json!({}))
}

#[test]
fn the_first_true_health_rule_decides() {
    let rules = blueprint("health: {ready: object.status.up, failed: object.status.broken}").health_rules;
    let cases = [
        ("up: true", Some(Health::Ready), false),
        ("{up: true, broken: true}", Some(Health::Failed), false),
        ("up: false", None, true),
        ("{}", None, false),
    ];
    for (status, health, is_not_ready) in cases {
        assert_eq!(rules.health(&with_status(status)), health, "{status}");
        assert_eq!(rules.ready_rule_is_false(&with_status(status)), is_not_ready, "{status}");
    }
}

#[test]
fn links_are_http_only() {
    let rules = blueprint("links: [{title: Logs, url: object.status.url}]").health_rules;
    for (status, count) in [("url: https://example.com", 1), ("url: ftp://example.com", 0), ("{}", 0)] {
        assert_eq!(rules.links(&with_status(status)).len(), count, "{status}");
    }
}

#[test]
fn an_empty_selector_selects_nothing() {
    let rules = blueprint("children: [{WIDGET, selector: object.status.labels}]").health_rules;
    assert_eq!(rules.selectors(&with_status("labels: {a: b}")).len(), 1);
    assert!(rules.selectors(&with_status("labels: {}")).is_empty());
}

#[test]
fn outputs_without_a_value_are_left_out() {
    let blueprint = blueprint(
        "
        outputs:
          - {name: host, expr: object.status.host}
          - {name: port, expr: object.status.port}
          - {each: object.status.results}",
    );
    let outputs = blueprint.outputs(&with_status("{host: db, results: [{name: a, value: 1}, {name: b}]}"));
    assert_eq!(Value::Object(outputs), value("{host: db, a: 1}"));
}

#[test]
fn notes_are_text_or_yaml() {
    let blueprint = blueprint(
        "
        notes:
          - {expr: name}
          - {expr: object.status}
          - {expr: object.status.missing}
          - {expr: name, when: 'false'}
          - {expr: team.name, beforeDelete: true}",
    );
    let notes = |before_delete| -> Value {
        let notes = blueprint.page_content.notes(&with_status("a: 1"), before_delete);
        notes.iter().map(|note| json!([note.text, note.is_code])).collect()
    };
    assert_eq!(notes(false), json!([["orders", false], ["a: 1\n", true]]));
    assert_eq!(notes(true), json!([["payments", false]]));
}

#[test]
fn credentials_reveal_only_the_listed_keys() {
    let blueprint = blueprint("credentials: {secret: object.status.secret, keys: [uri, password]}");
    assert_eq!(blueprint.secret_name(&with_status("{}")), None);
    assert_eq!(blueprint.secret_name(&with_status("secret: a")).as_deref(), Some("a"));
    assert_eq!(blueprint.secret_keys(vec!["password", "admin"]), ["password"]);
    assert!(!blueprint.matches_secret(with_status("{}"), &json!({})));
}

#[test]
fn a_check_passes_only_when_it_has_succeeded() {
    let general = CheckResultRules::default();
    let own =
        CheckResultRules { succeeded: Some("object.status.passed".into()), ..CheckResultRules::default() };
    let cases = [
        (&general, "phase: Succeeded", Health::Succeeded),
        (&general, "phase: Ready", Health::Progressing),
        (&general, "phase: Failed", Health::Failed),
        (&own, "phase: Succeeded", Health::Progressing),
        (&own, "passed: true", Health::Succeeded),
        (&own, "{passed: true, phase: Failed}", Health::Failed),
    ];
    for (rules, status, health) in cases {
        assert_eq!(assess_check(rules, &json!({"status": value(status)})).health, health, "{status}");
    }
}
