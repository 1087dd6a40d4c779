//! Seeded property tests of our own parsers: none panics, and each reads back what its printer wrote.

use std::time::Duration;

use automat::{
    catalog::{
        Schema,
        expr::Expr,
        form::{Draft, Key, ParsedDraft},
        formats::Format,
        names, yaml,
    },
    values::{self, Path},
};
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::support::{Value, json};

tests![no_text_makes_a_parser_panic, what_is_printed_reads_back];

fn for_all<S: Strategy>(cases: S, holds: impl Fn(S::Value)) {
    let config =
        Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&cases, |case| {
        holds(case);
        Ok(())
    });
    outcome.unwrap();
}

/// Mostly the signs that mean something to one parser or another.
const NOISE: &str =
    r#"([-+.,:/*?@#&~_ \[\]"'{}()\n\x00é𝄞]|[0-9]{1,24}|[a-eEGimMhsw]|inputs\.|metadata\.labels|\PC){0,14}"#;

async fn no_text_makes_a_parser_panic() {
    use Format::*;
    let schema = json!({"type": "object", "properties": {"a": {"type": "array", "items": {"type": "integer"}}, "b": {"type": "object", "additionalProperties": {"type": "number"}}}});
    let schema: Schema = serde_json::from_value(schema).unwrap();
    for_all((NOISE, NOISE), |(text, other)| {
        _ = (
            values::parse_quantity(&text),
            values::parse_duration(&text),
            values::humanize(&text),
            names::validation_error(&text),
            yaml::documents(&text),
        );
        _ = Path::from_api_server(&text, &json!({"a": [{"b.c": 1}], &other: {}}));
        _ = text.parse::<Path>().map(|path| path.set(&mut json!({"a": [1]}), json!(1)));
        _ = Expr::compile(&text).map(|expr| (expr.variables(), expr.inputs().len()));
        for format in [Quantity, Duration, Cron, CronSeconds, Date, DateTime, Byte, Ipv4, Ipv6] {
            _ = (format.validation_error(&text), format.describe(&text, chrono::DateTime::UNIX_EPOCH));
        }
        let mut draft = Draft::default();
        let names = ["inputs.", "inputs.a.", "yaml.", "key.b.", "inputs.b.", "blank.a."]
            .map(|start| format!("{start}{text}"));
        draft.fill(names.iter().map(|name| (name.as_str(), other.as_str())));
        ParsedDraft::of(&schema, &draft);
    });
}

async fn what_is_printed_reads_back() {
    for_all(1..=3650 * 86400u64, |seconds| {
        let time = Duration::from_secs(seconds);
        assert_eq!(values::parse_duration(&values::format_duration_exact(time)), Ok(time));
    });
    for_all(0..1_000_000u32, |amount| {
        assert_eq!(values::parse_quantity(&format!("{amount}Ki")), Some(f64::from(amount) * 1024.0));
        assert_eq!(values::parse_quantity(&format!("{amount}000m")), Some(amount.into()));
    });
    for_all(vec((r#"[a-c./\[é-]{0,5}"#, proptest::option::of(0..1000usize)), 1..5), |steps| {
        let path = steps.iter().fold(Path::default(), |path, (key, index)| {
            index.map_or(path.key(key), |index| path.key(key).index(index))
        });
        assert_eq!(path.to_string().parse(), Ok(path));
    });
    for_all((NOISE, NOISE), |(outer, inner)| {
        let key = Key::default().child(&outer).child(&inner);
        assert_eq!(Key::split(&format!("inputs{key}")), ("inputs", key));
    });
    let leaves = prop_oneof![
        NOISE.prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<bool>().prop_map(Value::from)
    ];
    let documents = leaves.prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(NOISE, inner, 0..4).prop_map(|fields| json!(fields))
        ]
    });
    for_all(documents, |value| assert_eq!(yaml::parse(&yaml::print(&value)), Ok(value)));
}
