//! Says in words why a text does not match a pattern, for people who do not read regular expressions.

use regex::Regex;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look};

/// More symbols than this are not worth listing.
const MAX_LISTED_SYMBOLS: usize = 12;
const MAX_EXAMPLE_LENGTH: usize = 60;
const NAMED_RANGES: [(char, char, &str); 3] =
    [('a', 'z', "lowercase letters"), ('A', 'Z', "uppercase letters"), ('0', '9', "digits")];

/// Names a character that the pattern never allows, or else gives an example. `text` is `None` if it is a secret.
pub fn explain(pattern: &Regex, text: Option<&str>) -> String {
    const WRONG_FORM: &str = "This does not have the right form.";
    let Ok(hir) = regex_syntax::parse(pattern.as_str()) else { return WRONG_FORM.into() };
    let properties = hir.properties();
    // Without both anchors, the rest of the text can have any character.
    if properties.look_set_prefix().contains(Look::Start) && properties.look_set_suffix().contains(Look::End)
    {
        let allowed = characters(&hir);
        if let Some(wrong) =
            text.unwrap_or_default().chars().find(|character| !contains(&allowed, *character))
        {
            let wrong = if wrong == ' ' { "A space".into() } else { format!("The character {wrong:?}") };
            let remedy = in_words(&allowed).map(|words| format!(" Use only {words}."));
            return format!("{wrong} is not allowed here.{}", remedy.unwrap_or_default());
        }
    }
    match example(&hir) {
        example if example.len() <= MAX_EXAMPLE_LENGTH && pattern.is_match(&example) => {
            format!("{WRONG_FORM} It must be written like \"{example}\".")
        }
        _ => WRONG_FORM.into(),
    }
}

fn contains(class: &ClassUnicode, character: char) -> bool {
    class.iter().any(|range| (range.start()..=range.end()).contains(&character))
}

/// Every character that can occur in a match.
fn characters(hir: &Hir) -> ClassUnicode {
    match hir.kind() {
        HirKind::Literal(bytes) => ClassUnicode::new(
            String::from_utf8_lossy(&bytes.0).chars().map(|one| ClassUnicodeRange::new(one, one)),
        ),
        HirKind::Class(Class::Unicode(class)) => class.clone(),
        HirKind::Class(Class::Bytes(class)) => class.to_unicode_class().unwrap_or_else(ClassUnicode::empty),
        other => ClassUnicode::new(other.subs().iter().flat_map(|part| characters(part).ranges().to_vec())),
    }
}

/// Such as `lowercase letters, digits and - .`
fn in_words(allowed: &ClassUnicode) -> Option<String> {
    let mut rest = allowed.clone();
    let mut parts = Vec::new();
    for (first, last, name) in NAMED_RANGES {
        if (first..=last).all(|character| contains(allowed, character)) {
            rest.difference(&ClassUnicode::new([ClassUnicodeRange::new(first, last)]));
            parts.push(name.to_owned());
        }
    }
    let symbols: Vec<_> =
        rest.iter().flat_map(|range| range.start()..=range.end()).take(MAX_LISTED_SYMBOLS + 1).collect();
    if symbols.len() > MAX_LISTED_SYMBOLS {
        return None;
    }
    parts.extend(symbols.iter().map(|symbol| format!("{symbol:?}")));
    let last = parts.pop()?;
    Some(if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) })
}

/// A short text that is likely to match. Optional parts are left out.
fn example(hir: &Hir) -> String {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => String::new(),
        HirKind::Literal(bytes) => String::from_utf8_lossy(&bytes.0).into(),
        HirKind::Class(_) => {
            let class = characters(hir);
            let familiar = ['a', '1', 'A'].into_iter().find(|character| contains(&class, *character));
            familiar
                .or(class.iter().map(ClassUnicodeRange::start).find(|first| !first.is_control()))
                .into_iter()
                .collect()
        }
        HirKind::Repetition(repeated) => {
            let times = if repeated.max.is_none() && matches!(repeated.sub.kind(), HirKind::Class(_)) {
                repeated.min.max(1)
            } else {
                repeated.min
            };
            example(&repeated.sub).repeat(times as usize)
        }
        HirKind::Capture(group) => example(&group.sub),
        HirKind::Concat(parts) => parts.iter().map(example).collect(),
        HirKind::Alternation(options) => {
            options.iter().map(example).find(|text| !text.is_empty()).unwrap_or_default()
        }
    }
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    #[test]
    fn a_mismatch_is_explained_by_a_character_or_an_example() {
        let explain = |pattern, text| super::explain(&Regex::new(pattern).unwrap(), text);
        assert_eq!(
            explain("^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", Some("my_app")),
            "The character '_' is not allowed here. Use only lowercase letters, digits and '-'."
        );
        assert_eq!(explain(r"^\S+$", Some("a b")), "A space is not allowed here.");
        for (pattern, text, example) in [
            (r"^v[0-9]+\.[0-9]+$", Some("1.2"), "v1.1"),
            ("^(s3|gs)://.+", Some("bucket"), "s3://a"),
            ("^key-[0-9]{4}$", None, "key-1111"),
        ] {
            assert_eq!(
                explain(pattern, text),
                format!("This does not have the right form. It must be written like \"{example}\".")
            );
        }
    }
}
