//! The portal accepts exactly what the API server accepts, and changes no value on the way.
//!
//! `DIFFERENTIAL_SEED` generates other schemas and values.

use automat::catalog::yaml::print;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::{
    client::{printed, run},
    support::*,
};

tests![
    the_portal_and_the_api_server_agree_on_generated_values,
    the_portal_and_the_api_server_agree_on_schedules,
    yaml_changes_no_scalar_silently,
];

const PATTERNS: &[&str] = &[
    r"^\d+$",
    r"^\w+$",
    r"^\S+$",
    r"^[\s\d]*$",
    r"^[^\W]+$",
    r"\bb",
    r"a\B",
    r"^[a&&b]+$",
    r"^[[a]+$",
    r"^[a~~b]+$",
    r"^[+--]+$",
    r"^\<a\>$",
    r"^\Qa.\E$",
    r"^a{,2}$",
    r"^a{2}$",
    r"^\141$",
    r"(?i)^k$",
    r"^.$",
    r"^\pL+$",
    r"^\p{^L}+$",
    r"^[[:alpha:]]+$",
    r"^[\w-.]+$",
    r"^a$",
    r"^[]a]+$",
];
const MATCHED: &[&str] = &[
    "1", "٣", "a", "aa", "é", "éb", "ab", "aé", "a&b", "[a", "]", "~", ",", "-", "<a>", "a.", "a{,2}",
    "\u{212a}", "K", " ", "\u{a0}", "\u{b}", "a\n", "\r", "😀", "",
];
const FORMATS: &[(&str, &[&str])] = &[
    ("date", &["2030-01-31", "2030-1-31", "2030-02-30", "0000-01-01", "+2030-01-31", "soon"]),
    (
        "date-time",
        &[
            "2030-01-31T14:00:00Z",
            "2030-01-31t14:00:00z",
            "2030-01-31 14:00:00Z",
            "2030-01-31T14:00:00",
            "2030-01-31T23:59:60Z",
            "2030-01-31T14:00:00,5Z",
            "2030-01-31T14:00:00+25:00",
        ],
    ),
    ("duration", &["1h30m", "3 days", "+1h", "1.h", "1μs", "0", "90", "1y", "every 5 min", "soon"]),
    ("byte", &["aGk=", "aGk", "aGl=", "aG\nk=", "", "a-_b", "hi!"]),
    ("ipv4", &["192.0.2.1", "192.000.2.01", "::ffff:192.0.2.1", "192.0.2.256", "::1"]),
    ("ipv6", &["2001:db8::1", "::ffff:192.0.2.1", "fe80::1%eth0", "192.0.2.1", "2001:00db8::1"]),
    ("uuid", &["123e4567-e89b-12d3-a456-426614174000", "123e4567e89b12d3a456426614174000", "none"]),
    ("hostname", &["example.com", "-a", "é.example"]),
    ("cidr", &["10.0.0.0/8", "10.0.0.0"]),
    ("email", &["dev@example.com", "dev"]),
    ("quantity", &["10Gi", "large"]),
    ("cron", &["0 2 * * *", "nightly"]),
];
/// Texts that YAML, or one version of it, reads as something else.
const AWKWARD: &[&str] = &[
    "a\u{85}b",
    "a \u{85} b",
    "\u{7f}",
    "\u{80}",
    "\u{9f}",
    "a\u{2028} b",
    "\u{2029}",
    "\u{feff}a",
    "\u{fffe}",
    "\u{ffff}",
    "\u{1}",
    "\u{1b}[0m",
    "\u{10ffff}",
    "😀",
    "a\\/b",
    "\t",
    " a ",
    "a\r\nb",
    "\n a\n\n",
    " a\nb",
    "y",
    "N",
    "on",
    "Off",
    "~",
    "Null",
    "+49",
    "0400",
    "0o7",
    "0x1F",
    "0b1",
    "1_000",
    "1:30",
    "1e3",
    "1.",
    ".5",
    ".inf",
    "2030-01-31",
    "<<",
    "=",
    "- a",
    "a: b",
    "#",
    "*a",
    "!a",
    "%a",
    "@a",
    "",
];
const NUMBERS: &str = "[0, 1, -1, 2, 3, 5, 6, 1.0, 0.3, 0.5, 2.5, -0.0, 2147483647, 2147483648, -2147483649, 9007199254740993, 9223372036854775807, 9223372036854775808, 1e15, 1e21, 1e-7, 1e39, \"1\", true]";

fn texts(texts: &[&str]) -> Vec<Value> {
    texts.iter().map(|text| json!(text)).collect()
}

/// Schemas that every run has, each with the values that are worth trying.
fn leaves() -> Vec<(Value, Vec<Value>)> {
    let numbers: Vec<Value> = serde_json::from_str(NUMBERS).unwrap();
    let patterns =
        PATTERNS.iter().map(|pattern| (json!({"type": "string", "pattern": pattern}), texts(MATCHED)));
    let formats =
        FORMATS.iter().map(|(format, values)| (json!({"type": "string", "format": format}), texts(values)));
    let numeric = [
        "{type: integer}",
        "{type: integer, format: int32}",
        "{type: integer, format: int64}",
        "{type: number}",
        "{type: number, format: float}",
        "{type: integer, minimum: 1, maximum: 5, exclusiveMaximum: true}",
        "{type: integer, multipleOf: 3}",
        "{type: number, multipleOf: 0.5}",
        "{type: number, enum: [1, 2.5]}",
        "{x-kubernetes-int-or-string: true}",
        "{type: boolean}",
    ];
    let others = [
        (yaml("{type: string}"), texts(AWKWARD)),
        (yaml("{type: string, minLength: 1, maxLength: 1}"), texts(MATCHED)),
        (
            yaml("{x-kubernetes-preserve-unknown-fields: true}"),
            [numbers.clone(), vec![json!({"a": null}), json!([null, {}])]].concat(),
        ),
        (
            yaml("{type: object, additionalProperties: {type: string}}"),
            AWKWARD.iter().map(|key| json!({*key: "a"})).collect(),
        ),
        (yaml("{type: string, not: {format: uuid}}"), texts(FORMATS[6].1)),
        (
            yaml("{type: string, oneOf: [{format: cidr}, {format: email}]}"),
            texts(&["10.0.0.0/8", "dev@example.com", "dev"]),
        ),
    ];
    patterns
        .chain(formats)
        .chain(numeric.map(|schema| (yaml(schema), numbers.clone())))
        .chain(others)
        .collect()
}

/// A list, a map or an object of other schemas, with values that are mostly made of theirs.
fn nested(random: &mut StdRng, inner: &[(Value, Vec<Value>)]) -> (Value, Vec<Value>) {
    let (mut schema, mut values) = inner.choose(random).unwrap().clone();
    values.push(Value::Null);
    if random.random_bool(0.3) && schema["enum"].is_null() {
        schema["nullable"] = json!(true);
    }
    let shape = random.random_range(0..4);
    let is_scalar = ["string", "integer", "boolean"].iter().any(|type_| schema["type"] == *type_)
        && schema["nullable"].is_null();
    let schema = match shape {
        0 => {
            json!({"type": "array", "items": schema, "maxItems": 2, "x-kubernetes-list-type": if is_scalar { "set" } else { "atomic" }})
        }
        1 => {
            json!({"type": "object", "additionalProperties": schema, "minProperties": random.random_range(0..2)})
        }
        2 => {
            json!({"type": "object", "required": ["a"], "properties": {"a": schema, "b": schema, "c": {"type": "integer", "default": 1}}})
        }
        _ => {
            json!({"type": "object", "properties": {"a": schema, "b": schema}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]})
        }
    };
    let mut value = || {
        let keys = ["a", "b", "z"].into_iter().take(*[0, 1, 1, 1, 1, 2, 2, 3].choose(random).unwrap());
        let entries: Vec<_> = keys.map(|key| (key, values.choose(random).unwrap().clone())).collect();
        if shape == 0 {
            entries.into_iter().map(|(_, value)| value).collect()
        } else {
            entries.into_iter().collect()
        }
    };
    (schema, (0..8).map(|_| value()).collect())
}

/// Go writes a whole number without its fraction, however it was typed.
fn as_kubectl_sends(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(as_kubectl_sends).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, value)| (key, as_kubectl_sends(value))).collect()
        }
        Value::Number(number) if number.is_f64() => automat::catalog::number(number.as_f64().unwrap()),
        other => other,
    }
}

/// The spec that the API server would store, or its refusal. `kubectl create` sends JSON, and a Git sync reads YAML.
async fn stored_by_api_server(
    client: &kube::Client,
    request: http::request::Builder,
    body: String,
) -> Result<Value, String> {
    let stored: Value =
        client.request(request.body(body.into_bytes()).unwrap()).await.map_err(|error| error.to_string())?;
    Ok(stored["spec"].clone())
}

async fn the_portal_and_the_api_server_agree_on_generated_values() {
    let seed = std::env::var("DIFFERENTIAL_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = StdRng::seed_from_u64(seed);
    let mut cases = leaves();
    for _ in 0..40 {
        cases.push(nested(&mut random, &cases));
    }
    let world = World::new().await;
    let properties: Value = cases
        .iter()
        .enumerate()
        .map(|(number, (schema, _))| (format!("p{number}"), schema.clone()))
        .collect();
    world.define_widget(&json!({"type": "object", "properties": properties}).to_string()).await;
    let offering = world.offer("widget", "exposeSpec: true").await;
    let client = world.kubectl.client().await;
    let url = format!("/apis/{}.example.com/v1/namespaces/{}/widgets", world.id, world.namespace);
    let manifest = |spec: &Value| json!({"apiVersion": format!("{}.example.com/v1", world.id), "kind": "Widget", "metadata": {"name": "probe"}, "spec": spec});
    let created = async |spec: &Value| {
        let request = http::Request::post(format!("{url}?dryRun=All&fieldValidation=Strict"))
            .header("content-type", "application/json");
        stored_by_api_server(&client, request, as_kubectl_sends(manifest(spec)).to_string()).await
    };

    let mut disagreements = Vec::new();
    // The values that both accept, packed into as few specs as will hold them.
    let mut accepted: Vec<Value> = Vec::new();
    let mut refused = 0;
    for (number, (schema, values)) in cases.iter().enumerate() {
        let name = format!("p{number}");
        for value in values {
            let spec = json!({&name: value});
            let by_portal = world
                .member
                .post("/requests?dry_run=true", world.order(&offering, "probe", spec.clone()))
                .await;
            match (created(&spec).await, by_portal.status) {
                (Err(_), 422) => refused += 1,
                (Ok(_), 200) => match accepted.iter_mut().find(|spec| spec.get(&name).is_none()) {
                    Some(packed) => packed[&name] = value.clone(),
                    None => accepted.push(spec),
                },
                (by_server, _) => disagreements.push(format!(
                    "{value:?} against {schema}: {by_server:?}, and the portal: {}",
                    by_portal.json["detail"]
                )),
            }
        }
    }
    for (number, spec) in accepted.iter().enumerate() {
        let expected = created(spec).await.unwrap();
        let request =
            world.done(world.try_request(&offering, &format!("r{number}"), spec.clone()).await).await;
        let delivered =
            stored_by_api_server(&client, http::Request::get(format!("{url}/r{number}")), String::new())
                .await;
        let apply = http::Request::patch(format!("{url}/probe?dryRun=All&fieldManager=sync"))
            .header("content-type", "application/apply-patch+yaml");
        let through_git =
            stored_by_api_server(&client, apply, print(&manifest(&request["manifests"][0]["spec"]))).await;
        for (route, stored) in [("directly", delivered), ("through Git", through_git)] {
            let stored = stored.unwrap_or_else(|refusal| json!({"refusal": refusal}));
            let differences = automat::values::differences(&expected, &stored).into_iter();
            disagreements.extend(
                differences
                    .map(|one| format!("{route}, {} is {:?} and not {:?}", one.path, one.after, one.before)),
            );
        }
    }
    assert!(disagreements.is_empty(), "seed {seed}:\n{}", disagreements.join("\n"));
    assert!(refused > 300 && accepted.len() > 30, "{refused} refused, and {} specs accepted", accepted.len());
}

async fn the_portal_and_the_api_server_agree_on_schedules() {
    let world = World::new().await;
    world.define_widget("{type: object, properties: {schedule: {type: string}}}").await;
    // The widget's CRD takes any text, as Argo's does, so only the portal's own check applies.
    let offering =
        world.offer("widget", "fields: [{name: schedule, path: spec.schedule, format: cron}]").await;
    let schedules = [
        "@every 5h",
        "@every 1h30m",
        "@every 1d",
        "@every",
        "@daily",
        "@midnight",
        "@DAILY",
        "@reboot",
        "0 2 * * 0",
        "0 2 * * 7",
        "0 2 * * 1-7",
        "0 2 L * *",
        "0 2 15W * *",
        "0 2 * * 5L",
        "0 2 * * 5#2",
        "0 2 ? * MON-fri",
        "? ? * jan,Dec *",
        "*/15 0-23/2 * * *",
        "5/10 * * * *",
        "/5 * * * *",
        "*/0 * * * *",
        "*/90 * * * *",
        "0 22-2 * * *",
        "0 2 * * fri-sun",
        "60 * * * *",
        "0 24 * * *",
        "0 0 0 * *",
        "0 0 * 13 *",
        "00 02 * * *",
        "0  2 * * *",
        "0 2 * *",
        "0 0 2 * * *",
        "TZ=UTC 0 2 * * *",
        "0 2 * * sunday",
    ];
    for schedule in schedules {
        let arguments = [
            "create",
            "cronjob",
            "probe",
            "--image=none",
            "--dry-run=server",
            "--namespace",
            &world.namespace,
            "--schedule",
            schedule,
        ];
        let by_kubernetes = world.kubectl.attempt(&arguments, "").await;
        let by_portal = world
            .member
            .post("/requests?dry_run=true", world.order(&offering, "a", json!({"schedule": schedule})))
            .await;
        assert_eq!(
            by_portal.status,
            if by_kubernetes.is_ok() { 200 } else { 422 },
            "{schedule}: {by_kubernetes:?} {}",
            by_portal.text
        );
    }
    // Automat's own backups have another dialect.
    for (schedule, status) in [("0 2 * * 7", 200), ("0 2 L * *", 200), ("@every 5h", 422)] {
        world
            .member
            .post("/requests?dry_run=true", world.order("database", "a", json!({"schedule": schedule})))
            .await
            .expect(status);
    }
}

async fn yaml_changes_no_scalar_silently() {
    let world = World::new().await;
    world.define_widget("{type: object, properties: {mode: {type: integer}, phone: {type: string}, more: {type: array, items: {type: string}}}}").await;
    let offering = world.offer("widget", "exposeSpec: true").await;
    let (typed, expected) = (
        "{phone: +4915112345, more: [1.10, 0x1F, True, 17], mode: +7}",
        json!({"phone": "+4915112345", "more": ["1.10", "0x1F", "True", "17"], "mode": 7}),
    );
    world.file("inputs.yaml", typed);
    world.file("wanted.yaml", format!("offering: {offering}\nname: 1e3\ninputs: {typed}"));
    let request = format!("automat request {offering} a --dry-run -o json");
    for flags in [
        "-f inputs.yaml",
        "-f - < inputs.yaml",
        "--set phone=+4915112345 --set 'more=[1.10, 0x1F, True, 17]' --set mode=7",
    ] {
        assert_eq!(
            yaml(&printed(&world, &format!("{request} {flags}")).await)["inputs"],
            expected,
            "{flags}"
        );
    }
    printed(&world, "automat apply -f wanted.yaml").await;
    until!(world.kubectl.get(&world.widget("1e3")).await["spec"] == expected);

    let remedy = "Write 256 if 0400 is octal, as a file mode is, or else 400.";
    for flags in ["--inputs 'mode: 0400'", "--set mode=0400"] {
        assert_has(run(&world, &format!("{request} {flags}")).await.2, remedy);
    }
    let member = world.visitor("member").await;
    let form = member.page(&format!("/offerings/{offering}?name=b")).await.form();
    assert_has(
        member.press(&form.clone().with("inputs.mode", "0400"), "review").await.shown("#summary"),
        remedy,
    );
    assert_has(
        member.press(&form.clone().with("inputs.mode", "08"), "review").await.exact("#manifests pre"),
        "mode: 8",
    );
    let review = member.press(&form.with("yaml", "phone: +4915112345"), "review").await;
    assert_eq!(yaml(&review.exact("#manifests pre"))["spec"]["phone"], "+4915112345");
}
