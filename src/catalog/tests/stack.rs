use super::*;
use crate::catalog::{
    expr::Expr,
    stack::{NoValue, evaluate, outputs_read},
};

fn stack(rest: &str) -> Result<Blueprint, Vec<Diagnostic>> {
    Blueprint::compile(&offering(&format!("{{target: null, {rest}}}")), &kinds())
}

#[test]
fn the_order_follows_from_references_and_after() {
    let components = "[{name: app, offering: x, after: [job], inputs: {a: \"[1].map(n, components['db'].name)\"}},
                       {name: job, offering: x, inputs: {a: components.?db.name.orValue(''), b: '[1].map(components, components)'}},
                       {name: db, offering: x, inputs: {size: 2}}]";
    let blueprint = stack(&format!("components: {components}")).unwrap();
    let order = blueprint.stack.unwrap().components.into_iter().map(|one| json!([one.name, one.after]));
    assert_eq!(order.collect::<Value>(), json!([["db", []], ["job", ["db"]], ["app", ["db", "job"]]]));
}

#[test]
fn a_stack_takes_nothing_that_is_about_objects() {
    for (rest, place) in [
        ("components: []", "spec.target"),
        ("components: [{name: a, offering: x}], cost: {monthly: 1}", "spec.cost"),
        ("components: [{name: a, offering: x}], fields: [{name: n, path: spec.n}]", "spec.fields[0].path"),
        ("components: [{name: a, offering: x}, {name: a, offering: x}]", "spec.components[1].name"),
        ("components: [{name: a, offering: x, after: [a]}]", "spec.components[0]"),
        ("components: [{name: a, offering: x, when: has(components.b)}]", "spec.components[0].when"),
    ] {
        let places: Vec<_> = stack(rest).err().unwrap().into_iter().map(|mistake| mistake.place).collect();
        assert_eq!(places, [place]);
    }
    assert!(Blueprint::compile(&offering("components: [{name: a, offering: x}]"), &kinds()).is_err());
}

#[test]
fn only_what_can_read_an_output_waits_for_it() {
    for (source, read) in [
        ("components.db.name", &[][..]),
        ("has(components.db) && 'db' in components", &[]),
        ("components.db.outputs.host", &["db"]),
        ("components.db.outputs[inputs.key]", &["db"]),
        ("[components.db].map(one, one.outputs.host)", &["db"]),
    ] {
        assert_eq!(outputs_read(&Expr::compile(source).unwrap()), read, "{source}");
    }
}

#[test]
fn an_absent_input_is_left_out_and_an_absent_output_is_awaited() {
    let components = value("{db: {name: shop-db, outputs: {port: 5432}}}");
    let evaluated =
        |source| evaluate(&Expr::compile(source).unwrap(), context().scope(&json!({})), &components);
    assert_eq!(evaluated("components.db.outputs.port + 1"), Ok(json!(5433)));
    for left_out in
        ["inputs.host", "components.cache.outputs.host", "inputs.port + components.db.outputs.port"]
    {
        assert_eq!(evaluated(left_out), Ok(Value::Null));
    }
    assert_eq!(
        evaluated("components.db.outputs.host"),
        Err(NoValue::MissingOutput { component: "db".into(), output: "host".into() })
    );
    assert_eq!(evaluated("components.db.outputs.?host.orValue('none')"), Ok(json!("none")));
    assert!(matches!(evaluated("1 / 0"), Err(NoValue::Failed(_))));
}
