//! Forms are faithful to what was typed, and help with it.

use crate::support::*;

tests![
    choices_that_depend_on_the_requester_are_not_shared,
    unset_empty_false_and_zero_stay_apart,
    awkward_text_reaches_the_cluster_unchanged,
    near_misses_are_named_with_the_likely_value,
    alternatives_rules_and_policies_land_where_they_belong,
    yaml_and_manifests_go_in_and_out_without_loss,
    offerings_shape_the_form,
    fields_and_an_exposed_spec_work_together,
    the_form_answers_while_you_type[Chromium],
];

const WIDGET: &str = "
type: object
properties:
  note: {type: string}
  count: {type: integer, default: 3}
  ratio: {type: number}
  enabled: {type: boolean}
  tier: {type: string, enum: [gold, silver]}
  maybe: {type: string, nullable: true}
  tags: {type: array, items: {type: string}}
  labels: {type: object, additionalProperties: {type: string}}
  port: {x-kubernetes-int-or-string: true}
  extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
  template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
  options: {type: object, properties: {verbose: {type: boolean}}}
  backup: {type: object, required: [bucket], properties: {bucket: {type: string}, prefix: {type: string}}}
  source:
    type: object
    oneOf: [{required: [git]}, {required: [image]}]
    properties: {git: {type: string}, image: {type: string}}
  rules:
    type: array
    maxItems: 5
    items:
      type: object
      x-kubernetes-validations: [{rule: self.low <= self.high, message: Must not be below low., fieldPath: .high}]
      required: [low, high]
      properties: {low: {type: integer}, high: {type: integer}}";

async fn blank_form(spec: &str) -> (World, String, Form) {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    let offering = world.offer("widget", spec).await;
    let form = world.member.page(&format!("/offerings/{offering}?name=a")).await.form();
    (world, offering, form)
}

async fn spec_of(world: &World, form: &Form) -> Value {
    let review = world.member.press(form, "review").await;
    assert_eq!(review.status, 200, "{}", review.shown("#summary"));
    yaml(&review.exact("#manifests pre"))["spec"].clone()
}

async fn unset_empty_false_and_zero_stay_apart() {
    let (world, offering, form) = blank_form("{exposeSpec: true}").await;
    assert_has(world.member.page(&format!("/offerings/{offering}")).await.text, "placeholder=\"Default: 3\"");
    assert_eq!(spec_of(&world, &form).await, json!({}));
    // Opening an optional object does not make its required field due. Filling in any of it does.
    let opened = world.member.press(&form, "open.backup").await.form();
    assert_eq!((opened.value("inputs.backup.bucket"), spec_of(&world, &opened).await), (Some(""), json!({})));
    assert_eq!(
        world.member.press(&opened.with("inputs.backup.prefix", "x"), "review").await.shown("#summary li"),
        "Backup › Bucket: This is required."
    );

    let two_rows =
        world.member.press(&world.member.press(&form, "add.rules").await.form(), "add.rules").await.form();
    let without_high = two_rows.with("inputs.rules.0.low", "1").with("inputs.rules.1.low", "1");
    assert_eq!(
        world.member.press(&without_high, "review").await.texts("#summary li"),
        ["Rules 1 › High: This is required.", "Rules 2 › High: This is required."]
    );

    let chosen = form
        .with("blank.note", "empty")
        .with("inputs.count", "0")
        .with("inputs.enabled", "false")
        .with("inputs.tier", "gold");
    let chosen = chosen
        .with("blank.maybe", "null")
        .with("blank.tags", "empty")
        .with("blank.labels", "empty")
        .with("blank.options", "empty");
    let expected = json!({"note": "", "count": 0, "enabled": false, "tier": "gold", "maybe": null, "tags": [], "labels": {}, "options": {}});
    let page = world.member.press(&chosen, "check").await;
    assert_eq!(spec_of(&world, &page.form()).await, expected);
    assert_eq!(
        page.texts("[id='in.tier'] option, [id='in.enabled'] option"),
        ["Not set", "Yes", "No", "Not set", "gold", "silver"]
    );
    let cleared = spec_of(&world, &page.form().with("inputs.tier", "").with("inputs.enabled", "")).await;
    assert!(cleared.get("tier").is_none() && cleared.get("enabled").is_none());
    world.deliver(&offering, "stored", expected.clone()).await;
    assert_eq!(world.kubectl.get(&world.widget("stored")).await["spec"], expected);
}

async fn awkward_text_reaches_the_cluster_unchanged() {
    let (world, _, mut form) = blank_form("{exposeSpec: true}").await;
    let texts = ["15", "dropped", "no", "1e3", "0123", " spaced "];
    for (row, text) in texts.iter().enumerate() {
        form = world.member.press(&form, "add.tags").await.form().with(&format!("inputs.tags.{row}"), text);
    }
    let form = world.member.press(&form, "remove.tags.1").await.form();
    let form = world
        .member
        .press(&form, "add.labels")
        .await
        .form()
        .with("key.labels.0", "example.com/a.b")
        .with("inputs.labels.0", "true");
    let form = form
        .with("inputs.note", "\nfirst\n  second\n")
        .with("inputs.count", " 7 ")
        .with("inputs.port", "8080")
        .with("yaml.extra", "\u{feff}zip: 0123\ncountry: no\n");
    let page = world.member.press(&form, "check").await;
    let expected = json!({
        "tags": ["15", "no", "1e3", "0123", " spaced "], "labels": {"example.com/a.b": "true"}, "note": "\nfirst\n  second\n", "count": 7, "port": 8080,
        "extra": {"zip": "0123", "country": "no"},
    });
    // kubectl reads YAML 1.1, in which a bare no is false, and must get the same from the preview.
    let previewed = world
        .kubectl
        .attempt(
            &["create", "--dry-run=client", "--output=json", "--filename=-"],
            &page.exact("#preview pre"),
        )
        .await
        .unwrap();
    assert_eq!(serde_json::from_str::<Value>(&previewed).unwrap()["spec"], expected);
    world.member.press(&world.member.press(&page.form(), "review").await.form(), "submit").await;
    until!(world.kubectl.get(&world.widget("a")).await["spec"] == expected);
}

async fn near_misses_are_named_with_the_likely_value() {
    let spec = "{fields: [{name: disk, default: 10Gi}, {name: ratio, path: spec.ratio}, {name: when, format: cron-seconds}, {name: every, format: duration}, {name: extra, path: spec.extra}]}";
    let (world, _, form) = blank_form(spec).await;
    let typed = form
        .with("inputs.disk", "10GB")
        .with("inputs.ratio", "1,5")
        .with("inputs.when", "0 2 * * *")
        .with("inputs.every", "5 minutes")
        .with("yaml.extra", "a: 1\nb: [2\nc: 3");
    let page = world.member.press(&typed, "review").await;
    for (field, likely) in [
        ("disk", "Did you mean 10Gi"),
        ("ratio", "Did you mean 1.5?"),
        ("when", "six fields, seconds first. Did you mean \"0 0 2 * * *\"?"),
        ("every", "Did you mean 5m?"),
        ("extra", "Line "),
    ] {
        assert_has(page.shown(&format!("[id='at.{field}'] .error")), likely);
    }
    let page = world
        .member
        .press(
            &page
                .form()
                .with("inputs.disk", " 1536Mi ")
                .with("inputs.when", "0 30 2 * * *")
                .with("inputs.every", "1h30m"),
            "check",
        )
        .await;
    let meanings = page.texts(".meaning");
    assert_eq!([&meanings[0], &meanings[2]], ["That is 1.5 GiB.", "That is 1.5 h."]);
    assert_eq!(meanings[1].split_once("Next, in UTC:").unwrap().1.matches(" 02:30").count(), 3);
}

async fn alternatives_rules_and_policies_land_where_they_belong() {
    let (world, offering, form) = blank_form("{exposeSpec: true}").await;
    let errors = async |inputs: Value| world.try_request(&offering, "a", inputs).await.errors();
    assert_eq!(
        errors(json!({"source": {"git": "a", "image": "b"}})).await,
        json!({"source": "Set exactly one of: git; image."})
    );
    assert_eq!(
        errors(json!({"backup": {"bucket": "b", "prefx": "a"}})).await,
        json!({"backup.prefx": "There is no input \"prefx\". Did you mean \"prefix\"?"})
    );
    assert_eq!(
        errors(json!({"template": {"apiVersion": "v1"}})).await,
        json!({"template.kind": "This is required."})
    );
    // A blank row is skipped, so the API server's second item is the form's third row.
    let rows = form
        .clone()
        .with("inputs.rules.0.low", "1")
        .with("inputs.rules.0.high", "2")
        .with("open.rules.1", "")
        .with("inputs.rules.2.low", "5")
        .with("inputs.rules.2.high", "4");
    assert_eq!(
        world.member.press(&rows, "review").await.shown("[id='at.rules.2.high'] .error"),
        "Must not be below low."
    );

    let policy = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: WORLD}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [WORLD.example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]}
  validations: [{expression: 'false', message: Widgets are frozen.}]
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: WORLD}, spec: {policyName: WORLD, validationActions: [Deny]}}";
    world.apply(policy).await;
    until!(world.member.press(&form, "review").await.shown("#summary").contains("Widgets are frozen."));
    assert_eq!(world.member.press(&form, "review").await.texts(".error, #summary a").len(), 0);
}

async fn yaml_and_manifests_go_in_and_out_without_loss() {
    let spec = "{exposeSpec: true, fields: [{name: bucket, path: spec.backup.bucket}, {name: owner, path: metadata.labels.example.com/owner}], set: [{path: spec.tier, value: gold}]}";
    let (world, _, form) = blank_form(spec).await;
    let typed = form
        .with("inputs.note", "no")
        .with("inputs.count", "many")
        .with("inputs.tags.0", "15")
        .with("blank.options", "empty");
    let as_yaml = world.member.press(&typed, "yaml").await.form();
    assert_eq!(
        yaml(as_yaml.value("yaml").unwrap()),
        json!({"note": "no", "count": "many", "tags": ["15"], "options": {}})
    );
    assert_eq!(
        world.member.press(&world.member.press(&as_yaml, "form").await.form(), "yaml").await.form().fields,
        as_yaml.fields
    );
    let mistyped = world.member.press(&as_yaml.clone().with("yaml", "nots: a"), "form").await;
    assert_eq!(
        (mistyped.form().value("yaml"), mistyped.shown(".error").as_str()),
        (Some("nots: a"), "nots: There is no input \"nots\". Did you mean \"note\"?")
    );

    let manifest = |tier: &str| {
        format!(
            "\u{feff}---\napiVersion: {}.example.com/v1\nkind: Widget\nmetadata:\n  name: pasted\n  uid: x\n  labels: {{example.com/owner: ops}}\nspec:\n  tier: {tier}\n  count: 2\n  backup: {{bucket: b, prefix: p}}\nstatus: {{}}\n",
            world.id
        )
    };
    let pasted = world
        .member
        .press(&as_yaml.clone().with("name", "").with("yaml", &manifest("gold")), "form")
        .await
        .form();
    assert_eq!(
        ["name", "inputs.owner", "inputs.bucket", "inputs.backup.prefix", "inputs.count"]
            .map(|field| pasted.value(field).unwrap()),
        ["pasted", "ops", "b", "p", "2"]
    );
    assert_has(
        world.member.press(&as_yaml.with("yaml", &manifest("silver")), "review").await.shown("#summary"),
        "The offering sets spec.tier to \"gold\"",
    );
}

const SHAPED: &str = "
owner: Data team
runbook: https://example.com/widgets
presets: [{title: Production, inputs: {count: 5, backups: true}}]
fields:
  - {name: count, path: spec.count, title: Copies, help: How many run., default: 1}
  - {name: note, path: spec.note}
  - {name: backups, default: false}
  - {name: bucket, path: spec.backup.bucket, when: inputs.backups, required: true}
  - {name: database, path: spec.maybe, pick: {offering: database}, section: Links}
  - {name: classes, path: spec.tags, pick: {apiVersion: storage.k8s.io/v1, kind: StorageClass, selector: world=WORLD}, section: Links}";

async fn shaped() -> (World, String) {
    let world = World::new().await;
    world.define_widget(WIDGET).await;
    world.allow("storage.k8s.io").await;
    world.apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast-WORLD}, provisioner: example.com/none}").await;
    let offering = world.offer("widget", SHAPED).await;
    (world, offering)
}

async fn offerings_shape_the_form() {
    let (world, offering) = shaped().await;
    world.deliver("database", "orders", json!({})).await;
    world
        .outsider
        .post("/requests", json!({"offering": "database", "team": world.other_team, "name": "theirs"}))
        .await
        .expect(202);
    let page =
        world.member.page(&format!("/offerings/{offering}?name=a&note=from+a+link&open.classes.0=")).await;
    assert_eq!(
        (page.shown(".ownership"), page.shown(".section > summary")),
        ("Run by Data team Runbook".into(), "Links".into())
    );
    assert_eq!(
        page.texts(".section option"),
        ["Not set", "orders", "Not set", &format!("fast-{}", world.id)]
    );
    assert_eq!(
        world
            .try_request(&offering, "a", json!({"database": "theirs", "classes": ["slow"]}))
            .await
            .errors()
            .as_object()
            .unwrap()
            .len(),
        2
    );

    let preset = world.member.press(&page.form(), "preset.0").await.form().with("inputs.bucket", "b");
    assert_eq!(
        spec_of(&world, &preset).await,
        json!({"count": 5, "note": "from a link", "backup": {"bucket": "b"}})
    );
    assert_eq!(
        spec_of(&world, &preset.with("inputs.backups", "false")).await,
        json!({"count": 5, "note": "from a link"})
    );
    let resource = world.deliver(&offering, "kept", json!({"bucket": "hidden"})).await;
    assert_eq!(world.member.get(&resource).await.json["inputs"], json!({"count": 1, "backups": false}));

    world.offer("widget", &format!("{SHAPED}\ndeprecated: {{replacedBy: database}}")).await;
    assert_has(
        world.try_request(&offering, "b", json!({})).await.expect_problem(409, "offering_deprecated"),
        "Use database instead",
    );
    assert_has(world.member.page(&resource).await.shown(".note"), "Use PostgreSQL database instead");
    world.member.delete(&resource).await.expect(202);
}

async fn the_form_answers_while_you_type() {
    let (world, offering) = shaped().await;
    let browser = Browser::signed_in(&world.url, "member").await;
    browser.go(&format!("/offerings/{offering}")).await;
    browser.fill("#name", "Typed").await;
    browser.sees("#at-name", "Did you mean \"typed\"?").await;
    browser.keys(&format!("{}typed", "\u{e003}".repeat(5))).await;
    browser.sees("#preview", "name: typed").await;
    assert!(!browser.find("[id='in.bucket']").await.is_displayed().await.unwrap());
    browser.click("[id='in.backups']").await;
    until!(browser.find("[id='in.bucket']").await.is_displayed().await.unwrap());
    browser.fill("[id='in.bucket']", "filled").await;
    browser.sees("#preview", "bucket: filled").await;
    browser.click("[id='in.backups']").await;
    until!(!browser.text("#preview").await.contains("bucket"));
    browser.fill("[id='in.note']", "one\u{e008}\u{e007}\u{e000}").await;
    browser.keys("two").await;
    browser.sees("#preview", "two").await;
    browser.click("#review").await;
    browser.click("#submit").await;
    browser.sees("#state", "Delivered").await;
    assert_eq!(
        world.kubectl.get(&world.widget("typed")).await["spec"],
        json!({"count": 1, "note": "one\ntwo"})
    );
}

async fn fields_and_an_exposed_spec_work_together() {
    let world = World::new().await;
    let schema = "{type: object, x-kubernetes-preserve-unknown-fields: true, oneOf: [{required: [a]}, {required: [b]}],
                   properties: {a: {type: string}, b: {type: string}, count: {type: integer}}}";
    world.define_widget(schema).await;
    let spec = "{exposeSpec: true, fields: [{name: first, path: spec.a}, {name: copies, path: spec.count, maximum: 3}, {name: advanced, default: false},
                {name: tuned, default: x, when: inputs.advanced}, {name: simple, path: spec.simple, type: string, when: '!has(inputs.tuned)'}]}";
    let offering = world.offer("widget", spec).await;
    assert_eq!(
        world.try_request(&offering, "a", json!({"first": "x", "count": 99})).await.errors(),
        json!({"count": "Give this as the input \"copies\"."})
    );
    assert_has(world.try_request(&offering, "a", json!({})).await.text, "Set exactly one of");
    assert_eq!(
        world.member.page(&format!("/offerings/{offering}?b=typed")).await.form().value("inputs.b"),
        Some("typed")
    );
    assert_has(
        world.member.page(&format!("/offerings/{offering}?copys=1")).await.shown("main"),
        "Did you mean \"copies\"?",
    );
    world.deliver(&offering, "a", json!({"first": "x", "simple": "kept", "unlisted": 1})).await;
    assert_eq!(
        world.kubectl.get(&world.widget("a")).await["spec"],
        json!({"a": "x", "simple": "kept", "unlisted": 1})
    );
}

async fn choices_that_depend_on_the_requester_are_not_shared() {
    let pick = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, selector: world=WORLD, where: \"'platform-admins' in requester.groups\"}";
    let world = World::new().await;
    world.define_widget("{type: object, properties: {class: {type: string}}}").await;
    world.allow("storage.k8s.io").await;
    let offering =
        world.offer("widget", &format!("fields: [{{name: class, path: spec.class, pick: {pick}}}]")).await;
    let class = format!("fast-{}", world.id);
    world.apply(&format!("{{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {{name: {class}}}, provisioner: example.com/none}}")).await;
    let form = format!("/offerings/{offering}?team={}", world.team);
    until!(world.admin.page(&form).await.text.contains(&class));
    assert!(!world.member.page(&form).await.text.contains(&class));
}
