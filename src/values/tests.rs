use serde_json::json;

use super::*;

fn path(text: &str) -> Path {
    text.parse().unwrap()
}

#[test]
fn quantities_follow_kubernetes_units() {
    let cases = [
        ("5", 5.0),
        ("-1.5", -1.5),
        ("100m", 0.1),
        ("3n", 3e-9),
        ("2k", 2000.0),
        ("1G", 1e9),
        ("1E", 1e18),
        ("1E3", 1000.0),
        ("12e-1", 1.2),
        ("1Ki", 1024.0),
        ("1.5Gi", 1_610_612_736.0),
    ];
    for (text, amount) in cases {
        assert_eq!(parse_quantity(text), Some(amount), "{text}");
    }
    for text in ["", "Gi", "10GB", "10gi", "1K", "1 Gi", "1,5", "1.2.3", "1e"] {
        assert_eq!(parse_quantity(text), None, "{text}");
    }
}

#[test]
fn durations_need_a_unit_and_are_bounded() {
    for (text, seconds) in [("1s", 1), ("90m", 5400), (" 1 week ", 604_800), ("2 Days 12h", 216_000)] {
        assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)), "{text}");
    }
    assert!(parse_duration("3650d").is_ok());
    for text in ["", "30", "0s", "500ms", "-1d", "3651d", "soon"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}

#[test]
fn exact_durations_parse_back() {
    for (seconds, text) in [(59, "59s"), (1_209_600, "14d"), (129_600, "1d 12h"), (90_061, "1d 1h 1m 1s")] {
        let time = Duration::from_secs(seconds);
        assert_eq!(format_duration_exact(time), text);
        assert_eq!(parse_duration(text), Ok(time));
    }
}

#[test]
fn approximate_durations_pick_a_readable_unit() {
    let cases = [
        (0.0, "0.1 s"),
        (0.44, "0.4 s"),
        (89.0, "89 s"),
        (90.0, "1.5 min"),
        (725.0, "12 min"),
        (12_600.0, "3.5 h"),
        (172_800.0, "2 days"),
    ];
    for (seconds, text) in cases {
        assert_eq!(format_duration(seconds), text);
    }
}

#[test]
fn identifiers_become_labels() {
    let cases = [
        ("", ""),
        ("maxSyncReplicas", "Max sync replicas"),
        ("serverCASecret", "Server CA secret"),
        ("allowedURLs", "Allowed URLs"),
        ("from_backup", "From backup"),
        ("back-up", "Back up"),
    ];
    for (name, label) in cases {
        assert_eq!(humanize(name), label);
    }
}

#[test]
fn only_strings_lose_their_quotes() {
    assert_eq!(display_value(&json!("a b")), "a b");
    assert_eq!(display_value(&json!(["a", 1])), r#"["a",1]"#);
}

#[test]
fn shell_arguments_are_quoted_only_when_needed() {
    let cases =
        [("a=b/c.d", "a=b/c.d"), ("", "''"), ("a b", "'a b'"), ("$HOME", "'$HOME'"), ("it's", r"'it'\''s'")];
    for (text, quoted) in cases {
        assert_eq!(shell_quote(text), quoted);
    }
}

#[test]
fn paths_parse_and_print() {
    let dotted = Path::of(&["spec", "config", "a.b"]);
    let cases = [
        (".spec.size", Path::of(&["spec", "size"]), "spec.size"),
        ("spec.ports[0].name", Path::of(&["spec", "ports"]).index(0).key("name"), "spec.ports[0].name"),
        (r#"spec.config["a.b"]"#, dotted.clone(), r#"spec.config["a.b"]"#),
        ("spec.config['a.b']", dotted, r#"spec.config["a.b"]"#),
        (
            "metadata.labels.a.io/b",
            Path::of(&["metadata", "labels", "a.io/b"]),
            r#"metadata.labels["a.io/b"]"#,
        ),
    ];
    for (text, parsed, printed) in cases {
        assert_eq!(path(text), parsed);
        assert_eq!(parsed.to_string(), printed);
        assert_eq!(path(printed), parsed);
    }
    for text in ["", "a..b", "a.", "a[", "a[b]", "a[-1]", "a[1000]"] {
        assert!(text.parse::<Path>().is_err(), "{text}");
    }
}

#[test]
fn api_server_paths_are_split_by_the_keys_that_exist() {
    let object = json!({"data": {"tls": 1, "tls.crt": 2, "0": 3}, "items": [{"a": 1}]});
    let cases = [
        ("data.tls.crt", Path::of(&["data", "tls.crt"])),
        ("data[0]", Path::of(&["data", "0"])),
        ("items[0].a", Path::of(&["items"]).index(0).key("a")),
        ("other.a.b", Path::of(&["other", "a", "b"])),
    ];
    for (text, expected) in cases {
        assert_eq!(Path::from_api_server(text, &object), expected);
    }
}

#[test]
fn setting_a_path_creates_its_parents() {
    let mut value = json!({"a": "text", "kept": 1});
    path("a.list[1].b").set(&mut value, json!(true));
    assert_eq!(value, json!({"a": {"list": [null, {"b": true}]}, "kept": 1}));
    assert_eq!(path("a.list[1].b").get(&value), Some(&json!(true)));
    assert_eq!(path("a.list[2]").get(&value), None);
}

#[test]
fn removing_a_missing_path_changes_nothing() {
    let mut value = json!({"list": [1, 2], "a": {"b": 1}});
    for text in ["list[0]", "list[5]", "a.b", "x.y"] {
        path(text).remove(&mut value);
    }
    assert_eq!(value, json!({"list": [2], "a": {}}));
}

#[test]
fn objects_are_compared_by_field_and_lists_as_a_whole() {
    let cases = [
        (json!({"a": 1, "b": 2}), json!({"b": 2, "a": 1}), json!([])),
        (json!({"a": {"b": 1, "c": 1}}), json!({"a": {"b": 2, "c": 1}}), json!([["a.b", 1, 2]])),
        (json!({"old": 1}), json!({"new": 2}), json!([["new", null, 2], ["old", 1, null]])),
        (json!({"a": [1, 2]}), json!({"a": [1, 3]}), json!([["a", [1, 2], [1, 3]]])),
        (json!({"a": {}}), json!({"a": {"b": 1}}), json!([["a.b", null, 1]])),
        (json!({}), json!({"a": {}}), json!([["a", null, {}]])),
    ];
    for (before, after, expected) in cases {
        let found = differences(&before, &after);
        let found: Value = found.iter().map(|one| json!([one.path, one.before, one.after])).collect();
        assert_eq!(found, expected, "{before} to {after}");
    }
}

#[test]
fn plain_text_loses_codes_and_no_words() {
    let output = b"\x1b[1;31mred\x1b[0m\r\n\x1bP stray\n\x1b]0;title\x07\tcause \xff";
    assert_eq!(super::plain_text(output), "red\nP stray\n]0;title\tcause \u{fffd}");
}

#[test]
fn any_text_becomes_one_bounded_line() {
    assert_eq!(one_line(" a\n\tb\0c "), "a b c");
    assert_eq!(one_line(&"é".repeat(600)), "é".repeat(600));
    assert_eq!(one_line(&"é".repeat(601)), "é".repeat(600) + "…");
}
