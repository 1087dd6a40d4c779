use super::*;
use crate::values::Path;

fn check(schema_text: &str, given: &str) -> Vec<FieldError> {
    schema(schema_text).check(&value(given), &Path::default())
}

#[test]
fn valid_values_pass() {
    let cases = [
        ("{type: integer, minimum: 1, maximum: 1}", "1"),
        ("{type: number, multipleOf: 0.1}", "0.3"),
        ("{type: number, enum: [1]}", "1.0"),
        ("{type: string, nullable: true}", "null"),
        ("{type: string, maxLength: 2}", "éé"),
        ("{x-kubernetes-int-or-string: true}", "50%"),
        ("{type: array}", "[1, 1]"),
        ("{type: object, x-kubernetes-preserve-unknown-fields: true}", "{a: [1]}"),
        ("{type: object, required: [a], properties: {a: {default: 1}}}", "{}"),
        ("{oneOf: [{required: [a]}, {required: [b]}], properties: {a: {default: 1}}}", "{}"),
    ];
    for (schema, given) in cases {
        assert_eq!(check(schema, given), [], "{given} against {schema}");
    }
}

#[test]
fn each_error_says_what_to_do() {
    let one_of = "oneOf: [{required: [a]}, {required: [b]}]";
    let keyed_list = "{x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id]}";
    let cases = [
        ("type: string", "17", "This must be text. Put it in quotes: \"17\"."),
        ("type: integer", "'17'", "This must be a whole number. Write 17 without quotes."),
        ("type: integer", "'1,500'", "This must be a whole number. Did you mean 1500?"),
        ("type: number", "'1,500'", "This must be a number. Did you mean 1.5 or 1500?"),
        ("type: integer", "'1,5'", "This must be a whole number. Write it without a comma."),
        (
            "type: integer",
            "0400",
            "This must be a whole number. Write 256 if 0400 is octal, as a file mode is, or else 400.",
        ),
        ("type: integer", "08", "This must be a whole number. Write 8 without the leading zero."),
        ("type: integer", "1.5", "This must be a whole number."),
        ("type: boolean", "null", "This must be true or false."),
        ("enum: [small, large]", "smal", "Choose one of: small, large. Did you mean \"small\"?"),
        ("minimum: 1", "0", "This must be at least 1."),
        ("{maximum: 5, exclusiveMaximum: true}", "5", "This must be less than 5."),
        ("multipleOf: 2", "3", "This must be a multiple of 2."),
        (
            "{type: integer, format: int32, x-automat-format-check: Automat}",
            "2147483648",
            "This number is too large.",
        ),
        ("minLength: 1", "''", "This must have at least 1 character."),
        (
            "pattern: '^[a-z]+$'",
            "Abc",
            "The character 'A' is not allowed here. Use only lowercase letters. Did you mean \"abc\"? The pattern is ^[a-z]+$",
        ),
        ("maxItems: 2", "[1, 2, 3]", "This must have at most 2 items."),
        ("x-kubernetes-list-type: set", "[a, b, a]", "[2]: This is in the list already."),
        (keyed_list, "[{id: 1, v: 1}, {id: 1, v: 2}]", "[1]: This is in the list already."),
        (one_of, "{}", "Set exactly one of: a; b."),
        (one_of, "{a: 1, b: 1}", "Set exactly one of: a; b."),
        ("not: {required: [a, b]}", "{a: 1, b: 1}", "Do not set a together with b."),
    ];
    for (schema, given, message) in cases {
        assert_eq!(messages(&check(schema, given)), [message], "{given} against {schema}");
    }
}

#[test]
fn all_errors_are_reported_with_their_kind() {
    let schema = "{type: object, required: [size], properties: {size: {}, tags: {items: {type: string}}}}";
    let errors = check(schema, "{tags: [a, 1], other: 1}");
    let found: Vec<_> = errors.into_iter().map(|error| (error.field(), error.kind)).collect();
    let unknown = FieldErrorKind::Unknown { name: "other".into(), suggestion: String::new() };
    let expected = [
        ("size".into(), FieldErrorKind::Required),
        ("tags[1]".into(), FieldErrorKind::Invalid),
        ("other".into(), unknown),
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_missing_value_is_recognised_by_kind_and_not_by_message() {
    let error = FieldError::required("name");
    assert_eq!(error.to_string(), "name: This is required.");
    assert!(error.is_missing_value());
    assert!(!FieldError::on("name", error.message).is_missing_value());
}

#[test]
fn nulls_are_pruned_unless_nullable() {
    let mut given = value("{a: null, b: null, unknown: null}");
    schema("properties: {a: {}, b: {nullable: true}}").prune_nulls(&mut given);
    assert_eq!(given, value("{b: null, unknown: null}"));
}
