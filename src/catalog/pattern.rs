//! Compiles a schema's `pattern` so that it matches what it matches in the API server.
//!
//! Go's regular expressions and the `regex` crate share most of their syntax. They differ in that Go's `\d`, `\s`, `\w` and
//! `\b` know only ASCII, that Go has no operators inside a class, and in a few escapes.

use std::sync::LazyLock;

use regex::Regex;

/// One piece of a pattern: quoted text, a class, an escape, a repetition, or any other character.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let class = format!(r"\[\^?\]?(?:{NAMED_CLASS}|\\.|[^\]])*\]");
    Regex::new(&format!(
        r"(?s)\\Q.*?(?:\\E|$)|{class}|{ESCAPE}|\{{(?:0|[1-9][0-9]*)(?:,(?:0|[1-9][0-9]*)?)?\}}|."
    ))
    .expect("the pattern is written here")
});
/// One member of a class: a class of its own, or a character with the end of its range.
static MEMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?s)({NAMED_CLASS}|\\[dDsSwW]|{UNICODE_CLASS})|({ESCAPE}|.)(?:-({ESCAPE}|.))?"))
        .expect("the pattern is written here")
});
const NAMED_CLASS: &str = r"\[:\^?[a-z]+:\]";
const UNICODE_CLASS: &str = r"\\[pP](?:\{[^}]*\}|.)";
const ESCAPE: &str = r"\\[pP](?:\{[^}]*\}|.)|\\x(?:\{[^}]*\}|..)|\\[0-7]{1,3}|\\.";

/// `None` if the pattern is invalid, or uses something that cannot be translated.
pub fn compile(pattern: &str) -> Option<Regex> {
    let translated: String = TOKEN.find_iter(pattern).map(|token| translate(token.as_str())).collect();
    Regex::new(&translated).ok()
}

fn translate(token: &str) -> String {
    if let Some(quoted) = token.strip_prefix(r"\Q") {
        return regex::escape(quoted.strip_suffix(r"\E").unwrap_or(quoted));
    }
    if let Some(members) = token.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return class(members);
    }
    match token {
        r"\d" => "[0-9]".into(),
        r"\D" => "[^0-9]".into(),
        r"\s" => r"[\t\n\f\r ]".into(),
        r"\S" => r"[^\t\n\f\r ]".into(),
        r"\w" => "[0-9A-Za-z_]".into(),
        r"\W" => "[^0-9A-Za-z_]".into(),
        r"\b" | r"\B" => format!("(?-u:{token})"),
        r"\<" | r"\>" => token[1..].into(),
        "{" => r"\{".into(),
        _ => match token.strip_prefix('\\').and_then(|digits| u32::from_str_radix(digits, 8).ok()) {
            // A single digit other than 0 would be a back reference, which neither has.
            Some(code) if token.len() > 2 || code == 0 => format!(r"\x{{{code:x}}}"),
            _ => token.replace(r"\p{^", r"\P{"),
        },
    }
}

fn class(members: &str) -> String {
    let (negation, members) = members.strip_prefix('^').map_or(("", members), |rest| ("^", rest));
    let character = |text: &str| if text.starts_with('\\') { translate(text) } else { regex::escape(text) };
    let members =
        MEMBER.replace_all(members, |member: &regex::Captures| match (member.get(1), member.get(3)) {
            (Some(named), _) if named.as_str().starts_with('[') => named.as_str().into(),
            (Some(escape), _) => translate(escape.as_str()),
            (None, Some(end)) => format!("{}-{}", character(&member[2]), character(end.as_str())),
            (None, None) => character(&member[2]),
        });
    format!("[{negation}{members}]")
}
