//! Any value that a schema accepts survives the form, for generated schemas and values.

use automat::catalog::{
    Schema,
    form::{Draft, ParsedDraft},
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::support::*;

tests![generated_values_survive_a_draft, generated_values_survive_the_page];

const TEXTS: [&str; 24] = [
    "",
    " ",
    "plain",
    " padded ",
    "15",
    "no",
    "1e3",
    "0123",
    "true",
    "null",
    "~",
    "\"\"",
    "a: b",
    "- c",
    "# d",
    "two\nlines",
    "\nleading",
    "trailing\n",
    "cr\r\nlf",
    "tab\there",
    "<b>&amp;",
    "ü😀",
    "a.b/c",
    "1,5",
];
const NAMES: [&str; 9] =
    ["alpha", "betaGamma", "with.dot", "with~tilde", "with space", "0", "name", "no", "x/y"];

fn schema(random: &mut StdRng, depth: u32) -> Value {
    let mut schema = match random.random_range(0..if depth == 0 { 8 } else { 13 }) {
        0 | 1 => json!({"type": "string"}),
        2 => json!({"type": "string", "enum": ["", "15", "no", "plain"]}),
        3 => json!({"type": "integer"}),
        4 => json!({"type": "number"}),
        5 => json!({"type": "boolean"}),
        6 => json!({"x-kubernetes-int-or-string": true}),
        7 => json!({"x-kubernetes-preserve-unknown-fields": true}),
        8 | 9 => json!({"type": "array", "items": self::schema(random, depth - 1)}),
        10 => json!({"type": "object", "additionalProperties": self::schema(random, depth - 1)}),
        _ => object(random, depth - 1),
    };
    if random.random_bool(0.15) && schema["enum"].is_null() {
        schema["nullable"] = json!(true);
    }
    if random.random_bool(0.2)
        && ["string", "integer", "boolean"].iter().any(|type_| schema["type"] == *type_)
    {
        schema["default"] = filled(random, &schema);
    }
    schema
}

fn object(random: &mut StdRng, depth: u32) -> Value {
    let names: Vec<_> = NAMES.into_iter().filter(|_| random.random_bool(0.4)).chain(["always"]).collect();
    let properties: Value = names.iter().map(|name| (*name, schema(random, depth))).collect();
    json!({"type": "object", "properties": properties, "required": names.into_iter().filter(|_| random.random_bool(0.25)).collect::<Vec<_>>()})
}

fn value(random: &mut StdRng, schema: &Value) -> Value {
    if schema["nullable"] == true && random.random_bool(0.3) { Value::Null } else { filled(random, schema) }
}

fn filled(random: &mut StdRng, schema: &Value) -> Value {
    let word = |random: &mut StdRng| *TEXTS.choose(random).unwrap();
    let whole = |random: &mut StdRng| json!([0, 1, -7, 15, i64::MAX].choose(random));
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"].as_array().unwrap().choose(random).unwrap().clone(),
        Some("string") => json!(word(random)),
        Some("integer") => whole(random),
        Some("number") => {
            [json!(0), json!(1.5), json!(-0.25), json!(1e-7), json!(3)].choose(random).unwrap().clone()
        }
        Some("boolean") => json!(random.random_bool(0.5)),
        Some("array") => (0..random.random_range(0..3)).map(|_| value(random, &schema["items"])).collect(),
        Some(_) if schema["properties"].is_null() => (0..random.random_range(0..3))
            .map(|_| (word(random), value(random, &schema["additionalProperties"])))
            .collect(),
        Some(_) => {
            let is_required = |name: &str| schema["required"].as_array().unwrap().contains(&json!(name));
            let mut given = json!({});
            for (name, property) in schema["properties"].as_object().unwrap() {
                if is_required(name) || random.random_bool(0.6) {
                    given[name] = value(random, property);
                }
            }
            given
        }
        None if schema["x-kubernetes-int-or-string"] == true => {
            if random.random_bool(0.5) {
                whole(random)
            } else {
                json!(word(random))
            }
        }
        None => [
            json!(word(random)),
            json!({word(random): [word(random), 0, false, null, {}]}),
            json!([]),
            json!(1.5),
        ]
        .choose(random)
        .unwrap()
        .clone(),
    }
}

async fn generated_values_survive_a_draft() {
    for seed in 0..1500 {
        let mut random = StdRng::seed_from_u64(seed);
        let openapi = object(&mut random, 3);
        let (schema, inputs): (Schema, _) =
            (serde_json::from_value(openapi.clone()).unwrap(), filled(&mut random, &openapi));
        assert_eq!(schema.check(&inputs, &Default::default()), [], "seed {seed}");
        for draft in [Draft::of(&schema, &inputs), Draft::in_yaml(&inputs)] {
            assert_eq!(ParsedDraft::of(&schema, &draft).inputs, inputs, "seed {seed}");
        }
    }
}

/// Through real HTML, the review step and the API server.
async fn generated_values_survive_the_page() {
    let world = World::new().await;
    let mut random = StdRng::seed_from_u64(4);
    let properties: Value = (0..25).map(|number| (format!("p{number}"), schema(&mut random, 2))).collect();
    let openapi = json!({"type": "object", "properties": properties, "required": []});
    world.define_widget(&openapi.to_string()).await;
    let offering = world.offer("widget", "{exposeSpec: true}").await;
    let published = world.member.get(&format!("/offerings/{offering}")).await.json["schema"].clone();
    assert!(jsonschema::meta::is_valid(&published));
    let published = jsonschema::validator_for(&published).unwrap();
    assert!(!published.is_valid(&json!({"undeclared": 1})));
    world.pause(true).await;
    for round in 0..20 {
        let inputs = filled(&mut random, &openapi);
        assert!(published.is_valid(&inputs), "round {round}");
        let request = world.try_request(&offering, &format!("api-{round}"), inputs.clone()).await.expect(202);
        assert_eq!(
            world.through_form(&request, &format!("form-{round}")).await["inputs"],
            inputs,
            "round {round}"
        );
    }
}
