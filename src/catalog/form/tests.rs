use super::*;
use crate::catalog::{
    Schema,
    tests::{blueprint, schema, value},
};

fn form_schema() -> Schema {
    schema(
        "
        type: object
        properties:
          text: {type: string}
          count: {type: integer}
          note: {type: string, nullable: true}
          tags: {type: array, items: {type: string}}
          labels: {type: object, additionalProperties: {type: string}}
          storage: {type: object, properties: {size: {type: string, format: quantity}}}",
    )
}

fn submit(fields: &[(&str, &str)]) -> ParsedDraft {
    let mut draft = Draft::default();
    draft.fill(fields.iter().copied());
    ParsedDraft::of(&form_schema(), &draft)
}

#[test]
fn inputs_pass_through_a_draft_unchanged() {
    let schema = form_schema();
    let cases = [
        "{}",
        "{text: ' a ', count: 3, tags: [a, ''], labels: {a.b: c}, storage: {size: 1Gi}}",
        "{text: '', note: null, tags: [], labels: {}, storage: {}}",
        "{text: 17, count: '3', labels: {' a': b}}",
        "{unknown: 1}",
    ];
    for inputs in cases {
        assert_eq!(ParsedDraft::of(&schema, &Draft::of(&schema, &value(inputs))).inputs, value(inputs));
    }
}

#[test]
fn a_submitted_form_becomes_inputs() {
    let cases: &[(&[_], &str)] = &[
        (&[("inputs.text", ""), ("open.storage", ""), ("csrf", "a")], "{}"),
        (&[("blank.text", "empty"), ("blank.note", "null")], "{text: '', note: null}"),
        (&[("inputs.text", "a\r\nb")], r#"text: "a\nb""#),
        (&[("inputs.count", " 3 "), ("inputs.storage.size", " 1Gi ")], "{count: 3, storage: {size: 1Gi}}"),
        (&[("inputs.count", "many")], "count: many"),
        (&[("inputs.tags.10", "b"), ("inputs.tags.2", "a"), ("inputs.tags.3", "")], "tags: [a, b]"),
        (&[("key.labels.0", "a"), ("inputs.labels.0", "b")], "labels: {a: b}"),
    ];
    for (fields, inputs) in cases {
        assert_eq!(submit(fields).inputs, value(inputs), "{fields:?}");
    }
}

#[test]
fn a_path_leads_back_to_its_row_past_blank_rows() {
    let form = submit(&[("inputs.tags.0", ""), ("inputs.tags.4", "a")]);
    assert_eq!(form.key_of(&"tags[0]".parse().unwrap()).to_string(), ".tags.4");
}

#[test]
fn a_map_value_without_a_key_is_an_error_unless_hidden() {
    let form = submit(&[("inputs.labels.0", "b")]);
    assert_eq!(form.errors_except(&[])[0].0.to_string(), ".labels.0");
    assert!(form.errors_except(&["labels"]).is_empty());
}

#[test]
fn a_section_opens_when_it_needs_attention() {
    let blueprint = blueprint(
        "
        fields:
          - {name: optional, section: A}
          - {name: needed, section: B, required: true}
          - {name: wrong, section: C}",
    );
    let errors = vec![(Key::default().child("wrong"), "No.".into())];
    let layout = Layout::of(&blueprint.inputs, &Draft::default(), &[], &Picks::new(), errors);
    let open: Vec<_> = layout.sections[1..].iter().map(|section| section.is_open).collect();
    assert_eq!(open, [false, true, true]);
    assert_eq!(layout.sections[3].controls[0].errors, ["No."]);
}

#[test]
fn search_finds_nested_fields() {
    let paths: Vec<_> =
        find(&form_schema(), "Storage size").iter().map(|found| found.path.to_string()).collect();
    assert_eq!(paths, ["storage.size"]);
}
