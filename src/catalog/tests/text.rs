//! Names, string formats and YAML.

use super::*;
use crate::catalog::formats::Format;
use crate::values::Path;

#[test]
fn a_name_has_up_to_50_lowercase_letters_digits_and_hyphens() {
    for name in ["a", "0", "orders-2", &"a".repeat(50)] {
        assert_eq!(names::validation_error(name), None, "{name}");
    }
    for name in ["", "-a", "a-", "A", "a.b", "café", &"a".repeat(51)] {
        assert!(names::validation_error(name).is_some(), "{name}");
    }
    assert!(names::validation_error("My Orders_DB").unwrap().ends_with("Did you mean \"my-orders-db\"?"));
}

#[test]
fn a_suffix_shortens_the_name_to_fit() {
    for (max_length, expected) in [(20, "orders-db-x1"), (11, "orders-d-x1"), (10, "orders-x1")] {
        assert_eq!(names::with_suffix("orders-db", "x1", max_length), expected);
    }
}

#[test]
fn only_a_close_name_is_suggested() {
    assert_eq!(names::suggestion("REPLICA", ["region", "replicas"]), " Did you mean \"replicas\"?");
    assert_eq!(names::suggestion("zone", ["replicas"]), "");
}

#[test]
fn formats_tell_valid_from_invalid() {
    let cases = [
        (Format::Quantity, "1.5Gi", "large"),
        (Format::Duration, "1h30m", "90"),
        (Format::Cron, "*/5 2 * * 1-5", "61 * * * *"),
        (Format::Cron, "@daily", "0 0 30 2 *"),
        (Format::CronSeconds, "0 0 2 * * *", "daily"),
        (Format::Date, "2032-02-29", "2030-02-29"),
        (Format::DateTime, "2030-01-31T14:00:00+01:00", "2030-01-31T14:00:00"),
        (Format::TimeZone, "europe/berlin", "CEST"),
        (Format::TimeOfDay, "8:00", "8am"),
        (Format::Byte, "aGVs\nbG8=", "hello!"),
        (Format::Ipv4, "192.0.2.1", "192.0.2.256"),
        (Format::Ipv6, "2001:db8::1", "192.0.2.1"),
    ];
    for (format, valid, invalid) in cases {
        assert_eq!(format.validation_error(valid), None, "{valid}");
        assert!(format.validation_error(invalid).is_some(), "{invalid}");
    }
}

#[test]
fn formats_suggest_a_correction() {
    let cases = [
        (Format::Quantity, "10 GiB", "10Gi"),
        (Format::Quantity, "1,5", "1.5"),
        (Format::TimeZone, "New York", "America/New_York"),
        (Format::Quantity, "10kb", "10Ki (powers of 1024) or 10k (powers of 1000)"),
        (Format::Duration, "1 hour 30 mins", "1h30m"),
        (Format::Cron, "0 0 2 * * *", "\"0 2 * * *\""),
        (Format::CronSeconds, "30 2 * * *", "\"0 30 2 * * *\""),
    ];
    for (format, text, suggestion) in cases {
        let message = format.validation_error(text).unwrap();
        assert!(message.ends_with(&format!("Did you mean {suggestion}?")), "{message}");
    }
}

#[test]
fn formats_describe_a_valid_value() {
    let cases = [
        (Format::Quantity, "1536Mi", "That is 1.5 GiB."),
        (Format::Quantity, "500m", "That is 0.5."),
        (Format::Quantity, "2048", "That is 2048."),
        (Format::Duration, "90m", "That is 1.5 h."),
        (Format::Cron, "0 2 * * *", "Next, in UTC: Thu 1 Jan 02:00, Fri 2 Jan 02:00, Sat 3 Jan 02:00."),
    ];
    for (format, text, ending) in cases {
        let description = format.describe(text, chrono::DateTime::UNIX_EPOCH).unwrap();
        assert!(description.ends_with(ending), "{description}");
    }
}

#[test]
fn yaml_keeps_ambiguous_scalars_as_strings() {
    assert_eq!(value("[no, on, 0123, true, 12]"), json!(["no", "on", "0123", true, 12]));
}

#[test]
fn a_scalar_that_must_be_text_keeps_its_spelling() {
    let text = "ü: é\ntext: [+4915, 1.10, 0x1F, 1_000, True, 1e3, -0, 17, &a +1, *a]\nnumber: [+4915, 1.10]";
    let mut parsed = value(text);
    yaml::restore_spelling(&mut parsed, &value(&yaml::with_scalars_quoted(text)), &|path| {
        path.starts_with(&Path::of(&["text"]))
    });
    assert_eq!(
        parsed["text"],
        json!(["+4915", "1.10", "0x1F", "1_000", "True", "1e3", "-0", 17, "+1", "+1"])
    );
    assert_eq!(parsed["number"], json!([4915, 1.1]));
}

#[test]
fn a_schedule_is_in_its_engines_dialect() {
    for (schedule, in_kubernetes, in_automat) in [
        ("@every 5h", true, false),
        ("@every 1d", false, false),
        ("0 2 * * 7", false, true),
        ("0 2 L * *", false, true),
        ("0 2 * * 5#2", false, true),
        ("0 2 ? JAN-mar sun", true, true),
    ] {
        let accepted =
            [Format::Cron, Format::OwnCron].map(|format| format.validation_error(schedule).is_none());
        assert_eq!(accepted, [in_kubernetes, in_automat], "{schedule}");
    }
    assert!(Format::CronSeconds.validation_error("0 0 2 * * 7").unwrap().ends_with("Write 0 for Sunday."));
}

#[test]
fn a_pattern_matches_as_in_go() {
    for (source, matching, other) in [
        (r"^\d\w\s$", "1a ", "٣é\u{a0}"),
        (r"^[\D\s]+$", "٣", "3"),
        (r"\bb", "éb", "ab"),
        (r"^[a&&b]+$", "a&b", "c"),
        (r"^[[x]+$", "[x", "]"),
        (r"^[]+--]+$", "],", "a"),
        (r"^\<\Q.*\E\>$", "<.*>", "<a>"),
        (r"^a{,2}\101$", "a{,2}A", "aA"),
        (r"^[[:alpha:]-]{2}\p{^Greek}$", "a-b", "a-β"),
    ] {
        let pattern = pattern::compile(source).unwrap_or_else(|| panic!("{source}"));
        assert!(pattern.is_match(matching) && !pattern.is_match(other), "{source}");
    }
}

#[test]
fn yaml_skips_empty_documents() {
    assert_eq!(yaml::documents("---\na: 1\n---\n---\nb: 2"), Ok(vec![json!({"a": 1}), json!({"b": 2})]));
    assert_eq!(yaml::parse("# nothing"), Ok(Value::Null));
    assert!(yaml::parse("a: 1\n---\nb: 2").is_err());
}

#[test]
fn a_duplicate_key_is_an_error_except_in_saved_objects() {
    assert!(yaml::parse("a: 1\na: 2").unwrap_err().starts_with("Line 2, column 1: "));
    assert_eq!(yaml::documents_allowing_duplicate_keys("a: 1\na: 2"), Ok(vec![json!({"a": 2})]));
}

#[test]
fn alias_expansion_is_limited() {
    let document = |uses| format!("a: &a [{}]\nb: [{}]", "x,".repeat(500), "*a ,".repeat(uses));
    assert!(yaml::parse(&document(2)).is_ok());
    assert_eq!(
        yaml::parse(&document(21)).unwrap_err(),
        "Its aliases stand for more than 10000 keys and values. Use fewer."
    );
}

#[test]
fn printed_yaml_is_sorted_and_parses_back() {
    assert_eq!(yaml::print(&json!({"b": 1, "a": 2})), "a: 2\nb: 1\n");
    let awkward = json!(["true", "null", "1.10", "", " a ", "a\nb\n", "a: b", "#", {}, [], null, 1.0]);
    assert_eq!(value(&yaml::print(&awkward)), awkward);
}

#[test]
fn a_value_is_not_lost_as_a_yaml_tag() {
    for text in ["a: 1\nb: !hush", "a: 1\nb: !hush now\nc: 2", "a: 1\nb: [!hush x]"] {
        assert_eq!(
            yaml::parse(text).unwrap_err(),
            "Line 2: a value that starts with ! needs quotes.",
            "{text}"
        );
    }
    assert_eq!(value("{a: '!hush', b: !!str 1, c: x !y}"), json!({"a": "!hush", "b": "1", "c": "x !y"}));
}

#[test]
fn values_are_struck_from_yaml_that_does_not_parse() {
    for (text, expected) in [
        ("key: hush\nnote: \"a", "key: @ Gone\nnote: \"a"),
        ("key: |\n  hush\n\n  hush\nmonkey: [", "key: @ Gone\nmonkey: ["),
        ("{\"note\": 1, \"key\" : \"hush\"", "{\"note\": 1, \"key\" : @ Gone"),
        ("- key: hush", "- key: @ Gone"),
        ("key:hush", "key: @ Gone"),
    ] {
        let struck = yaml::with_values_struck(text, &["key"], "Gone");
        assert_eq!(struck, expected);
        assert!(yaml::parse(&struck).is_err(), "{struck}");
    }
}
