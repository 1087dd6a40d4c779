use super::*;
use crate::catalog::expr::{EvalError, Expr};

fn expr(source: &str) -> Expr {
    Expr::compile(source).unwrap()
}

#[test]
fn inputs_are_found_in_every_form_of_access() {
    let sources = [
        "inputs.x",
        "inputs.x.y",
        "inputs\n  . x",
        "(inputs).x",
        "inputs.?x",
        "inputs[\"x\"]",
        "inputs[?'x']",
        "has(inputs.x)",
        "'x' in inputs",
        "inputs.x.size()",
        "{'a': [inputs.x]}",
        "{inputs.x: 1}",
    ];
    for source in sources {
        assert_eq!(Vec::from_iter(expr(source).inputs()), ["x"], "{source}");
    }
    assert_eq!(Vec::from_iter(expr("inputs['a-b'] + inputs[inputs.c]").inputs()), ["a-b", "c"]);
}

#[test]
fn text_that_only_looks_like_an_input_is_ignored() {
    let sources = [
        "'see inputs.x'",
        "1 // inputs.x",
        "object.inputs.x",
        "object. inputs.x",
        "my_inputs.x",
        "inputs.size()",
        "inputs[name]",
    ];
    for source in sources {
        assert!(expr(source).inputs().is_empty(), "{source}");
    }
}

#[test]
fn a_macro_variable_hides_inputs_only_inside_the_macro() {
    let cases: &[(&str, &[&str])] = &[
        ("a.all(inputs, inputs.x)", &[]),
        ("inputs.a.map(inputs, inputs.x) + inputs.b", &["a", "b"]),
        ("a.exists(i, i == inputs.x)", &["x"]),
        ("a.all(inputs, .inputs.x)", &["x"]),
        ("inputs.?a.optMap(inputs, inputs.x)", &["a"]),
    ];
    for (source, inputs) in cases {
        assert_eq!(Vec::from_iter(expr(source).inputs()), *inputs, "{source}");
    }
}

#[test]
fn variables_are_those_that_no_macro_binds() {
    let cases: &[(&str, &[&str])] = &[
        ("team.name + name", &["name", "team"]),
        ("a.all( x , x > b)", &["a", "b"]),
        ("a.all(x, x > 0) && x", &["a", "x"]),
        ("x.filter(x, x > 0)", &["x"]),
        ("a.map(x, x.map(y, x + y))", &["a"]),
        ("a.sortBy(x, x.age)", &["a"]),
        ("a.replace(typo, 'b')", &["a", "typo"]),
        ("'(typo,' + typo // other", &["typo"]),
    ];
    for (source, variables) in cases {
        assert_eq!(expr(source).variables(), *variables, "{source}");
    }
}

#[test]
fn only_the_plain_comparison_makes_a_field_immutable() {
    let cases = [
        ("self == oldSelf", true),
        ("oldSelf==self", true),
        ("(self == oldSelf) // fixed", true),
        ("self >= oldSelf", false),
        ("self.a == oldSelf.a", false),
        ("self == oldSelf || self == ''", false),
        ("oldSelf ==", false),
    ];
    for (rule, is_immutable) in cases {
        let schema = schema(&json!({"x-kubernetes-validations": [{"rule": rule}]}).to_string());
        assert_eq!(schema.immutable, is_immutable, "{rule}");
    }
}

#[test]
fn expressions_have_the_documented_functions() {
    let scope = scope("{replicas: 2}");
    let cases = [
        ("inputs.replicas + 1", json!(3)),
        ("inputs.?note.orValue('none')", json!("none")),
        ("has(previous.storage)", json!(false)),
        ("team.namespace.upperAscii()", json!("TEAM-PAYMENTS")),
        ("quantity('2Ki')", json!(2048.0)),
        ("seconds('2m')", json!(120.0)),
        ("json({'b': 1, 'a': 2})", json!(r#"{"a":2,"b":1}"#)),
    ];
    for (source, expected) in cases {
        assert_eq!(scope.value(&expr(source)).unwrap(), expected, "{source}");
    }
}

#[test]
fn a_when_that_reads_a_missing_field_is_false_but_other_errors_remain() {
    let scope = scope("{}");
    assert!(scope.eval_when(None).unwrap());
    assert!(!scope.eval_when(Some(&expr("inputs.x"))).unwrap());
    assert!(matches!(scope.eval_bool(&expr("inputs.x")), Err(EvalError::MissingField(_))));
    assert!(matches!(scope.eval_when(Some(&expr("'text'"))), Err(EvalError::Other(_))));
}

#[test]
fn invalid_and_overlong_sources_do_not_compile() {
    assert!(Expr::compile("1 +").is_err());
    assert!(Expr::compile(&format!("'{}'", "a".repeat(8192))).is_err());
}

#[test]
fn each_evaluation_has_its_own_iteration_budget() {
    let scope = scope("{}");
    assert!(scope.value(&expr("lists.range(100001)")).is_err());
    // The range fits the budget, and the loop over it does not.
    assert!(scope.value(&expr("lists.range(99990).all(i, i >= 0)")).is_err());
    assert!(scope.eval_bool(&expr("lists.range(20).all(i, i >= 0)")).unwrap());
}
